package io.hapax.cli;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.hapax.cli.DeploymentFile.Entry;
import io.hapax.store.server.Json;
import io.vertx.core.http.HttpMethod;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "apply",
        description =
                "Creates and changes guards and sources to match a file like that of hapax export. It changes nothing if"
                        + " the file has an error, and is safe to repeat.")
final class ApplyCommand extends GatewayCommand {
    @Parameters(paramLabel = "FILE", description = "YAML with the sections guards and sources.")
    Path path = Path.of("");

    @Option(names = "--dry-run", description = "Only checks the file and shows the differences.")
    boolean dryRun;

    @Option(names = "--rekey", description = "Allows a guard's key or buckets to change.")
    boolean rekey;

    @Option(
            names = "--prune",
            description = "Releases the guards and deletes the sources that the file's sections lack.")
    boolean prune;

    /** @param current null for a new one; {@code wanted} is null for one that is to go */
    private record Change(
            Section section,
            String name,
            @Nullable ObjectNode current,
            @Nullable ObjectNode wanted) {}

    @Override
    void checkOwnOptions(Problems problems) {
        if (!problems.hasUnknownOption && !problems.has("FILE")) {
            problems.requireReadable("FILE", path);
        }
    }

    @Override
    int run(AdminClient admin, Terminal terminal) throws IOException {
        var file = new DeploymentFile(path);
        Deployment deployment = Deployment.read(admin);
        List<Change> changes = plan(file, deployment, admin);
        List<Change> extra = extra(file, deployment);
        if (prune) {
            changes.addAll(extra);
        }
        checkSourcesHaveGuards(file, deployment, changes);
        if (!file.errors().isEmpty()) {
            file.errors().forEach(terminal::complain);
            terminal.complain("nothing was changed");
            return Main.MISUSED;
        }
        for (Change change : changes) {
            printDiff(change, terminal);
            if (!dryRun) {
                send(admin, change, "");
            }
        }
        if (!prune) {
            extra.forEach(left -> terminal.say("The %s %s is not in the file, and stays; --prune would end it."
                    .formatted(left.section.noun, left.name)));
        }
        String counted = changes.size() + (changes.size() == 1 ? " change" : " changes");
        terminal.say(
                changes.isEmpty()
                        ? "Nothing to change."
                        : dryRun ? counted + " to make; nothing was changed." : counted + " made.");
        return Main.OK;
    }

    /** Guards come before the sources that need them. The gateway checks each change without making it. */
    private List<Change> plan(DeploymentFile file, Deployment deployment, AdminClient admin) throws IOException {
        var changes = new ArrayList<Change>();
        for (Section section : file.sections.keySet()) {
            for (var named : file.sections.getOrDefault(section, Map.of()).entrySet()) {
                Entry entry = named.getValue();
                ObjectNode current = deployment.of(section).get(named.getKey());
                var change =
                        new Change(section, named.getKey(), current, withDefaults(section, entry.settings(), current));
                if (entry.valid() && !Objects.equals(change.wanted, current)) {
                    changes.add(change);
                    problemOf(change, admin)
                            .ifPresent(problem -> file.error(entry.lineOf(problem), change.name + ": " + problem));
                }
            }
        }
        return changes;
    }

    /** A guard's field that is left out stays as it is, so that a short file cannot undo {@code remember: forever}. */
    private static ObjectNode withDefaults(Section section, ObjectNode given, @Nullable ObjectNode current) {
        ObjectNode defaults = Json.MAPPER.createObjectNode();
        if (section == Section.SOURCES) {
            defaults.put("format", "JSONEachRow");
        } else if (current != null) {
            defaults.setAll(current);
        }
        return section.settingsOf(defaults.setAll(given));
    }

