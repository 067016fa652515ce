package io.hapax.ingest;

import io.hapax.api.InsertResult;
import io.hapax.api.RefusedException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.rows.Batch;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.util.BitSet;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.commons.io.function.IORunnable;

/**
 * Stores records in few commits, each record whole or not at all. When a commit is refused for its rows, the records at
 * fault are found and rejected, and the others are stored. For one thread and one call.
 */
final class RecordInserter {
    private final InsertDriver driver;
    private final TableSchema schema;
    private final RecordParser parser;
    private final IORunnable beforeCommit;
    private final Map<Integer, String> rejected;
    private final Set<Integer> removed = new HashSet<>();
    private InsertResult result = InsertResult.NONE;

    RecordInserter(InsertDriver driver, String format, Records records, IORunnable beforeCommit) throws IOException {
        this.driver = driver;
        this.schema = driver.insert().schemaFor(format);
        this.parser = new RecordParser(driver, format, schema, records);
        this.beforeCommit = beforeCommit;
        this.rejected = parser.rejected;
    }

    RecordsResult store(int from, int to) throws IOException {
        parser.parse(from, to);
        if (driver.insert().isUpsert()) {
            // The table reads only the keys, which are the parsed rows, so formats do not matter.
            commit(accepted(parser.parsed), false);
        } else {
            for (List<RecordRows> group : RecordRows.byFormat(accepted(parser.parsed))) {
                commit(group, true);
            }
        }
        return new RecordsResult(parser.end, accepted(parser.parsed).size(), result, rejected, removed);
    }

    /**
     * A failed commit holds up the table, so after a refusal the unparsable records are looked for in a staging table. Only
     * other faults, such as a broken constraint, are found by halving the commit.
     */
    private void commit(List<RecordRows> group, boolean mayBeUnparsable) throws IOException {
        if (group.isEmpty()) {
            return;
        }
        Batch batch = JoinedBatch.of(group);
        InsertDriver own = driverOf(group);
        beforeCommit.run();
        try {
            InsertResult answer = own.submit(batch, schema);
            rejectRemoved(group, answer.removedRows());
            result = result.plus(answer);
        } catch (RefusedException refusal) {
            if (mayBeUnparsable && refusal.isBadValue() && rejectUnparsable(group)) {
                commit(accepted(group), false);
            } else if (!refusal.isCausedByRows()) {
                throw refusal;
            } else if (group.size() == 1) {
                IOException reason = group.get(0).count() == 1 ? refusal : own.renumbered(refusal, batch, schema, 0);
                rejected.put(group.get(0).index(), reason.getMessage());
            } else {
                commit(group.subList(0, group.size() / 2), false);
                commit(group.subList(group.size() / 2, group.size()), false);
            }
        }
    }

    private InsertDriver driverOf(List<RecordRows> group) {
        return group.get(0).converted() ? driver.forConvertedRows() : driver;
    }

    /** Returns whether there were any. */
    private boolean rejectUnparsable(List<RecordRows> group) throws IOException {
        int before = rejected.size();
        try (var staging = driver.newStagingTable(schema, true)) {
            rejectUnparsable(group, staging);
        }
        return rejected.size() > before;
    }

    private void rejectUnparsable(List<RecordRows> group, StagingTable staging) throws IOException {
        Batch batch = JoinedBatch.of(group);
        try {
            staging.insert(driverOf(group).withSettings(batch.format()), RecordParser.STRICT, batch::writeAll);
        } catch (ClickHouseException error) {
            if (!error.isBadInput()) {
                throw error;
            } else if (group.size() == 1) {
                rejected.put(group.get(0).index(), error.getMessage());
            } else {
                for (List<RecordRows> piece : RowNumbers.splitAt(error.getMessage(), group)) {
                    rejectUnparsable(piece, staging);
                }
            }
        }
    }

    private void rejectRemoved(List<RecordRows> group, BitSet rows) {
        int from = 0;
        for (RecordRows record : rows.isEmpty() ? List.<RecordRows>of() : group) {
            int count = rows.get(from, from + record.count()).cardinality();
            if (count > 0) {
                removed.add(record.index());
                rejected.put(
                        record.index(),
                        count + " of the record's rows were not stored. "
                                + Ingest.removedKeys(driver.insert().sink().table())
                                + ", or rewind the source with \"reload\": true to store them again");
            }
            from += record.count();
        }
    }

    private List<RecordRows> accepted(List<RecordRows> some) {
        return rejected.isEmpty()
                ? some
                : some.stream()
                        .filter(rows -> !rejected.containsKey(rows.index()))
                        .toList();
    }
}
