package io.hapax.simulation;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;

/** The tokens of a table's newest parts, each for one partition. */
final class TokenLog {
    private record Entry(String token, String partition) {}

    private final World world;
    private final Deque<Entry> entries = new ArrayDeque<>();
    private final List<Long> attemptSeconds = new ArrayList<>();

    TokenLog(World world) {
        this.world = world;
    }

    boolean has(String token, String partition) {
        return entries.contains(new Entry(token, partition));
    }

    /** Returns false if the block is to be discarded. */
    boolean admit(String token, String partition) {
        attemptSeconds.add(world.seconds());
        if (has(token, partition)) {
            return false;
        }
        entries.add(new Entry(token, partition));
        if (entries.size() > world.scenario.window()) {
            entries.remove();
        }
        return true;
    }

    /** As the real store reckons it, from block numbers, which a discarded block uses up too. */
    boolean mayForgetSince(long second) {
        return attemptSeconds.stream().filter(attempt -> attempt >= second).count() >= world.scenario.window() / 2;
    }

    /** How many more blocks it takes before a token from that second on may be forgotten. */
    long roomSince(long second) {
        return world.scenario.window()
                - attemptSeconds.stream().filter(attempt -> attempt >= second).count();
    }

    void forget(String token, String partition) {
        entries.remove(new Entry(token, partition));
    }

    void drop(String partition) {
        entries.removeIf(entry -> entry.partition.equals(partition));
    }

    void clear() {
        entries.clear();
    }
}
