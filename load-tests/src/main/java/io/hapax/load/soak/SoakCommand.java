package io.hapax.load.soak;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.function.Supplier;
import org.awaitility.core.ConditionTimeoutException;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "soak",
        mixinStandardHelpOptions = true,
        description =
                "Writes through random faults, on a ClickHouse and gateways of its own, and counts lost and"
                        + " doubled keys. Exits with 1 unless there are none, the view is exact and every fault was recovered from.")
public final class SoakCommand implements Callable<Integer> {
    @Option(names = "--cluster", description = "Three gateways and two shards, in place of one of each.")
    private boolean cluster;

    @Option(names = "--faults", description = "How many at most (default: ${DEFAULT-VALUE}).")
    private int faults = 200;

    @Option(names = "--seed", description = "Fixes the faults and their order (default: ${DEFAULT-VALUE}).")
    private long seed = 1;

    @Option(names = "--minutes", description = "No fault begins after this time (default: 30, or 11 for a cluster).")
    private @Nullable Integer minutes;

    private final Map<String, Integer> survived = new TreeMap<>();
    private final Instant start = Instant.now();

    @Override
    public Integer call() throws IOException {
        Path directory = Files.createTempDirectory("hapax-soak");
        var order = new Random(seed);
        var details = new Random(~seed);
        return cluster
                ? run(new Cluster(directory, details), ClusterMishap.rounds(order))
                : run(new Site(directory, details), () -> Mishap.draw(order));
    }

    private <S extends Stage> int run(S stage, Supplier<Trouble<S>> troubles) throws IOException {
        try (stage;
                var clients = new Clients(stage, seed)) {
            var view = new ViewAudit(stage, clients);
            boolean keptServing = true;
            try {
                inflictAll(stage, troubles, clients, view);
            } catch (ConditionTimeoutException stalled) {
                System.out.println("Stalled: " + stalled.getMessage());
                clients.ledgers().forEach(ledger -> System.out.println(ledger.describeLastFailure()));
                keptServing = false;
            }
            clients.finish();
            List<Ledger> ledgers = clients.ledgers();
            int count = survived.values().stream().mapToInt(Integer::intValue).sum();
            System.out.printf(
                    "%n%d faults in %d s, seed %d: %s%n", count, elapsed().toSeconds(), seed, survived);
            ledgers.forEach(System.out::println);
            System.out.println(view);
            return keptServing && ledgers.stream().allMatch(Ledger::isExact) && view.wasAlwaysRight() ? 0 : 1;
        }
    }

    private <S extends Stage> void inflictAll(S stage, Supplier<Trouble<S>> troubles, Clients clients, ViewAudit view)
            throws IOException {
        int limit = Objects.requireNonNullElse(minutes, cluster ? 11 : 30);
        clients.awaitProgress();
        for (int fault = 1; fault <= faults && elapsed().toMinutes() < limit; fault++) {
            Trouble<S> trouble = troubles.get();
            String name = trouble.name().toLowerCase(Locale.ROOT).replace('_', ' ');
            System.out.printf("%4d s  fault %d: %s%n", elapsed().toSeconds(), fault, name);
            if (trouble.kills()) {
                // A doubt that the kill raises would excuse whatever went wrong before it.
                view.check();
            }
            trouble.inflict(stage, clients);
            clients.awaitProgress();
            if (trouble.kills()) {
                view.check();
            }
            survived.merge(name, 1, Integer::sum);
        }
        clients.whilePaused(clients::replayAll);
        view.check();
    }

    private Duration elapsed() {
        return Duration.between(start, Instant.now());
    }
}
