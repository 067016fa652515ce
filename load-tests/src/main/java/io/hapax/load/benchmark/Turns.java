package io.hapax.load.benchmark;

import io.hapax.load.rig.Gateway;
import io.hapax.load.rig.ThreadClock;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * Compares what some senders cost the gateway. They take short turns, so that all meet the same dictionary and the same
 * compiled code. Checkpoints, collections and a growing index fall into a few turns, whoever caused them, so each sender
 * is charged its median turn and an equal share for each request of all the rest.
 */
final class Turns {
    private record Player(String name, Sender sender, List<Double> nanosPerRequest) {}

    private final List<Player> players = new ArrayList<>();
    private final Map<String, Long> requests = new LinkedHashMap<>();
    private final Duration turn;
    private final List<ThreadClock> clocks = new ArrayList<>();
    private long nanos;
    private long newRows;

    /** @param turn how long each sender goes on; at least one request */
    Turns(Gateway gateway, Map<String, Sender> senders, Duration turn) throws IOException {
        this(List.of(gateway), senders, turn);
    }

    /** Charges the CPU of all these gateways together. */
    Turns(List<Gateway> gateways, Map<String, Sender> senders, Duration turn) throws IOException {
        senders.forEach((name, sender) -> players.add(new Player(name, sender, new ArrayList<>())));
        this.turn = turn;
        for (Gateway gateway : gateways) {
            clocks.add(new ThreadClock(gateway.process().pid()));
        }
    }

    private long lap() throws IOException {
        long sum = 0;
        for (ThreadClock clock : clocks) {
            sum += clock.lap();
        }
        return sum;
    }

    Turns playFor(Duration time) throws Exception {
        long began = System.nanoTime();
        do {
            playRound();
        } while (System.nanoTime() - began < time.toNanos());
        return this;
    }

    void playRound() throws Exception {
        for (Player player : players) {
            long began = System.nanoTime();
            long sent = 0;
            do {
                newRows += player.sender.send();
                sent++;
            } while (System.nanoTime() - began < turn.toNanos());
            long lap = lap();
            nanos += lap;
            player.nanosPerRequest.add((double) lap / sent);
            requests.merge(player.name, sent, Long::sum);
        }
    }

    /** The sum of what the senders have returned. */
    long newRows() {
        return newRows;
    }

    /** For each sender, in order. It includes what the gateway has spent since the last turn. */
    Map<String, Double> nanosPerRequest() throws IOException {
        nanos += lap();
        var costs = new LinkedHashMap<String, Double>();
        double rest = (double) nanos;
        long allRequests = 0;
        for (Player player : players) {
            double median = Bench.median(player.nanosPerRequest.stream()
                    .mapToDouble(Double::doubleValue)
                    .toArray());
            long sent = requests.getOrDefault(player.name, 0L);
            costs.put(player.name, median);
            rest -= median * (double) sent;
            allRequests += sent;
        }
        double share = rest / (double) allRequests;
        costs.replaceAll((name, median) -> median + share);
        return costs;
    }
}
