package io.hapax.load.soak;

import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import java.time.Instant;
import java.util.EnumMap;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.Callable;
import org.awaitility.core.ConditionTimeoutException;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "soak",
        mixinStandardHelpOptions = true,
        description = "Writes through random faults, on a ClickHouse and gateways of its own, and counts lost and"
                + " doubled keys. Exits with 1 unless there are none and the view is exact.")
public final class SoakCommand implements Callable<Integer> {
    @Option(names = "--faults", description = "How many (default: ${DEFAULT-VALUE}).")
    private int faults = 200;

    @Option(names = "--seed", description = "Fixes the faults and their order (default: ${DEFAULT-VALUE}).")
    private long seed = 1;

    @Option(names = "--minutes", description = "No fault begins after this time (default: ${DEFAULT-VALUE}).")
    private int minutes = 30;

    private final Map<Mishap, Integer> survived = new EnumMap<>(Mishap.class);
    private final Instant start = Instant.now();

    @Override
    public Integer call() throws IOException {
        try (var site = new Site(Files.createTempDirectory("hapax-soak"), new Random(~seed));
                var clients = new Clients(site, seed)) {
            var view = new ViewAudit(site, clients);
            boolean keptServing = true;
            try {
                inflictAll(site, clients, view);
            } catch (ConditionTimeoutException stalled) {
                System.out.println("Stalled: " + stalled.getMessage());
                keptServing = false;
            }
            Clients.Tally tally = clients.finish();
            int count = survived.values().stream().mapToInt(Integer::intValue).sum();
            System.out.printf(
                    "%n%d faults in %d s, seed %d: %s%n", count, elapsed().toSeconds(), seed, survived);
            System.out.println(tally);
            System.out.println(view);
            return keptServing && tally.lost() == 0 && tally.doubled() == 0 && view.wasAlwaysRight() ? 0 : 1;
        }
    }

    private void inflictAll(Site site, Clients clients, ViewAudit view) throws IOException {
        var order = new Random(seed);
        for (int fault = 1; fault <= faults && elapsed().toMinutes() < minutes; fault++) {
            Mishap mishap = Mishap.draw(order);
            System.out.printf("%4d s  fault %d: %s%n", elapsed().toSeconds(), fault, mishap);
            if (mishap.kills()) {
                // A doubt that the kill raises would excuse whatever went wrong before it.
                view.check();
            }
            mishap.inflict(site, clients);
            clients.awaitProgress();
            if (mishap.kills()) {
                view.check();
            }
            survived.merge(mishap, 1, Integer::sum);
        }
        view.check();
    }

    private Duration elapsed() {
        return Duration.between(start, Instant.now());
    }
}
