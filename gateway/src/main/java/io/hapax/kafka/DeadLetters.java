package io.hapax.kafka;

import static java.util.Objects.requireNonNullElse;

import io.hapax.api.GuardOptions;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Request;
import io.hapax.ingest.Insert;
import io.hapax.ingest.Records;
import io.hapax.ingest.RecordsResult;
import io.hapax.kafka.decode.SourceRecord;
import io.hapax.rows.BinaryBuffer;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.upsert.StorageNames;
import java.io.IOException;
import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.commons.lang3.StringUtils;
import org.apache.kafka.common.header.Header;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The table of a source's rejected records. It is guarded like any other, so a replay adds nothing. Thread-safe. */
record DeadLetters(Services services, SourceSpec spec) {
    private static final Logger LOG = LoggerFactory.getLogger(DeadLetters.class);
    private static final String COMMENT = "Kafka records that Hapax could not store";
    private static final int MAX_REASON_CHARS = 2000;

    /** The time tells a record from the one at the same offset of a topic that was deleted and made again. */
    private static final GuardOptions KEY = GuardOptions.keyedBy("topic", "partition", "offset", "produced_at");

    private static final List<String> COLUMNS = List.of(
            "topic",
            "partition",
            "offset",
            "produced_at",
            "key",
            "value",
            "reason",
            "source",
            "headers",
            "is_tombstone");

    /** The last of the columns, which tables from before format 3 lack. */
    private static final List<String> NEWER_COLUMNS =
            List.of("headers Array(Tuple(name String, value Nullable(String)))", "is_tombstone Bool");

    private static final String DEFINITION = """
            CREATE TABLE IF NOT EXISTS %s (topic String, partition UInt32, offset UInt64, produced_at DateTime64(3, 'UTC'),
            key String, value String, reason String, source String, rejected_at DateTime('UTC') DEFAULT now(), %s)
            ENGINE = %s ORDER BY (topic, partition, offset) COMMENT %s""";

    TableName table() {
        return spec.definition().deadLetterTable();
    }

    /** As a condition on the table's rows. */
    String ofThisSource() {
        return "source = " + Sql.literal(spec.name());
    }

    /**
     * Creates the table if it is missing, and throws if a table of that name exists for another purpose.
     *
     * @return false if the table lacks the newer columns, and the service account may not add them
     */
    boolean prepare() throws IOException {
        String found = services.clickHouse()
                .text(Request.of(
                        "SELECT comment = %s, create_table_query LIKE '%%is_tombstone%%' FROM system.tables WHERE %s FORMAT CSV"
                                .formatted(Sql.literal(COMMENT), named(table()))));
        if (found.startsWith("0")) {
            throw SourceException.conflict("Rejected records go to " + table()
                    + ", and a table of that name exists for another purpose; rename it");
        }
        if (found.isEmpty()) {
            create();
        }
        return !found.endsWith("0") || addNewerColumns();
    }

    private static String named(TableName table) {
        return "database = " + Sql.literal(table.database()) + " AND name = " + Sql.literal(table.table());
    }

    /** Beside a replicated table it is replicated too. A replica that is down now gets it when the gateway moves there. */
    private void create() throws IOException {
        String engine = engine();
        String sql =
                DEFINITION.formatted(table().quoted(), String.join(", ", NEWER_COLUMNS), engine, Sql.literal(COMMENT));
        ClickHouse inUse = services.clickHouse();
        inUse.text(Request.of(sql));
        for (URI replica : engine.endsWith(")") ? services.tables().replicas() : List.<URI>of()) {
            try {
                inUse.at(replica).text(Request.of(sql));
            } catch (IOException failure) {
                LOG.warn("Cannot create {} at {}: {}", table(), replica, failure.getMessage());
            }
        }
        services.tables().tablesChanged();
    }