    private Optional<String> problemOf(Change change, AdminClient admin) throws IOException {
        for (String field :
                change.section == Section.GUARDS && !rekey ? List.of("key", "buckets") : List.<String>of()) {
            if (change.current != null
                    && change.wanted != null
                    && !change.current.path(field).equals(change.wanted.path(field))) {
                return Optional.of(
                        "its %s is %s now. A change reads all keys anew, and forgets those without a row; allow it with --rekey"
                                .formatted(field, change.current.path(field)));
            }
        }
        try {
            send(admin, change, "?dryRun=1");
            return Optional.empty();
        } catch (AdminClient.Refusal refusal) {
            if (refusal.status >= 500) {
                throw refusal;
            }
            return Optional.of(String.valueOf(refusal.getMessage()));
        }
    }

    /** What the file's sections lack; sources first, since they need their guards. */
    private static List<Change> extra(DeploymentFile file, Deployment deployment) {
        return Stream.of(Section.SOURCES, Section.GUARDS)
                .filter(file.sections::containsKey)
                .<Change>flatMap(section -> deployment.of(section).entrySet().stream()
                        .filter(entry ->
                                !file.sections.getOrDefault(section, Map.of()).containsKey(entry.getKey()))
                        .map(entry -> new Change(section, entry.getKey(), entry.getValue(), null)))
                .toList();
    }

    private void checkSourcesHaveGuards(DeploymentFile file, Deployment deployment, List<Change> changes) {
        var guarded = new HashSet<>(deployment.unmanaged());
        guarded.addAll(file.sections.getOrDefault(Section.GUARDS, Map.of()).keySet());
        if (!prune || !file.sections.containsKey(Section.GUARDS)) {
            guarded.addAll(deployment.of(Section.GUARDS).keySet());
        }
        file.sections.getOrDefault(Section.SOURCES, Map.of()).forEach((name, entry) -> {
            if (entry.valid()
                    && !guarded.contains(entry.settings().path("table").asText())) {
                file.error(entry.lineOf("table"), name + ": its table would have no guard; add one under guards");
            }
        });
        if (!file.sections.containsKey(Section.SOURCES)) {
            deployment
                    .of(Section.SOURCES)
                    .forEach((name, source) -> changes.stream()
                            .filter(change -> change.wanted == null
                                    && change.name.equals(source.path("table").asText()))
                            .forEach(change -> file.error(
                                    1,
                                    "--prune would release " + change.name + ", which the source " + name
                                            + " writes")));
        }
    }

    private void send(AdminClient admin, Change change, String query) throws IOException {
        var body = new LinkedHashMap<String, Object>();
        if (change.wanted != null) {
            change.wanted.forEachEntry(body::put);
            if (rekey && change.section == Section.GUARDS) {
                body.put("rekey", true);
            }
        }
        admin.call(
                change.wanted == null ? HttpMethod.DELETE : HttpMethod.PUT,
                change.section.pathOf(change.name) + query,
                body);
    }

    private static void printDiff(Change change, Terminal terminal) {
        terminal.say((change.current == null ? "+ " : change.wanted == null ? "- " : "~ ") + change.section.noun + " "
                + change.name);
        Map<String, JsonNode> before = flatten(change.current);
        Map<String, JsonNode> after = flatten(change.wanted);
        Stream.concat(before.keySet().stream(), after.keySet().stream())
                .distinct()
                .filter(field -> !Objects.equals(before.get(field), after.get(field)))
                .forEach(field -> {
                    Optional.ofNullable(before.get(field))
                            .ifPresent(value -> terminal.say("    - " + field + ": " + value));
                    Optional.ofNullable(after.get(field))
                            .ifPresent(value -> terminal.say("    + " + field + ": " + value));
                });
    }

    private static Map<String, JsonNode> flatten(@Nullable ObjectNode settings) {
        var values = new LinkedHashMap<String, JsonNode>();
        if (settings != null) {
            settings.forEachEntry((field, value) -> {
                if (value.isObject()) {
                    value.forEachEntry((name, member) -> values.put(field + "." + name, member));
                } else {
                    values.put(field, value);
                }
            });
        }
        return values;
    }
}
