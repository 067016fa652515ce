package io.hapax.ingest;

import io.hapax.api.InsertResult;
import io.hapax.api.RefusedException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.rows.Batch;
import io.hapax.rows.InsertFormat;
import io.hapax.rows.Keys;
import io.hapax.scan.FallbackReason;
import io.hapax.scan.RowScanner;
import io.hapax.scan.Scanners;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.io.OutputStream;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;

/**
 * The steps that the rows of one insert take, whether they come from HTTP or from Kafka: a scanner finds their keys, or
 * else ClickHouse {@link Conversion converts} them, and then they are checked and submitted to the table.
 */
record InsertDriver(Ingest ingest, Insert insert) {
    /** A batch whose format also has the settings that make the service account read it as its sender meant. */
    private record WithSettings(Batch rows, InsertFormat format) implements Batch {
        @Override
        public Keys keys() {
            return rows.keys();
        }

        @Override
        public int sizeBytes() {
            return rows.sizeBytes();
        }

        @Override
        public void write(BitSet chosen, OutputStream out) throws IOException {
            rows.write(chosen, out);
        }
    }

    /** Opens a scanner for each body. */
    Supplier<RowScanner> scanners(String format, TableSchema schema) {
        return Scanners.opener(
                format, schema, insert.columns(), insert.settings().changed());
    }

    void countConversion(FallbackReason reason) {
        String table = insert.sink().table().toString();
        ingest.meters
                .counter("hapax.conversions", "table", table, "reason", reason.label())
                .increment();
    }

    /** The driver for rows that ClickHouse has converted. */
    InsertDriver forConvertedRows() {
        return new InsertDriver(ingest, insert.withBinaryRows(List.of()));
    }

    InsertFormat withSettings(InsertFormat format) {
        Map<String, String> overrides = insert.settings().overrides();
        return overrides.isEmpty() ? format : format.under(overrides);
    }

    /**
     * Throws if one of the keys {@code [from, to)} is too large. A primary-key table checks its own keys, and an
     * observed one takes any.
     */
    void checkKeySizes(Keys keys, int from, int to) throws ClickHouseException {
        if (insert.isUpsert() || insert.settings().observed()) {
            return;
        }
        for (int row = from; row < to; row++) {
            int size = keys.end(row) - keys.start(row);
            if (size > Ingest.MAX_KEY_BYTES) {
                throw ErrorCode.LIMIT_EXCEEDED.because("a key of " + size + " bytes is larger than the limit of "
                        + (Ingest.MAX_KEY_BYTES >> 10) + " KiB");
            }
        }
    }

    InsertResult submit(Batch batch, TableSchema scannedUnder) throws IOException {
        return ingest.pauses().submit(insert, new WithSettings(batch, withSettings(batch.format())), scannedUnder);
    }

    /** @param small whether the rows are few enough for ClickHouse's memory */
    StagingTable newStagingTable(TableSchema schema, boolean small) throws IOException {
        return StagingTable.like(ingest.clickHouse, insert, schema, small);
    }

    /**
     * The error of a refused commit, with the row numbers of the sender. The commit left out duplicates and may have held
     * other senders' rows, so the whole batch is parsed again to find the number.
     */
    IOException renumbered(RefusedException refusal, Batch batch, TableSchema schema, long rowsBefore) {
        if (!RowNumbers.occurIn(refusal.getMessage())) {
            return refusal;
        }
        try (var staging = newStagingTable(schema, true)) {
            staging.insert(withSettings(batch.format()), Map.of(), batch::writeAll);
        } catch (ClickHouseException error) {
            if (RowNumbers.occurIn(error.getMessage())) {
                return RowNumbers.after(rowsBefore, error);
            }
        } catch (IOException unavailable) {
            refusal.addSuppressed(unavailable);
        }
        return new RefusedException(refusal.code(), refusal.status(), RowNumbers.unknown(refusal.getMessage()));
    }
}