    private String engine() throws IOException {
        TableName target = spec.definition().table();
        TableName stored = services.primaryKeyOf(target).isPresent() ? StorageNames.storageOf(target) : target;
        String found = services.clickHouse()
                .text(Request.of(
                        "SELECT engine LIKE 'Replicated%%', (SELECT engine = 'Replicated' FROM system.databases WHERE name = %s) FROM system.tables WHERE %s FORMAT CSV"
                                .formatted(Sql.literal(target.database()), named(stored))));
        if (!found.startsWith("1")) {
            return "MergeTree";
        }
        if (found.endsWith("1")) {
            // A Replicated database chooses the path, and creates the table on every replica.
            return "ReplicatedMergeTree";
        }
        String path = services.clickHouse()
                .text(Request.of(
                        "SELECT zookeeper_path FROM system.replicas WHERE database = %s AND table = %s FORMAT TSVRaw"
                                .formatted(Sql.literal(stored.database()), Sql.literal(stored.table()))));
        return "ReplicatedMergeTree(" + Sql.literal(path + "_dead_letters") + ", '{replica}')";
    }

    private boolean addNewerColumns() throws IOException {
        try {
            services.clickHouse()
                    .text(Request.of("ALTER TABLE " + table().quoted()
                            + NEWER_COLUMNS.stream()
                                    .map(column -> " ADD COLUMN IF NOT EXISTS " + column)
                                    .collect(Collectors.joining(","))));
            return true;
        } catch (ClickHouseException refusal) {
            if (!refusal.is(ErrorCode.ACCESS_DENIED)) {
                throw refusal;
            }
            return false;
        }
    }

    /** @param removed the records whose row was removed from the table. They lose their value, since someone meant to delete that */
    void add(FetchedBatch batch, Map<Integer, String> reasons, Set<Integer> removed) throws IOException {
        boolean withHeaders = prepare();
        if (services.tables().find(table()).isEmpty()) {
            services.tables().guard(table(), KEY);
        }
        var rows = new Records(0);
        reasons.forEach((index, reason) -> {
            byte[] row = row(batch, index, reason, !removed.contains(index), withHeaders);
            rows.add(row, 0, row.length);
        });
        List<String> columns = COLUMNS.subList(0, COLUMNS.size() - (withHeaders ? 0 : NEWER_COLUMNS.size()));
        for (int done = 0; done < rows.count(); ) {
            Insert insert = services.insertInto(table(), columns, Map.of());
            // The scanner must see the columns that were just added.
            var unused = insert.sink().schemaAfter(insert.arrival());
            RecordsResult result =
                    services.ingest().storeRecords(insert, "RowBinary", rows, done, rows.count(), () -> {});
            if (!result.rejected().isEmpty()) {
                throw new IOException(table() + " no longer takes rejected records; rename it, and a new one is made");
            }
            done = result.end();
        }
    }

    private byte[] row(FetchedBatch batch, int index, String reason, boolean withValue, boolean withHeaders) {
        SourceRecord record = batch.records.get(index);
        var row = new BinaryBuffer();
        row.putString(record.partition().topic());
        row.putNumber(record.partition().partition(), Integer.BYTES);
        row.putNumber(record.offset(), Long.BYTES);
        row.putNumber(record.timestamp(), Long.BYTES);
        byte[] key = requireNonNullElse(record.key(), new byte[0]);
        row.putString(key, 0, key.length);
        int start = batch.values.start(index);
        row.putString(batch.values.bytes(), start, withValue ? batch.values.end(index) : start);
        row.putString(StringUtils.left(reason, MAX_REASON_CHARS));
        row.putString(spec.name());
        if (withHeaders) {
            List<Header> headers = withValue ? record.headers() : List.of();
            row.putVarint(headers.size());
            for (Header header : headers) {
                row.putString(header.key());
                row.putNumber(header.value() == null ? 1 : 0, 1);
                if (header.value() != null) {
                    row.putString(header.value(), 0, header.value().length);
                }
            }
            row.putNumber(record.tombstone() ? 1 : 0, 1);
        }
        return row.toByteArray();
    }

    static long count(ClickHouse clickHouse, TableName table, String source) throws IOException {
        return Long.parseLong(clickHouse.text(Request.of(
                "SELECT count() FROM " + table.quoted() + " WHERE source = " + Sql.literal(source) + " FORMAT TSV")));
    }
}
