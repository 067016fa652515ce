package io.hapax.upsert.merge;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import io.netty.buffer.ByteBuf;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.util.Arrays;
import java.util.HashSet;
import org.jspecify.annotations.Nullable;

/**
 * Consecutive rows of one {@link Write}, each with its key, bucket, partition and event id. The sender's thread extracts
 * those, so that the committing thread has less to do.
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

    public final int[] buckets;

    /** One for each row, or none at all. */
    public final Keys events;

    /** For a lookup, each key's row, or null if it has none. */
    public final byte[] @Nullable [] found;

    public final Keys keys;

    /** The values of each row's partition columns. */
    public final Keys partitions;

    private final Row values;

    /** @throws ClickHouseException if a row is invalid whatever the table holds */
    public Changes(Write write, Keys rows, Token token, Instant now) throws ClickHouseException {
        UpsertSchema schema = write.schema;
        this.write = write;
        this.rows = rows;
        buckets = new int[rows.count()];
        found = new byte[write.operation == Write.Operation.LOOKUP ? rows.count() : 0][];
        var keysFound = new KeysBuilder();
        var partitionsFound = new KeysBuilder();
        var eventsFound = new KeysBuilder();
        values = write.newRow();
        for (int row = 0; row < buckets.length; row++) {
            values.read(rows, row).put(schema.key, keysFound);
            values.put(schema.partition, partitionsFound);
            buckets[row] = bucket(values.hash(schema.bucketKey), schema.buckets);
            if (write.operation == Write.Operation.UPSERT) {
                putEvent(row, token, eventsFound);
            }
        }
        keys = checked(keysFound.build(), "a key");
        events = checked(eventsFound.build(), "an event id or token");
        partitions = partitionsFound.build();
        if (write.mayInsert() && schema.autoPartitions.isPresent()) {
            checkPartitions(schema.autoPartitions.get(), now);
        }
    }

    /** The bucket of each whole key. */
    public static int[] bucketsOf(UpsertSchema schema, Keys keys) {
        var buckets = new int[keys.count()];
        if (schema.buckets > 1) {
            var values = new Row(schema.layout, schema.key);
            Arrays.setAll(buckets, row -> bucket(values.read(keys, row).hash(schema.bucketKey), schema.buckets));
        }
        return buckets;
    }

    /** The bucket of an event id, which need not be that of its row's key. */
    public static int bucketOfEvent(UpsertSchema schema, Keys events, int row) {
        int start = events.start(row);
        return bucket(Write.HASHER.hashBytesToLong(events.bytes(), start, events.end(row) - start), schema.buckets);
    }

    private static int bucket(long hash, int buckets) {
        return (int) (((hash & 0xFFFF_FFFFL) * buckets) >>> 32);
    }

    /** A token's events include a hash of the values, so that other rows under a reused token are not lost. */
    private void putEvent(int row, Token token, KeysBuilder out) throws ClickHouseException {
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
            out.putNumber(FROM_TOKEN, 1);
            out.put(text, 0, text.length);
            out.putNumber(token.firstRow + row, Long.BYTES);
            out.putNumber(
                    Write.HASHER.hashBytesToLong(rows.bytes(), rows.start(row), rows.end(row) - rows.start(row)),
                    Long.BYTES);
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

    private void checkPartitions(AutoPartitions allowed, Instant now) throws ClickHouseException {
        int column = write.schema.declaration.names().indexOf(allowed.column);
        var seen = new HashSet<ByteBuffer>();
        for (int row = 0; row < buckets.length; row++) {
            if (seen.add(partitions.wrap(row))) {
                allowed.check(values.read(rows, row).value(column).text(), now);
            }
        }
    }

    /** Writes the row's event id as a RowBinary String, and then a row that is blank but for the key. */
    public void writeEvent(int row, ByteBuf out) {
        Scalars.writeVarint(events.end(row) - events.start(row), out);
        out.writeBytes(events.bytes(), events.start(row), events.end(row) - events.start(row));
        values.read(rows, row).copyOnly(write.schema::isKey, out);
    }
}
