package io.hapax.upsert.merge;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.rows.Batch;
import io.hapax.rows.InsertFormat;
import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import io.netty.buffer.ByteBuf;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Consecutive rows of one {@link Write}, each with its key, bucket, partition and event id. Finding those is the work of
 * the sender's thread. Afterwards only the answers change, which the commit that takes a row fills in.
 */
public final class Changes implements Batch {
    private static final int MAX_KEY_BYTES = 64 << 10;
    private static final int FROM_COLUMN = 'c';
    private static final int FROM_TOKEN = 't';

    /** Changes of any kind can share a commit. */
    private static final InsertFormat SHAPE =
            new InsertFormat(List.of(), "RowBinary", ByteBuffer.allocate(0), Map.of());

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

    private final Keys keys;
    private final Keys partitions;

    /** @throws ClickHouseException if a row is one that the table refuses whatever it holds */
    public Changes(Write write, Keys rows, Token token, Instant now) throws ClickHouseException {
        UpsertSchema rules = write.rules;
        this.write = write;
        this.rows = rows;
        buckets = new int[rows.count()];
        found = new byte[write.operation == Write.Operation.LOOKUP ? rows.count() : 0][];
        var keysFound = new KeysBuilder();
        var partitionsFound = new KeysBuilder();
        var eventsFound = new KeysBuilder();
        Row values = write.newRow();
        for (int row = 0; row < buckets.length; row++) {
            values.read(rows, row).put(rules.key, keysFound);
            values.put(rules.partition, partitionsFound);
            buckets[row] = bucket(values.hash(rules.bucketKey), rules.buckets);
            if (write.operation == Write.Operation.UPSERT) {
                putEvent(values, row, token, eventsFound);
            }
        }
        keys = checked(keysFound.build(), "a key");
        events = checked(eventsFound.build(), "an event id or token");
        partitions = partitionsFound.build();
        if (write.mayInsert() && rules.periods.isPresent()) {
            checkPartitions(rules.periods.get(), now);
        }
    }

    /** The bucket of each whole key. */
    public static int[] bucketsOf(UpsertSchema rules, Keys keys) {
        var buckets = new int[keys.count()];
        if (rules.buckets > 1) {
            var values = new Row(rules.layout, rules.key);
            Arrays.setAll(buckets, row -> bucket(values.read(keys, row).hash(rules.bucketKey), rules.buckets));
        }
        return buckets;
    }

    /** Spreads event ids over as many places as there are buckets. */
    public static int placeOfEvent(UpsertSchema rules, Keys events, int row) {
        int start = events.start(row);
        return bucket(Write.HASHER.hashBytesToLong(events.bytes(), start, events.end(row) - start), rules.buckets);
    }

    private static int bucket(long hash, int buckets) {
        return (int) (((hash & 0xFFFF_FFFFL) * buckets) >>> 32);
    }

    /** A token's events include a hash of the values, so that other rows under a reused token are not lost. */
    private void putEvent(Row values, int row, Token token, KeysBuilder out) throws ClickHouseException {
        int column = write.rules.eventColumn;
        if (column != UpsertSchema.NO_COLUMN) {
            if (values.isBlank(column)) {
                throw ErrorCode.BAD_ARGUMENTS.because(
                        "a row has no event id in column '" + write.rules.layout.name(column) + "'");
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

    private void checkPartitions(AutoPartitions periods, Instant now) throws ClickHouseException {
        int column = write.rules.declaration.names().indexOf(periods.column());
        var seen = new HashSet<ByteBuffer>();
        Row values = write.newRow();
        for (int row = 0; row < buckets.length; row++) {
            if (seen.add(partition(row))) {
                periods.check(values.read(rows, row).value(column).text(), now);
            }
        }
    }

    /** The values of the row's partition columns. */
    public ByteBuffer partition(int row) {
        return ByteBuffer.wrap(partitions.bytes(), partitions.start(row), partitions.end(row) - partitions.start(row));
    }

    /** Writes the row's event id as a RowBinary String. */
    public void writeEvent(int row, ByteBuf out) {
        Scalars.writeVarint(events.end(row) - events.start(row), out);
        out.writeBytes(events.bytes(), events.start(row), events.end(row) - events.start(row));
    }

    @Override
    public InsertFormat format() {
        return SHAPE;
    }

    @Override
    public Keys keys() {
        return keys;
    }

    @Override
    public int sizeBytes() {
        return rows.start(rows.count());
    }

    @Override
    public void write(BitSet chosen, OutputStream out) throws IOException {
        for (int row = chosen.nextSetBit(0); row >= 0; row = chosen.nextSetBit(row + 1)) {
            out.write(rows.bytes(), rows.start(row), rows.end(row) - rows.start(row));
        }
    }
}
