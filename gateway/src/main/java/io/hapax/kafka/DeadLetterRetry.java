package io.hapax.kafka;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.annotation.JsonInclude;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.kafka.decode.SourceRecord;
import io.hapax.sql.Sql;
import io.hapax.streams.Spool;
import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.internals.RecordHeader;
import org.jspecify.annotations.Nullable;

/**
 * Writes a source's dead letters again under its present definition, and deletes those that are no longer rejected. A
 * failure in between leaves dead letters that the next retry finds to be duplicates. For one thread and one call.
 */
public final class DeadLetterRetry {
    /** Each is named in the statement that deletes it. */
    private static final int BATCH_RECORDS = 5000;

    private final DeadLetters deadLetters;
    private final RecordWriter writer;
    private long stored;
    private @Nullable String reason;

    /**
     * The outcome of a retry.
     *
     * @param rejected how many dead letters remain
     * @param reason why the first of those that were tried is still rejected
     */
    @JsonInclude(JsonInclude.Include.NON_NULL)
    public record Result(
            long stored, long rejected, @Nullable String reason) {}

    DeadLetterRetry(DeadLetters deadLetters, RecordWriter writer) {
        this.deadLetters = deadLetters;
        this.writer = writer;
    }

    Result run() throws IOException {
        String newer = deadLetters.prepare() ? "headers, is_tombstone" : "emptyArrayUInt8(), false AS is_tombstone";
        // A dead letter that was kept without its value cannot be retried.
        Request select = Request.of(("SELECT topic, partition, offset, produced_at, key, %s, value FROM %s WHERE %s"
                        + " AND (value != '' OR is_tombstone) ORDER BY topic, partition, offset FORMAT RowBinary")
                .formatted(newer, deadLetters.table().quoted(), deadLetters.ofThisSource()));
        // The reply is spooled, or ClickHouse would time out while the records are written.
        try (var spool = new Spool()) {
            try (Reply reply = deadLetters.services().clickHouse().send(select)) {
                reply.body().transferTo(spool);
            }
            var in = new DataInputStream(new BufferedInputStream(spool.replay()));
            var batch = new FetchedBatch();
            for (boolean more = hasMore(in); more; ) {
                read(in, batch);
                more = hasMore(in);
                if (!more || batch.count() == BATCH_RECORDS || batch.sizeBytes() >= PartitionBatcher.FULL_BYTES) {
                    write(batch);
                    batch.clear();
                }
            }
        }
        long left = DeadLetters.count(
                deadLetters.services().clickHouse(),
                deadLetters.table(),
                deadLetters.spec().name());
        return new Result(stored, left, reason);
    }

    private static boolean hasMore(InputStream in) throws IOException {
        in.mark(1);
        boolean more = in.read() >= 0;
        in.reset();
        return more;
    }

    private static void read(DataInputStream in, FetchedBatch batch) throws IOException {
        var partition = new TopicPartition(new String(string(in), UTF_8), Integer.reverseBytes(in.readInt()));
        long offset = Long.reverseBytes(in.readLong());
        long timestamp = Long.reverseBytes(in.readLong());
        byte[] key = string(in);
        var headers = new ArrayList<Header>();
        for (int left = length(in); left > 0; left--) {
            headers.add(new RecordHeader(new String(string(in), UTF_8), in.readBoolean() ? null : string(in)));
        }
        var record = new SourceRecord(
                partition, offset, timestamp, key.length == 0 ? null : key, headers, in.readBoolean(), null);
        byte[] value = string(in);
        batch.add(record, value, 0, value.length);
    }

    private static byte[] string(DataInputStream in) throws IOException {
        var bytes = new byte[length(in)];
        in.readFully(bytes);
        return bytes;
    }

    private static int length(DataInputStream in) throws IOException {
        int length = 0;
        for (int shift = 0, next = 0x80; next >= 0x80; shift += 7) {
            next = in.readUnsignedByte();
            length |= (next & 0x7F) << shift;
        }
        return length;
    }

    private void write(FetchedBatch batch) throws IOException {
        var done = new ArrayList<String>();
        for (int from = 0; from < batch.count(); ) {
            RecordWriter.Written written = writer.write(batch, from, false, () -> {});
            for (; from < written.end(); from++) {
                SourceRecord record = batch.records.get(from);
                String rejection = written.rejected().get(from);
                if (rejection == null) {
                    done.add("(%s,%d,%d,%d)"
                            .formatted(
                                    Sql.literal(record.partition().topic()),
                                    record.partition().partition(),
                                    record.offset(),
                                    record.timestamp()));
                } else if (reason == null) {
                    reason = rejection;
                }
            }
        }
        if (!done.isEmpty()) {
            String sql =
                    "ALTER TABLE %s DELETE WHERE %s AND (topic, partition, offset, toUnixTimestamp64Milli(produced_at)) IN (%s)"
                            .formatted(
                                    deadLetters.table().quoted(), deadLetters.ofThisSource(), String.join(",", done));
            deadLetters
                    .services()
                    .clickHouse()
                    .text(Request.of(sql)
                            .with("mutations_sync", "1")
                            .with("max_query_size", String.valueOf(2 * sql.length() + 1000)));
            stored += done.size();
        }
    }
}
