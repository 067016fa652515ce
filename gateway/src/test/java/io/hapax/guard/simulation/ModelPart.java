package io.hapax.guard.simulation;

import io.hapax.guard.Part;
import io.hapax.guard.RowRange;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.stream.Stream;

/**
 * A part with its rows.
 *
 * @param listed the part as {@code system.parts} shows it
 * @param numbered whether its files hold the rows' block numbers; otherwise they follow from its name
 */
record ModelPart(Part listed, int level, boolean numbered, List<StoredRow> rows) {
    /** @param mutation the last one applied; 0 for none */
    static ModelPart of(
            String partition, long min, long max, int level, long mutation, boolean numbered, List<StoredRow> rows) {
        long hash = 0;
        var expiries = new LongSummaryStatistics();
        for (StoredRow row : rows) {
            for (long field :
                    new long[] {row.row().id(), row.key(), numbered ? row.block() : 0, row.exists() ? 1 : 0}) {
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
                rows.isEmpty() ? 0 : expiries.getMax());
        return new ModelPart(listed, level, numbered, rows);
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
        return of(partition(), listed.minBlock(), listed.maxBlock(), level, mutation(), numbered, left);
    }

    /** A part that the mutation leaves alone is only renamed. */
    ModelPart mutated(long mutation, List<StoredRow> after) {
        boolean rewritten = !after.equals(rows);
        return of(partition(), listed.minBlock(), listed.maxBlock(), level, mutation, numbered || rewritten, after);
    }

    /** A patch changes what is read from a part, and nothing that is listed. */
    ModelPart patched(List<StoredRow> after) {
        return new ModelPart(listed, level, numbered, after);
    }

    ModelPart attached(long block, long tick) {
        List<StoredRow> after = rows.stream()
                .map(row -> row.attached(numbered ? row.block() : block, tick))
                .toList();
        return of(partition(), block, block, 0, 0, numbered, after);
    }

    /** The condition that the real store puts in its queries. */
    Stream<StoredRow> rowsIn(RowRange range) {
        boolean chosen = listed.maxBlock() > range.afterBlock()
                && listed.minBlock() <= range.lastBlock()
                && !range.skippedParts().contains(listed.name());
        return rows.stream()
                .filter(row -> chosen
                        && row.block() > range.afterBlock()
                        && (listed.maxBlock() <= range.lastBlock() || row.block() <= range.lastBlock()));
    }

    @Override
    public String toString() {
        return listed.name() + rows;
    }
}
