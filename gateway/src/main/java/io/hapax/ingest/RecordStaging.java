package io.hapax.ingest;

import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Request;
import io.hapax.rows.Batch;
import io.hapax.rows.InsertFormat;
import io.hapax.sql.TableName;
import io.hapax.types.TableSchema;
import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Has ClickHouse parse records in one {@link Staging} table, where an error can be nothing but the record's: there are
 * no views and no parts, and the table's commits do not wait. For one thread.
 */
final class RecordStaging implements Closeable {
    /** A compressed format can hold far more than its size. */
    static final int MAX_CONVERTED_BYTES = 32 << 20;

    /** A length in damaged bytes must be an error of its own, and not exhaust ClickHouse's memory. */
    private static final Map<String, String> STRICT = Map.of(
            "input_format_parallel_parsing", "0",
            "format_binary_max_string_size", String.valueOf(MAX_CONVERTED_BYTES),
            "format_binary_max_array_size", String.valueOf(MAX_CONVERTED_BYTES));

    private static final Map<String, String> LENIENT = Map.of(
            "input_format_parallel_parsing", "0",
            "input_format_allow_errors_num", String.valueOf(Integer.MAX_VALUE),
            "input_format_allow_errors_ratio", "1");

    private final Staging staging;
    private final TableSchema schema;
    private final List<Staged> staged = new ArrayList<>();
    private boolean cut;

    private record Staged(int index, long rows, InsertFormat format, Request.Body body) {}

    RecordStaging(ClickHouse clickHouse, TableName like, TableSchema schema) throws IOException {
        this.schema = schema;
        this.staging = new Staging(clickHouse, like);
        staging.create(true);
    }

    /** Parses one record in a statement of its own, and returns why it is rejected, if it is. */
    Optional<String> add(int index, InsertFormat shape, byte[] record) throws IOException {
        try {
            Request.Body body = out -> out.write(record);
            long rows = staging.add(shape, STRICT, body);
            if (rows == 0) {
                return Optional.of("ClickHouse finds no row in the record");
            }
            staged.add(new Staged(index, rows, shape, body));
            return Optional.empty();
        } catch (ClickHouseException error) {
            if (!error.isBadInput()) {
                throw error;
            }
            return Optional.of(error.getMessage());
        }
    }

    /** Why records that were added must be rejected all the same, by index. To be called before {@link #read}. */
    Map<Integer, String> lackingKeys(MissingKeys missing) throws IOException {
        var reasons = new HashMap<Integer, String>();
        if (staged.isEmpty()) {
            return reasons;
        }
        missing.find(staging, (other, further) -> {
            var all = new HashMap<>(STRICT);
            all.putAll(further);
            for (Staged record : staged) {
                other.fill(record.format, all, record.body);
            }
        });
        long from = 0;
        for (Staged record : staged) {
            missing.among(from, from + record.rows).ifPresent(error -> reasons.put(record.index, error.getMessage()));
            from += record.rows;
        }
        return reasons;
    }

    /** The rows of the records that were added, in order, for as many records as fit in the limit. */
    List<RecordRows> read() throws IOException {
        var parcels = new ArrayList<RecordRows>();
        Batch rows = staged.isEmpty() ? null : readRows().orElse(null);
        int from = 0;
        for (Staged record : staged) {
            if (rows == null || from + record.rows > rows.keys().count()) {
                if (!cut) {
                    throw new IOException("ClickHouse returned fewer converted rows than it had parsed");
                }
                break;
            }
            parcels.add(new RecordRows(record.index, rows, from, from + (int) record.rows));
            from += (int) record.rows;
        }
        return parcels;
    }

    /**
     * The records that seem to hold a row that cannot be parsed, found in one statement that skips such rows. It is only
     * a hint: a bad row can take its neighbour with it, and some formats and errors allow no skipping.
     */
    List<RecordRows> suspects(JoinedBatch batch, List<RecordRows> parcels) throws IOException {
        try {
            staging.add(batch.format(), LENIENT, batch::writeAll);
        } catch (ClickHouseException error) {
            return List.of();
        }
        var missing = new HashMap<ByteBuffer, Integer>();
        parcels.forEach(parcel -> parcel.keys().forEach(key -> missing.merge(key, 1, Integer::sum)));
        readRows()
                .ifPresent(rows -> new RecordRows(0, rows, 0, rows.keys().count())
                        .keys()
                        .forEach(key -> missing.merge(key, -1, Integer::sum)));
        return parcels.stream()
                .filter(parcel -> parcel.keys().stream().anyMatch(key -> missing.getOrDefault(key, 0) > 0))
                .toList();
    }

    private Optional<Batch> readRows() throws IOException {
        byte[] bytes = staging.read(schema).readNBytes(MAX_CONVERTED_BYTES);
        cut = bytes.length == MAX_CONVERTED_BYTES;
        return Optional.ofNullable(
                new ConvertedRows(schema).scan(bytes, 0, bytes.length, !cut).batch());
    }

    @Override
    public void close() {
        staging.close();
    }
}
