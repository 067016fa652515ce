package io.hapax.simulation;

import io.hapax.parts.Part;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.stream.Stream;

/**
 * A part with its rows.
 *
 * @param listed the part as {@code system.parts} shows it
 */
record ModelPart(Part listed, int level, List<StoredRow> rows) {
    /** @param mutation the last one applied; 0 for none */
    static ModelPart of(String partition, long min, long max, int level, long mutation, List<StoredRow> rows) {
        long hash = 0;
        var expiries = new LongSummaryStatistics();
        for (StoredRow row : rows) {
            for (long field : new long[] {row.row().id(), row.key(), row.updates(), row.exists() ? 1 : 0}) {
                hash = hash * 1_000_003 + field + 1;
            }
            expiries.accept(row.row().expiry());
        }
        var listed = new Part(
                partition + "_" + min + "_" + max + "_" + level + (mutation == 0 ? "" : "_" + mutation),
                partition,
                min,
                max,
                mutation == 0 ? min : mutation,
                rows.size(),
                Long.toHexString(hash),
                rows.isEmpty() ? 0 : expiries.getMin(),
                rows.isEmpty() ? 0 : expiries.getMax(),
                rows.stream().anyMatch(row -> !row.exists()),
                Long.MAX_VALUE);
        return new ModelPart(listed, level, rows);
    }

    String partition() {
        return listed.partition();
    }

    long version() {
        return listed.version();
    }

    long mutation() {
        return version() == listed.minBlock() ? 0 : version();
    }

    Stream<StoredRow> visibleRows() {
        return rows.stream().filter(StoredRow::exists);
    }

    /** Whether it is that part, or was made from it. */
    boolean covers(ModelPart other) {
        BlockSpan span = BlockSpan.of(listed);
        return span.contains(other.listed)
                && (!span.equals(BlockSpan.of(other.listed)) || (level >= other.level && version() >= other.version()));
    }

    /** As it would be had that part been empty. */
    ModelPart without(ModelPart lost) {
        if (!covers(lost)) {
            return this;
        }
        List<StoredRow> left = rows.stream()
                .filter(row -> lost.rows.stream().noneMatch(gone -> gone.row().equals(row.row())))
                .toList();
        return of(partition(), listed.minBlock(), listed.maxBlock(), level, mutation(), left);
    }

    /** A part that the mutation leaves alone is only renamed. */
    ModelPart mutated(long mutation, List<StoredRow> after) {

        return of(partition(), listed.minBlock(), listed.maxBlock(), level, mutation, after);
    }

    /** A patch changes what is read from a part, and nothing that is listed. */
    ModelPart patched(List<StoredRow> after) {
        return new ModelPart(listed, level, after);
    }

    ModelPart attached(long block, long tick) {
        List<StoredRow> after = rows.stream().map(row -> row.attached(tick)).toList();
        return of(partition(), block, block, 0, 0, after);
    }

    /** What a drop leaves in its place. */
    ModelPart emptied() {
        return of(partition(), listed.minBlock(), listed.maxBlock(), level + 1, mutation(), List.of());
    }

    @Override
    public String toString() {
        return listed.name() + rows;
    }
}
