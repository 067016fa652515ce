package io.hapax.cleanup;

import io.hapax.parts.Mutation;
import io.hapax.parts.Part;
import io.hapax.sql.Sql;
import io.hapax.store.table.MutationEffects;
import io.hapax.store.table.SnapshotQuery;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.roaringbitmap.longlong.PeekableLongIterator;
import org.roaringbitmap.longlong.Roaring64Bitmap;

/**
 * The rows that one search has found to be duplicates on one shard, as offsets in parts. They are handed out in batches,
 * under the parts' current names, for as long as the copies to be kept are still there. For one thread.
 */
final class ShardPlan {
    /** ClickHouse evaluates the condition of each part on all of them, and limits the elements of a statement. */
    private static final int MAX_PARTS_PER_BATCH = 100;

    private final TableReplica replica;
    private final MutationEffects effects;
    private final SnapshotQuery before;
    private final Map<String, Roaring64Bitmap> duplicates = new TreeMap<>();
    private final Set<String> keptParts = new HashSet<>();
    private final Map<String, Part> listed = new HashMap<>();
    private final Deque<Remaining> remaining = new ArrayDeque<>();
    private SnapshotQuery now;

    private record Remaining(Part part, PeekableLongIterator offsets) {}

    /** @param condition selects the rows as long as their parts are not merged or mutated, and no row after that */
    record Batch(String condition, long rows) {}

    /** To be called before the search. */
    ShardPlan(TableReplica replica, TableSchema schema) throws IOException {
        this.replica = replica;
        effects = MutationEffects.of(schema);
        now = before = snapshot();
    }

    private SnapshotQuery snapshot() throws IOException {
        String sql = SnapshotQuery.sql(replica.table(), List.of(replica.table()), true);
        return SnapshotQuery.ask(
                () -> SnapshotQuery.parse(replica.run(replica.server().read(sql)), effects), List.of());
    }

    boolean hasPendingMutation() {
        return before.mutations().stream().anyMatch(mutation -> !mutation.done());
    }

    long rows() {
        return before.parts().stream().mapToLong(Part::rows).sum();
    }

    void keep(String part) {
        keptParts.add(part);
    }

    void remove(String part, long offset) {
        duplicates.computeIfAbsent(part, any -> new Roaring64Bitmap()).addLong(offset);
    }

    /** To be called after the search. Returns the number of duplicates found. */
    long endSearch() throws IOException {
        now = snapshot();
        Stream.concat(before.parts().stream(), now.parts().stream()).forEach(part -> listed.put(part.name(), part));
        duplicates.forEach((name, offsets) -> Optional.ofNullable(listed.get(name))
                .ifPresent(part -> remaining.add(new Remaining(part, offsets.getLongIterator()))));
        return duplicates.values().stream()
                .mapToLong(Roaring64Bitmap::getLongCardinality)
                .sum();
    }

    /** Looks at the table again. Returns false if anyone else may have removed a copy that is to be kept. */
    boolean refresh() throws IOException {
        now = snapshot();
        Set<String> known = before.mutations().stream().map(Mutation::id).collect(Collectors.toSet());
        return now.mutations().stream()
                        .noneMatch(mutation -> mutation.effect().removesKeys() && !known.contains(mutation.id()))
                && now.digests().equals(before.digests())
                && !now.clock().restartedSince(before.clock())
                && newestPatch(now) <= newestPatch(before)
                && keptParts.stream().map(ShardPlan::named).allMatch(this::isIntact);
    }

    private static long newestPatch(SnapshotQuery snapshot) {
        return snapshot.parts().stream()
                .filter(Part::isPatch)
                .mapToLong(Part::version)
                .max()
                .orElse(0);
    }

    /** A search through a Distributed table may have read a replica that had yet to run an earlier mutation. */
    private boolean isIntact(Part kept) {
        return now.parts().stream().anyMatch(part -> part.rows() > 0 && part.covers(kept))
                && before.parts().stream().noneMatch(part -> part.covers(kept) && part.version() > kept.version());
    }

    /** A part's name is {@code partition_firstBlock_lastBlock_level}, and then its last mutation if it has had one. */
    private static Part named(String name) {
        String[] fields = name.split("_", -1);
        long first = Long.parseLong(fields[1]);
        long version = fields.length > 4 ? Long.parseLong(fields[4]) : first;
        return new Part(name, fields[0], first, Long.parseLong(fields[2]), version, 0, "", 0, 0, false, 0);
    }

    boolean hasRemaining() {
        return !remaining.isEmpty();
    }

    /** As of the last {@link #refresh}. It leaves out the parts that have been merged, and so may be empty. */
    Batch nextBatch(long maxRows) {
        var conditions = new StringJoiner(" OR ", "(", ")");
        long rows = 0;
        int parts = 0;
        while (hasRemaining()
                && parts < MAX_PARTS_PER_BATCH
                && rows < maxRows
                && conditions.length() < TableReplica.MAX_CONDITION_CHARS) {
            Remaining next = remaining.element();
            Optional<Part> current = withSameOffsets(next.part);
            if (current.isPresent()) {
                var offsets = new Positions();
                while (next.offsets.hasNext()
                        && rows + offsets.count() < maxRows
                        && conditions.length() + offsets.length() < TableReplica.MAX_CONDITION_CHARS) {
                    offsets.add(next.offsets.next());
                }
                conditions.add(
                        "_part = " + Sql.literal(current.get().name()) + " AND " + offsets.contain("_part_offset"));
                rows += offsets.count();
                parts++;
            }
            if (current.isEmpty() || !next.offsets.hasNext()) {
                remaining.remove();
            }
        }
        return new Batch(conditions.toString(), rows);
    }

    /** Any mutation renames a part. Unlike a merge it keeps the rows in order, so equal counts mean equal offsets. */
    private Optional<Part> withSameOffsets(Part searched) {
        return now.parts().stream()
                .filter(part ->
                        part.rows() == searched.rows() && unmutatedName(part).equals(unmutatedName(searched)))
                .findAny();
    }

    private static List<String> unmutatedName(Part part) {
        return List.of(part.name().split("_", -1)).subList(0, 4);
    }
}
