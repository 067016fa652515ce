package io.hapax.simulation;

import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BinaryOperator;

/** The server of a Distributed table, with {@code hapax.layouts} and {@code hapax.surveys}. A layout is its number of shards. */
final class ModelLayouts {
    static final int MAX_SHARDS = 3;

    private record Finding(long version, boolean strays) {}

    final ModelServer home;
    final int first;
    int last;
    private final Map<Integer, Map<Integer, Finding>> surveys = new HashMap<>();

    ModelLayouts(World world) {
        this.home = new ModelServer(world, "home", null);
        this.first = world.scenario.shards();
        this.last = first;
    }

    static int shardOf(int key, int layout) {
        return key % layout;
    }

    void addShard() {
        last = Math.min(MAX_SHARDS, last + 1);
    }

    /** Whether each shard that has been surveyed may hold strays. */
    Map<Integer, Boolean> findings(int layout) {
        var findings = new TreeMap<Integer, Boolean>();
        surveys.getOrDefault(layout, Map.of()).forEach((shard, finding) -> findings.put(shard, finding.strays));
        return findings;
    }

    void record(int layout, int shard, long version, boolean strays) {
        BinaryOperator<Finding> latest = (older, newer) -> older.version > newer.version ? older : newer;
        surveys.computeIfAbsent(layout, any -> new HashMap<>()).merge(shard, new Finding(version, strays), latest);
    }
}
