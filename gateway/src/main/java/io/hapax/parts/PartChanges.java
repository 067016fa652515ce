package io.hapax.parts;

import io.hapax.parts.Mutation.Effect;
import java.util.ArrayList;
import java.util.Collection;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;

/**
 * What happened to a table's rows between two lists of its parts. Each new part is compared with the parts that it covers.
 * A part that covers both known parts and unseen ones could hide a loss, so ClickHouse's inactive parts, which it lists for
 * eight minutes, are used to retrace the steps in between.
 */
public final class PartChanges {
    private final TableSnapshot now;
    private final List<Part> patches = new ArrayList<>();

    /** The table as of the steps taken so far: each partition's parts by their first block. */
    private final Map<String, NavigableMap<Long, Part>> current = new HashMap<>();

    private final Set<String> partitionsWithRemovals = new HashSet<>();
    private final List<Part> unread = new ArrayList<>();
    private final List<Part> shrunk = new ArrayList<>();
    private final List<Part> rewritten = new ArrayList<>();
    private final long lastKnownBlock;
    private long insertedBlocks;
    private long addedRows;

    private boolean exact = true;
    private boolean ambiguous;
    private boolean keysChanged;

    /** @param inactive parts that have been replaced or dropped; any may be missing, or be too old or too new to matter */
    public PartChanges(PartList before, TableSnapshot now, List<Part> inactive) {
        this.now = now;
        this.lastKnownBlock = before.lastBlock();
        before.data().forEach(part -> partitionOf(current, part).put(part.minBlock(), part));
        before.all().stream().filter(Part::isPatch).forEach(patches::add);
        Stream.concat(now.parts().all().stream(), inactive.stream())
                .filter(Part::isPatch)
                .forEach(this::patch);

        var active = new HashMap<String, NavigableMap<Long, Part>>();
        now.parts().data().forEach(part -> partitionOf(active, part).put(part.minBlock(), part));
        Stream.concat(
                        inactive.stream().filter(part -> ledUpTo(active, part)).sorted(Part.SOURCES_FIRST),
                        now.parts().data())
                .forEachOrdered(part ->
                        step(part, coverIn(active, part).filter(part::equals).isPresent()));
        for (NavigableMap<Long, Part> partition : current.values()) {
            partition.values().stream()
                    .filter(part -> coverIn(active, part).filter(part::isSameAs).isEmpty())
                    .forEach(this::vanish);
        }
    }

    /** Whether rows may have been deleted, dropped or given other keys. Expiry is no removal. */
    public boolean hasRemoval() {
        return !partitionsWithRemovals.isEmpty();
    }

    public Set<String> partitionsWithRemovals() {
        return partitionsWithRemovals;
    }

    /** How many rows were inserted or attached; a lower bound unless {@link #isExact}. */
    public long addedRows() {
        return addedRows;
    }

    /** Whether all rows that came are counted in {@link #addedRows}, and none of them has been removed. */
    public boolean isExact() {
        return exact && !hasRemoval();
    }

    /**
     * Whether each block number after the earlier parts' last, and up to the newest part's, was seen in the part that
     * an insert made. Only for a table that has one sequence of numbers.
     */
    boolean isGapless() {
        return insertedBlocks == now.parts().lastBlock() - lastKnownBlock;
    }

    /** Whether a part joins known rows and unseen ones, so that new rows could make up for lost ones. */
    public boolean isAmbiguous() {
        return ambiguous;
    }

    /** Whether old rows may have other keys now. */
    public boolean haveKeysChanged() {
        return keysChanged;
    }

    /** The parts whose files a mutation has changed. It may have applied a patch too, which then leaves no other trace. */
    public List<Part> rewritten() {
        return rewritten;
    }

    /** The parts that may hold keys which the earlier parts did not. */
    List<Part> unread() {
        return unread;
    }

