package io.hapax.guard;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Collectors;

/**
 * A table's active parts at one moment. Block numbers rise within a series and a merge keeps their range in its name,
 * so two such lists show whether the earlier rows are all still there.
 *
 * @param replicated whether each partition is a series of its own, counted from 0; otherwise the table is one, from 1
 */
public record Parts(List<Part> all, boolean replicated) {
    public static final Parts NONE = new Parts(List.of());

    public Parts(List<Part> all) {
        this(all, false);
    }

    /** What was added to one series, and where to find it. */
    record Addition(Growth growth, RowRange newRows) {}

    /**
     * What was added to a table that lost nothing, TTL expiry aside.
     *
     * @param rows how many rows; a lower bound unless {@code exact}
     * @param exact false if a TTL may have taken older rows from a part that holds new ones
     * @param gapless whether the new parts span every new block number
     * @param merged whether a new part spans several blocks, and so could hide a gap
     * @param unchanged the names of the parts that are in both lists
     */
    record Growth(long rows, boolean exact, boolean gapless, boolean merged, List<String> unchanged) {}

    /** The highest block number in sight. Later inserts and mutations of its series get higher ones. */
    long lastBlock() {
        return all.stream()
                .mapToLong(part -> Math.max(part.maxBlock(), part.version()))
                .max()
                .orElse(replicated ? -1 : 0);
    }

    Map<String, Parts> bySeries() {
        return replicated
                ? all.stream()
                        .collect(Collectors.groupingBy(
                                Part::partition,
                                TreeMap::new,
                                Collectors.collectingAndThen(Collectors.toList(), parts -> new Parts(parts, true))))
                : Map.of("", this);
    }

    /** {@link #growthSince} for each series that has changed. Empty if it is empty for any. */
    Optional<List<Addition>> additionsSince(Parts earlier, long time) {
        Map<String, Parts> before = earlier.bySeries();
        Map<String, Parts> after = bySeries();
        var names = new TreeSet<>(before.keySet());
        names.addAll(after.keySet());
        var none = new Parts(List.of(), replicated);
        var additions = new ArrayList<Addition>();
        for (String series : names) {
            Parts old = before.getOrDefault(series, none);
            Parts now = after.getOrDefault(series, none);
            if (!now.equals(old)) {
                Optional<Growth> growth = now.growthSince(old, time);
                if (growth.isEmpty()) {
                    return Optional.empty();
                }
                additions.add(
                        new Addition(growth.get(), new RowRange(series, old.lastBlock(), now.lastBlock(), List.of())));
            }
        }
        return Optional.of(additions);
    }

    long rows() {
        return all.stream()
                .filter(part -> !part.isPatch())
                .mapToLong(Part::rows)
                .sum();
    }

    boolean mayShrinkBy(long time) {
        return all.stream().anyMatch(part -> part.mayShrinkBy(time));
    }

    boolean hasTtl() {
        return mayShrinkBy(Long.MAX_VALUE);
    }

    /** For one series. Empty if rows of the earlier parts may have been removed or changed by anything but a TTL. */
    Optional<Growth> growthSince(Parts earlier, long time) {
        Set<Part> kept = new HashSet<>(all);
        kept.retainAll(new HashSet<>(earlier.all));
        Map<Part, List<Part>> sources = new HashMap<>();
        Map<String, TreeMap<Long, Part>> byFirstBlock = new HashMap<>();
        for (Part part : without(kept)) {
            sources.put(part, new ArrayList<>());
            byFirstBlock
                    .computeIfAbsent(part.partition(), id -> new TreeMap<>())
                    .put(part.minBlock(), part);
        }
        for (Part old : earlier.without(kept)) {
            Optional<List<Part>> heir = Optional.ofNullable(byFirstBlock.get(old.partition()))
                    .map(partition -> partition.floorEntry(old.minBlock()))
                    .map(Map.Entry::getValue)
                    .filter(part -> part.covers(old) && !part.name().equals(old.name()) && part.rows() > 0)
                    .map(sources::get);
            if (heir.isPresent()) {
                heir.get().add(old);
            } else if (!old.mayVanishBy(time)) {
                return Optional.empty();
            }
        }
        return growth(sources, earlier.lastBlock(), time, kept);
    }

    /** Whether nothing but merges has touched the earlier parts. For a table whose merges replace and expire rows. */
    boolean outlive(Parts earlier) {
        var kept = new HashSet<>(all);
        List<Part> changed = without(new HashSet<>(earlier.all));
        return changed.stream().noneMatch(Part::isPatch)
                && earlier.all.stream()
                        .filter(old -> old.rows() > 0 && !kept.contains(old))
                        .allMatch(
                                old -> changed.stream().anyMatch(part -> isMergedFrom(part, old, earlier.lastBlock())));
    }

    private static boolean isMergedFrom(Part part, Part old, long lastBlock) {
        boolean mutatedSince = part.isMutated() && (part.version() > lastBlock || part.version() > old.version());
        return part.covers(old) && !part.name().equals(old.name()) && part.rows() > 0 && !mutatedSince;
    }

    /** Whether just that many blocks have been added, in that many partitions, and all of them are still there. */
    boolean areGrownFrom(Parts earlier, long blocks, int partitions) {
        long lastBlock = earlier.lastBlock();
        var fresh = new ArrayList<>(all);
        fresh.removeIf(part -> part.maxBlock() <= lastBlock);
        return Math.max(lastBlock(), lastBlock) == lastBlock + blocks
                && fresh.stream().allMatch(part -> part.rows() > 0)
                && fresh.stream().map(Part::partition).distinct().count() == partitions
                && isGapless(fresh, lastBlock);
    }

    private static Optional<Growth> growth(Map<Part, List<Part>> sources, long lastBlock, long time, Set<Part> kept) {
        long rows = 0;
        boolean exact = true;
        List<Part> fresh = new ArrayList<>();
        for (var entry : sources.entrySet()) {
            Part part = entry.getKey();
            var inherited = new Parts(entry.getValue());
            long added = part.rows() - inherited.rows();
            boolean isFresh = part.maxBlock() > lastBlock;
            boolean mayHaveExpired = inherited.mayShrinkBy(time);
            if (wasRewritten(part, inherited, lastBlock) || (added < 0 && !mayHaveExpired) || (added > 0 && !isFresh)) {
                return Optional.empty();
            }
            // What DROP PARTITION leaves for a moment in place of a part must not close the gap.
            if (isFresh && part.rows() > 0) {
                fresh.add(part);
                rows += Math.max(0, added);
                exact &= !mayHaveExpired;
            }
        }
        boolean merged = fresh.stream().anyMatch(part -> part.minBlock() != part.maxBlock());
        List<String> unchanged = kept.stream().map(Part::name).sorted().toList();
        return Optional.of(new Growth(rows, exact, isGapless(fresh, lastBlock), merged, unchanged));
    }

    private static boolean wasRewritten(Part part, Parts sources, long lastBlock) {
        return part.isPatch()
                || (part.isMutated()
                        && (part.version() > lastBlock
                                || sources.all.stream().anyMatch(source -> source.version() < part.version())));
    }

    private static boolean isGapless(List<Part> fresh, long lastBlock) {
        fresh.sort(Comparator.comparingLong(Part::minBlock));
        long reached = lastBlock;
        for (Part part : fresh) {
            if (part.minBlock() > reached + 1) {
                return false;
            }
            reached = Math.max(reached, part.maxBlock());
        }
        return true;
    }

    private List<Part> without(Set<Part> others) {
        return all.stream().filter(part -> !others.contains(part)).toList();
    }
}
