package io.hapax.simulation;

import io.hapax.protocol.Commit;
import java.util.List;
import java.util.function.LongUnaryOperator;

/** Hears from the model of ClickHouse what becomes of the gateways' commits. */
interface InsertListener {
    List<Row> rowsOf(Commit.Payload payload);

    /** A gateway sends the commit, perhaps not for the first time. */
    SentCommit sending(Commit commit, LongUnaryOperator readUpTo);

    /** The table has taken the rows, which are those of one partition. */
    void landed(ModelTable table, SentCommit commit, List<Row> rows);

    /** Some replica shows the rows, whether or not they are there to stay. */
    void shown(ModelTable table, SentCommit commit, List<Row> rows);

    void lostByServer(List<StoredRow> rows);

    /** ClickHouse has lost rows of the {@code hapax} database. */
    void archiveDamaged(boolean noCheckpointLeft);
}