    /** Whether any of these parts has lost rows, in whichever way. */
    public boolean hasLossIn(PartFilter filter) {
        return shrunk.stream().anyMatch(filter::selects);
    }

    private static NavigableMap<Long, Part> partitionOf(Map<String, NavigableMap<Long, Part>> table, Part part) {
        return table.computeIfAbsent(part.partition(), id -> new TreeMap<>());
    }

    private static Optional<Part> coverIn(Map<String, NavigableMap<Long, Part>> table, Part part) {
        return Optional.ofNullable(partitionOf(table, part).floorEntry(part.minBlock()))
                .map(Map.Entry::getValue)
                .filter(candidate -> candidate.covers(part));
    }

    /** Whether an inactive part came before the snapshot: it has a successor there, or is what a drop left behind. */
    private static boolean ledUpTo(Map<String, NavigableMap<Long, Part>> active, Part part) {
        if (part.isPatch()) {
            return false;
        }
        return coverIn(active, part)
                .map(cover -> !cover.name().equals(part.name()))
                .orElseGet(() -> part.rows() == 0
                        && partitionOf(active, part)
                                .subMap(part.minBlock(), true, part.maxBlock(), true)
                                .isEmpty());
    }

    private void step(Part part, boolean isActive) {
        NavigableMap<Long, Part> partition = partitionOf(current, part);
        if (coverIn(current, part)
                .filter(known -> known.isSameAs(part) || !isActive)
                .isPresent()) {
            return;
        }
        Map.Entry<Long, Part> lower = partition.lowerEntry(part.minBlock());
        long from = lower != null && lower.getValue().maxBlock() >= part.minBlock() ? lower.getKey() : part.minBlock();
        Collection<Part> overlapped =
                partition.subMap(from, true, part.maxBlock(), true).values();
        var sources = new ArrayList<Part>();
        for (Part old : overlapped) {
            // Otherwise its block numbers were given out again, or this is a replica that has yet to merge.
            if (part.covers(old) && !part.name().equals(old.name())) {
                sources.add(old);
            } else {
                vanish(old);
            }
        }
        overlapped.clear();
        partition.put(part.minBlock(), part);
        boolean onlyRenamed = sources.size() == 1
                && sources.get(0).spansSameBlocks(part)
                && sources.get(0).hash().equals(part.hash());
        if (!onlyRenamed) {
            compare(part, sources);
        }
    }

    private void compare(Part part, List<Part> sources) {
        Set<Effect> effects = effectsOn(part, sources);
        long inherited = sources.stream().mapToLong(Part::rows).sum();
        boolean mayShrink = effects.contains(Effect.EXPIRES)
                || (now.definition().replaces() && part.minBlock() != part.maxBlock())
                || isPatched(part, PartFilter.BEFORE_FIRST_BLOCK)
                || sources.stream().anyMatch(source -> source.masked() || mayShrink(source));
        boolean hasUnseenRows = part.rows() > inherited || hasUnseenBlocks(part, sources, mayShrink);
        boolean mayHaveDeleted =
                effects.contains(Effect.DELETES) && (hasUnseenRows || part.masked() || part.rows() < inherited);

        if (part.rows() == 0 && !effects.contains(Effect.EXPIRES) && !wasEmptiedByTtl(part, sources)) {
            sources.forEach(this::vanish);
        } else if (inherited > 0 && (mayHaveDeleted || (part.rows() < inherited && !mayShrink))) {
            remove(part);
        } else if (part.rows() < inherited) {
            shrunk.add(part);
        }
        if (!effects.isEmpty() && inherited > 0) {
            rewritten.add(part);
        }
        if (effects.contains(Effect.CHANGES_KEYS)) {
            changeKeys(part, inherited > 0);
        }
        if (sources.isEmpty() && part.minBlock() == part.maxBlock() && part.minBlock() > lastKnownBlock) {
            insertedBlocks++;
        }
        if (hasUnseenRows) {
            unread.add(part);
            addedRows += Math.max(0, part.rows() - inherited);
            ambiguous |= inherited > 0 && part.rows() > 0;
            if (part.rows() == 0 || part.masked() || mayHaveDeleted) {
                shrunk.add(part);
                exact = false;
            }
            exact &= !mayShrink && !(now.definition().expires() && mayHaveMerged(part));
        }
    }

