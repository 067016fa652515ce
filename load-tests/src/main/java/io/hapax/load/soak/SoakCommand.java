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
                ? run(new Cluster(directory, details), ClusterFault.rounds(order))
                : run(new SingleGateway(directory, details), () -> SingleGatewayFault.draw(order));
    }

    private <S extends Deployment> int run(S deployment, Supplier<SoakFault<S>> nextFault) throws IOException {
        try (deployment;
                var clients = new Clients(deployment, seed)) {
            var view = new ViewCheck(deployment, clients);
            boolean keptServing = true;
            try {
                injectAll(deployment, nextFault, clients, view);
            } catch (ConditionTimeoutException stalled) {
                System.out.println("Stalled: " + stalled.getMessage());
                clients.acknowledgedKeys()
                        .forEach(acknowledgements -> System.out.println(acknowledgements.describeLastFailure()));
                keptServing = false;
            }
            clients.finish();
            List<AcknowledgedKeys> acknowledgedKeys = clients.acknowledgedKeys();
            int count = survived.values().stream().mapToInt(Integer::intValue).sum();
            System.out.printf(
                    "%n%d faults in %d s, seed %d: %s%n", count, elapsed().toSeconds(), seed, survived);
            acknowledgedKeys.forEach(System.out::println);
            System.out.println(view);
            return keptServing && acknowledgedKeys.stream().allMatch(AcknowledgedKeys::isExact) && view.wasAlwaysRight()
                    ? 0
                    : 1;
        }
    }

    private <S extends Deployment> void injectAll(
            S deployment, Supplier<SoakFault<S>> nextFault, Clients clients, ViewCheck view) throws IOException {
        int limit = Objects.requireNonNullElse(minutes, cluster ? 11 : 30);
        clients.awaitProgress();
        for (int number = 1; number <= faults && elapsed().toMinutes() < limit; number++) {
            SoakFault<S> fault = nextFault.get();
            String name = fault.name().toLowerCase(Locale.ROOT).replace('_', ' ');
            System.out.printf("%4d s  fault %d: %s%n", elapsed().toSeconds(), number, name);
            if (fault.mayHideOutcome()) {
                // A doubt that the kill raises would hide any earlier error in the view.
                view.check();
            }
            fault.inject(deployment, clients);
            clients.awaitProgress();
            if (fault.mayHideOutcome()) {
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
