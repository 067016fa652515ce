package io.hapax.kafka;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import io.hapax.api.GuardOptions;
import io.hapax.clickhouse.Request;
import io.hapax.ingest.Insert;
import io.hapax.ingest.RecordsResult;
import io.hapax.rows.KeysBuilder;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** The table of a source's rejected records. It is guarded like any other, so a replay adds nothing. Thread-safe. */
record DeadLetters(Services services, String source, TableName table) {
    private static final String COMMENT = "Kafka records that Hapax could not store";
    private static final int MAX_REASON_CHARS = 2000;

    /** The time tells a record from the one at the same offset of a topic that was deleted and made again. */
    private static final GuardOptions KEY = GuardOptions.keyedBy("topic", "partition", "offset", "produced_at");

    private static final List<String> COLUMNS =
            List.of("topic", "partition", "offset", "produced_at", "key", "value", "reason", "source");

    private static final String DEFINITION = """
            CREATE TABLE IF NOT EXISTS %s (topic String, partition UInt32, offset UInt64, produced_at DateTime64(3, 'UTC'),
            key String, value String, reason String, source String, rejected_at DateTime('UTC') DEFAULT now())
            ENGINE = MergeTree ORDER BY (topic, partition, offset) COMMENT %s""";

    /** Creates the table if it is missing. Throws if a table of that name exists for another purpose. */
    void prepare() throws IOException {
        String sql = "SELECT comment = %s FROM system.tables WHERE database = %s AND name = %s FORMAT TSV"
                .formatted(Sql.literal(COMMENT), Sql.literal(table.database()), Sql.literal(table.table()));
        String ours = services.clickHouse().text(Request.of(sql));
        if (ours.isEmpty()) {
            services.clickHouse().text(Request.of(DEFINITION.formatted(table.quoted(), Sql.literal(COMMENT))));
            services.tables().tablesChanged();
        } else if (!ours.equals("1")) {
            throw SourceException.conflict("Rejected records go to " + table
                    + ", and a table of that name exists for another purpose; rename it");
        }
    }

    /** A record whose row was removed from the table is kept without its value, since someone meant to delete that. */
    void add(List<ConsumerRecord<byte[], byte[]>> records, RecordsResult written) throws IOException {
        prepare();
        if (services.tables().find(table).isEmpty()) {
            services.tables().guard(table, KEY);
        }
        List<byte[]> rows = written.rejected().entrySet().stream()
                .map(reason -> row(
                        records.get(reason.getKey()),
                        reason.getValue(),
                        !written.removed().contains(reason.getKey())))
                .toList();
        Insert insert = services.insertInto(table, COLUMNS, Map.of());
        RecordsResult result = services.ingest().storeRecords(insert, "RowBinary", rows);
        if (result.taken() < rows.size() || !result.rejected().isEmpty()) {
            throw new IOException(table + " no longer takes rejected records; rename it, and a new one is made");
        }
    }

    /** A key is RowBinary, so its builder serves for a whole row. */
    private byte[] row(ConsumerRecord<byte[], byte[]> record, String reason, boolean withValue) {
        var row = new KeysBuilder();
        putString(row, record.topic().getBytes(UTF_8));
        row.putNumber(record.partition(), Integer.BYTES);
        row.putNumber(record.offset(), Long.BYTES);
        row.putNumber(record.timestamp(), Long.BYTES);
        putString(row, requireNonNullElse(record.key(), new byte[0]));
        putString(row, withValue ? record.value() : new byte[0]);
        putString(
                row,
                reason.substring(0, Math.min(reason.length(), MAX_REASON_CHARS)).getBytes(UTF_8));
        putString(row, source.getBytes(UTF_8));
        row.endKey();
        return row.build().get(0);
    }

    private static void putString(KeysBuilder row, byte[] bytes) {
        row.putString(bytes, 0, bytes.length);
    }
}