    /** An insert into a ReplacingMergeTree may count as a merge of its own rows. */
    private boolean mayHaveMerged(Part part) {
        return part.minBlock() != part.maxBlock()
                || part.level() > (now.definition().replaces() ? 1 : 0);
    }

    /** A replica's block may arrive after later ones, so there a gap between the sources may have been filled. */
    private boolean hasUnseenBlocks(Part part, List<Part> sources, boolean mayShrink) {
        long blocks = sources.stream()
                .mapToLong(source -> source.maxBlock() - source.minBlock() + 1)
                .sum();
        return sources.isEmpty()
                || part.minBlock() < sources.get(0).minBlock()
                || part.maxBlock() > sources.get(sources.size() - 1).maxBlock()
                || (now.parts().replicated() && mayShrink && blocks <= part.maxBlock() - part.minBlock());
    }

    /** What was done to the sources since. A version that nothing explains is a mutation that was killed half way. */
    private Set<Effect> effectsOn(Part part, List<Part> sources) {
        long since = sources.stream().mapToLong(Part::version).min().orElse(part.minBlock());
        Set<Effect> effects = EnumSet.noneOf(Effect.class);
        boolean explained = part.version() <= since || isPatched(part, part.version());
        for (Mutation mutation : now.mutations()) {
            long version = mutation.versionIn(part.partition());
            if (version > since && version <= part.version()) {
                effects.add(mutation.effect());
                explained |= version == part.version();
            }
        }
        if (!explained) {
            effects.add(Effect.CHANGES_KEYS);
        }
        return effects;
    }

    private boolean isPatched(Part part, long leastVersion) {
        return patches.stream()
                .anyMatch(
                        patch -> patch.patchedPartition().equals(part.partition()) && patch.version() >= leastVersion);
    }

    private void patch(Part patch) {
        boolean known = patches.stream()
                .anyMatch(old -> old.partition().equals(patch.partition()) && old.version() >= patch.version());
        patches.add(patch);
        Effect effect = known ? Effect.NONE : now.patches().getOrDefault(patch.partition(), Effect.CHANGES_KEYS);
        now.parts()
                .data()
                .filter(part -> effect.removesKeys() && part.partition().equals(patch.patchedPartition()))
                .forEach(part -> {
                    remove(part);
                    if (effect == Effect.CHANGES_KEYS) {
                        changeKeys(part, true);
                    }
                });
    }

    /** Parts keep their expiry times after REMOVE TTL, so the table must still have one. */
    private boolean mayShrink(Part part) {
        return now.definition().expires() && part.mayShrinkBy(now.expiredBy());
    }

    /** An empty part has an expiry of its own only if a merge, and not a drop, left it. */
    private boolean wasEmptiedByTtl(Part empty, List<Part> sources) {
        return empty.lastExpiry() != 0 && sources.stream().allMatch(source -> source.rows() == 0 || mayShrink(source));
    }

    private void vanish(Part part) {
        if (part.rows() > 0 && now.definition().expires() && part.mayVanishBy(now.expiredBy())) {
            shrunk.add(part);
        } else if (part.rows() > 0) {
            remove(part);
        }
    }

    private void remove(Part part) {
        partitionsWithRemovals.add(part.partition());
        shrunk.add(part);
    }

    private void changeKeys(Part part, boolean hadKnownRows) {
        unread.add(part);
        shrunk.add(part);
        keysChanged = true;
        exact = false;
        if (hadKnownRows) {
            remove(part);
        }
    }
}
