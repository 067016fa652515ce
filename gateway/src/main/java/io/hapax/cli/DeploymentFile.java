package io.hapax.cli;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.IntNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.node.TextNode;
import io.hapax.api.GuardOptions;
import io.hapax.api.Remember;
import io.hapax.store.server.Json;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.CharacterCodingException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.yaml.snakeyaml.LoaderOptions;
import org.yaml.snakeyaml.Yaml;
import org.yaml.snakeyaml.error.MarkedYAMLException;
import org.yaml.snakeyaml.error.YAMLException;
import org.yaml.snakeyaml.nodes.MappingNode;
import org.yaml.snakeyaml.nodes.Node;
import org.yaml.snakeyaml.nodes.NodeTuple;
import org.yaml.snakeyaml.nodes.ScalarNode;
import org.yaml.snakeyaml.nodes.SequenceNode;
import org.yaml.snakeyaml.nodes.Tag;
import org.yaml.snakeyaml.reader.UnicodeReader;

/**
 * Reads the YAML of {@code hapax apply}, and collects its errors with their lines. A value stays the text that was typed, so
 * a column named {@code no} or {@code 010} keeps its name. No error quotes a value, which could be a secret.
 */
final class DeploymentFile {
    /** The sections that the file has. */
    final Map<Section, Map<String, Entry>> sections = new EnumMap<>(Section.class);

    private final Path path;
    private final SortedMap<Integer, Set<String>> errors = new TreeMap<>();

    /**
     * One guard or source.
     *
     * @param lines of the fields, and of the keys within them
     * @param valid whether enough of it could be read for the gateway to check it
     */
    record Entry(int line, ObjectNode settings, Map<String, Integer> lines, boolean valid) {
        /** The line of the field that the message names first. */
        int lineOf(String message) {
            return Stream.of(message.split("[^\\w.]+", -1))
                    .filter(lines::containsKey)
                    .findFirst()
                    .map(lines::get)
                    .orElse(line);
        }
    }

    DeploymentFile(Path path) throws IOException {
        this.path = path;
        var options = new LoaderOptions();
        options.setMergeOnCompose(true);
        try (InputStream in = Files.newInputStream(path)) {
            Node root = new Yaml(options).compose(new UnicodeReader(in));
            if (root instanceof MappingNode) {
                members(root, "the file").forEach(this::readSection);
            } else {
                error(1, "the file must have a section guards: or sources:, as hapax export writes them");
            }
        } catch (MarkedYAMLException malformed) {
            error(malformed.getProblemMark().getLine() + 1, "this is not one YAML document: " + malformed.getProblem());
        } catch (YAMLException unreadable) {
            error(
                    1,
                    unreadable.getCause() instanceof CharacterCodingException
                            ? "the file is not UTF-8; save it in that encoding"
                            : "the file cannot be read as YAML: " + unreadable.getMessage());
        }
    }

    void error(int line, String text) {
        errors.computeIfAbsent(line, any -> new LinkedHashSet<>()).add(text);
    }

    /** In the order of their lines. */
    List<String> errors() {
        return errors.entrySet().stream()
                .flatMap(line -> line.getValue().stream().map(text -> path + ":" + line.getKey() + ": " + text))
                .toList();
    }

    private void readSection(String heading, NodeTuple node) {
        Optional<Section> section = Stream.of(Section.values())
                .filter(any -> any.heading().equals(heading))
                .findAny();
        if (section.isEmpty()) {
            error(lineOf(node.getKeyNode()), "unknown section '" + heading + "'; there are guards and sources");
            return;
        }
        var entries = new LinkedHashMap<String, Entry>();
        sections.put(section.get(), entries);
        members(node.getValueNode(), heading).forEach((name, entry) -> {
            try {
                String canonical = section.get() == Section.GUARDS ? Section.nameOf(Section.tableNamed(name)) : name;
                if (entries.put(canonical, readEntry(section.get(), name, entry)) != null) {
                    throw new IllegalArgumentException("this table is named twice");
                }
            } catch (IllegalArgumentException malformed) {
                error(lineOf(entry.getKeyNode()), name + ": " + malformed.getMessage());
            }
        });
    }

