package io.hapax.upsert.merge;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import io.hapax.types.BinaryValues;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Consecutive rows of one {@link Write}, each with its key, bucket, partition, event id and control values. The sender's
 * thread extracts and checks those, so that the committing thread has less to do. Immutable, except for {@link #found}.
 */
public final class Changes {
    private static final int MAX_KEY_BYTES = 64 << 10;
    private static final int FROM_COLUMN = 'c';
    private static final int FROM_TOKEN = 't';

    /**
     * A sender's {@code insert_deduplication_token}.
     *
     * @param firstRow how many rows the request had before these
     */
    public record Token(String text, long firstRow) {
        public static final Token NONE = new Token("", 0);
    }

    public final Write write;

    /** Each row's values of {@link Write#columns}. */
    public final Keys rows;

    public final Keys keys;
    public final int[] buckets;

    /** The values of each row's partition columns; none if the table has no partitions. */
    public final Keys partitions;

    /** One for each row, or none at all. */
    public final Keys events;

    /** For a lookup, each key's row, or null if it has none. */
    public final byte[] @Nullable [] found;

    /** Where each row's control columns start. */
    final int[] valueEnds;

    /** The rows that delete their key's row. */
    final BitSet deletes = new BitSet();

    /** Each row's version; none if the write has no such column. */
    final Keys versions;

    /** By row, the columns that keep their stored value. */
    final Map<Integer, BitSet> unchanged = new HashMap<>();

    /** @throws ClickHouseException if a row is invalid whatever the table holds */
    public Changes(Write write, Keys rows, Token token, Instant now) throws ClickHouseException {
        UpsertSchema schema = write.schema;
        this.write = write;
        this.rows = rows;
        buckets = new int[rows.count()];
        valueEnds = new int[rows.count()];
        found = new byte[write.operation == Write.Operation.LOOKUP ? rows.count() : 0][];
        var keysFound = new KeysBuilder();
        var partitionsFound = new KeysBuilder();
        var eventsFound = new KeysBuilder();
        var versionsFound = new KeysBuilder();
        Row values = write.newRow();
        for (int row = 0; row < buckets.length; row++) {
            valueEnds[row] = values.read(rows, row).end();
            values.put(schema.key, keysFound);
            if (row == 0) {
                keysFound.expect(buckets.length, rows.start(buckets.length));
            }
            if (schema.partition.length > 0) {
                values.put(schema.partition, partitionsFound);
            }
            buckets[row] = bucketOf(schema, values);
            if (write.operation == Write.Operation.UPSERT) {
                readControls(row, versionsFound);
                putEvent(values, row, token, eventsFound);
            }
        }
        keys = checked(keysFound.build(), "a key");
        events = checked(eventsFound.build(), "an event id or token");
        partitions = partitionsFound.build();
        versions = versionsFound.build();
        if (!deletes.isEmpty()) {
            Write.requireDeletes(schema);
        }
        Optional<String> deletesOnly = write.controls.deletesOnly();
        Write.require(deletesOnly.isEmpty() || deletes.cardinality() == buckets.length, deletesOnly.orElse(""));
        if (write.mayAddKeys() && write.operation != Write.Operation.ERASE && schema.autoPartitions.isPresent()) {
            checkPartitions(schema.autoPartitions.get(), now);
        }
    }

    /** The bucket of each whole key. */
    public static int[] bucketsOf(UpsertSchema schema, Keys keys) {
        var buckets = new int[keys.count()];
        var values = new Row(schema.layout, schema.key);
        Arrays.setAll(buckets, row -> bucketOf(schema, values.read(keys, row)));
        return buckets;
    }

    private static int bucketOf(UpsertSchema schema, Row values) {
        return schema.buckets == 1 ? 0 : bucket(values.hash(schema.bucketKey), schema.buckets);
    }

    /** The bucket of an event id, which need not be that of its row's key. */
    public static int bucketOfEvent(UpsertSchema schema, Keys events, int row) {
        int start = events.start(row);
        return bucket(Write.HASHER.hashBytesToLong(events.bytes(), start, events.end(row) - start), schema.buckets);
    }

    private static int bucket(long hash, int buckets) {
        return (int) (((hash & 0xFFFF_FFFFL) * buckets) >>> 32);
    }

    private void readControls(int row, KeysBuilder versionsFound) throws ClickHouseException {
        byte[] bytes = rows.bytes();
        int at = valueEnds[row];
        if (write.controls.deleteFlag().isPresent() && bytes[at++] == 0) {
            int flag = bytes[at++] & 0xFF;
            if (flag > 1) {
                throw ErrorCode.BAD_ARGUMENTS.because(
                        "column '" + write.controls.deleteFlag().get() + "' must be 0 or 1, not " + flag);
            }
            deletes.set(row, flag == 1);
        }
        if (write.controls.order().isPresent()) {
            int versionEnd = BinaryValues.skipString(bytes, at, rows.end(row));
            versionsFound.add(bytes, BinaryValues.varintEnd(bytes, at), versionEnd);
            if (bytes[versionEnd] != 0 && !deletes.get(row)) {
                unchanged.put(row, valueColumns(new Value(bytes, versionEnd, rows.end(row)).text()));
            }
        }
    }

    private BitSet valueColumns(String list) throws ClickHouseException {
        var columns = new BitSet();
        for (String position : list.split(",", -1)) {
            int column = position.matches("\\d{1,4}") ? Integer.parseInt(position) : Integer.MAX_VALUE;
            Write.require(
                    column < write.schema.layout.size() && write.schema.isValue(column),
                    "only a column outside the key can keep its stored value, and '" + position + "' is none");
            columns.set(column);
        }
        return columns;
    }

    /** A token's events include a hash of the values, so that other rows under a reused token are not lost. */
    private void putEvent(Row values, int row, Token token, KeysBuilder out) throws ClickHouseException {
        int column = write.schema.eventColumn;
        if (column != UpsertSchema.NO_COLUMN) {
            if (values.isBlank(column)) {
                throw ErrorCode.BAD_ARGUMENTS.because(
                        "a row has no event id in column '" + write.schema.layout.name(column) + "'");
            }
            Value id = values.value(column);
            out.putNumber(FROM_COLUMN, 1);
            out.add(id.bytes(), id.from(), id.to());
        } else if (!token.text.isEmpty()) {
            byte[] text = token.text.getBytes(UTF_8);
            int end = deletes.get(row) ? rows.end(row) : valueEnds[row];
            out.putNumber(FROM_TOKEN, 1);
            out.put(text, 0, text.length);
            out.putNumber(token.firstRow + row, Long.BYTES);
            out.putNumber(
                    Write.HASHER.hashBytesToLong(rows.bytes(), rows.start(row), end - rows.start(row)), Long.BYTES);
            out.endKey();
        }
    }

    private static Keys checked(Keys all, String what) throws ClickHouseException {
        for (int row = 0; row < all.count(); row++) {
            if (all.end(row) - all.start(row) > MAX_KEY_BYTES) {
                throw ErrorCode.LIMIT_EXCEEDED.because(what + " is larger than the limit of 64 KiB");
            }
        }
        return all;
    }

    /** A delete may name an expired partition, where it finds no row. */
    private void checkPartitions(AutoPartitions allowed, Instant now) throws ClickHouseException {
        int column = write.schema.declaration.names().indexOf(allowed.column);
        var seen = new HashSet<ByteBuffer>();
        Row values = write.newRow();
        for (int row = 0; row < buckets.length; row++) {
            if (!deletes.get(row) && seen.add(partitions.wrap(row))) {
                allowed.check(values.read(rows, row).value(column).text(), now);
            }
        }
    }

    public boolean hasDeletes() {
        return !deletes.isEmpty();
    }

    /** Whether applying the row takes its key's stored row, if there is one. */
    public boolean readsStoredRow(int row) {
        return switch (write.operation) {
            case UPSERT ->
                (write.schema.engine != UpsertSchema.Engine.FIRST_ROW && !write.replaces())
                        || deletes.get(row)
                        || keepsValues(row);
            case UPDATE, DELETE, LOOKUP -> true;
            case INSERT_IF_ABSENT, ERASE -> false;
        };
    }

    boolean keepsValues(int row) {
        return !unchanged.isEmpty() && unchanged.containsKey(row);
    }

    /**
     * Whether the rows of different buckets may be committed apart. Event ids are shared by all buckets, and a row that the
     * merge refuses must take the others with it.
     */
    public boolean mayBeSplit() {
        return events.count() == 0
                && unchanged.isEmpty()
                && write.schema.engine != UpsertSchema.Engine.AGGREGATION
                && write.schema.idColumn == UpsertSchema.NO_COLUMN
                && write.whole;
    }
}