    private Entry readEntry(Section section, String name, NodeTuple entry) {
        int line = lineOf(entry.getKeyNode());
        ObjectNode settings = Json.MAPPER.createObjectNode();
        var lines = new HashMap<String, Integer>();
        Map<String, NodeTuple> fields = members(entry.getValueNode(), name);
        fields.forEach((field, node) -> {
            lines.put(field, lineOf(node.getKeyNode()));
            try {
                if (!section.fields.contains(field)) {
                    throw new IllegalArgumentException(
                            "is unknown; a " + section.noun + " has " + String.join(", ", section.fields));
                }
                settings.set(field, readField(field, node.getValueNode(), lines));
            } catch (IllegalArgumentException malformed) {
                error(lineOf(node.getKeyNode()), name + ": '" + field + "' " + malformed.getMessage());
            }
        });
        String required = section == Section.GUARDS ? "key" : "table";
        if (!fields.containsKey(required)) {
            error(line, name + ": '" + required + "' is missing");
        }
        boolean valid = settings.has(required) && fields.containsKey("topics") == settings.has("topics");
        return new Entry(line, section.settingsOf(settings), lines, valid);
    }

    private JsonNode readField(String field, Node value, Map<String, Integer> lines) {
        return switch (field) {
            case "key", "topics", "columns" -> list(value, !field.equals("columns"));
            case "fields", "settings", "properties" -> map(field, value, lines);
            case "auditDays" -> number(value, 0, GuardOptions.MAX_AUDIT_DAYS);
            case "buckets" -> number(value, 1, GuardOptions.MAX_BUCKETS);
            case "remember" -> new TextNode(new Remember(text(value)).text());
            case "table" -> new TextNode(Section.nameOf(Section.tableNamed(text(value))));
            case "mode" -> {
                require(text(value).matches("(?i)enforce|observe"), "must be enforce or observe");
                yield new TextNode(text(value).toLowerCase(Locale.ROOT));
            }
            default -> new TextNode(text(value));
        };
    }

    private static String text(Node node) {
        require(node instanceof ScalarNode && !isBlank(node), "needs a single value");
        return ((ScalarNode) node).getValue();
    }

    private static IntNode number(Node node, int least, int most) {
        int number = text(node).matches("\\d{1,9}") ? Integer.parseInt(text(node)) : -1;
        require(number >= least && number <= most, "must be a whole number from " + least + " to " + most);
        return new IntNode(number);
    }

    /** A single value stands for a list of one. */
    private static ArrayNode list(Node node, boolean required) {
        ArrayNode list = Json.MAPPER.createArrayNode();
        List<Node> items = node instanceof SequenceNode sequence ? sequence.getValue() : List.of(node);
        require(
                items.stream().allMatch(ScalarNode.class::isInstance) && !(required && items.isEmpty()),
                "must be a list of names, as in [a, b]");
        items.forEach(item -> list.add(text(item)));
        return list;
    }

    private ObjectNode map(String field, Node node, Map<String, Integer> lines) {
        ObjectNode map = Json.MAPPER.createObjectNode();
        members(node, field).forEach((name, member) -> {
            lines.putIfAbsent(name, lineOf(member.getKeyNode()));
            if (member.getValueNode() instanceof ScalarNode value) {
                map.put(name, value.getValue());
            } else {
                error(lineOf(member.getKeyNode()), "'" + name + "' needs a single value");
            }
        });
        return map;
    }

    /** Nothing at all stands for an empty mapping. */
    private Map<String, NodeTuple> members(Node node, String owner) {
        var members = new LinkedHashMap<String, NodeTuple>();
        if (node instanceof MappingNode mapping) {
            for (NodeTuple member : mapping.getValue()) {
                if (!(member.getKeyNode() instanceof ScalarNode name)) {
                    error(lineOf(member.getKeyNode()), "a name must be plain text");
                } else if (members.putIfAbsent(name.getValue(), member) != null) {
                    error(lineOf(name), "'" + name.getValue() + "' stands twice in " + owner);
                }
            }
        } else if (!isBlank(node)) {
            error(lineOf(node), owner + " must have indented lines of the form name: value");
        }
        return members;
    }

    private static boolean isBlank(Node node) {
        return node instanceof ScalarNode scalar
                && scalar.getTag().equals(Tag.NULL)
                && scalar.getValue().isEmpty();
    }

    private static void require(boolean condition, String problem) {
        if (!condition) {
            throw new IllegalArgumentException(problem);
        }
    }

    private static int lineOf(Node node) {
        return node.getStartMark().getLine() + 1;
    }
}
