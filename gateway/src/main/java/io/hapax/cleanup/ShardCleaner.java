package io.hapax.cleanup;

import io.hapax.api.GuardFutures;
import io.hapax.api.StoppedException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.rows.Keys;
import io.hapax.sql.Sql;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.TableInfo;
import io.hapax.store.table.Eligibility;
import io.hapax.store.table.Inspection;
import io.hapax.store.table.MutationEffects;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;

/** Moves batches of duplicate rows from one shard's table to its {@link SideTable}. For one thread. */
final class ShardCleaner {
    /** Bounds the rows that ClickHouse holds while it copies a batch. */
    private static final long MAX_BATCH_BYTES = 128 << 20;

    private static final long MAX_BATCH_ROWS = 100_000;

    final TableReplica replica;
    final TableInfo info;
    final long batchRows;
    private final SideTable side;
    private final Optional<Long> unconfirmed;
    private final Listener listener;
    private boolean rewritesParts;

    /** Hears of each deletion before and after it, so that a crash cannot hide one. */
    interface Listener {
        void beforeDeletion() throws IOException;

        /** The task reads the rows' keys. After an interruption it gives none, since the kept rows may have gone too. */
        void removed(long rows, GuardFutures.Task<Keys> keys) throws IOException;
    }

    ShardCleaner(TableReplica replica, List<String> key, Listener listener) throws IOException {
        this.replica = replica;
        this.listener = listener;
        info = Inspection.of(replica.server().catalog(), replica.table(), key).table();
        Eligibility.checkForNewGuard(info);
        requireLocalMutations();
        side = new SideTable(replica, info, key);
        unconfirmed = side.unconfirmedBatch();
        String rowBytes =
                "SELECT intDiv(sum(data_uncompressed_bytes), sum(rows) + 1) + 1 FROM system.parts WHERE active AND ";
        long bytes = Long.parseLong(replica.select(rowBytes + ServerConnection.about(replica.table()))
                .get(0));
        batchRows = Math.max(1, Math.min(MAX_BATCH_ROWS, MAX_BATCH_BYTES / bytes));
    }

    /** A Replicated database may run a mutation on servers whose parts have the same names and other rows. */
    private void requireLocalMutations() throws IOException {
        String database = Sql.literal(replica.table().database());
        if (!replica.select("SELECT engine FROM system.databases WHERE name = " + database)
                .contains("Replicated")) {
            return;
        }
        String hosts = "SELECT DISTINCT %s FROM system.clusters WHERE cluster = %s"
                .formatted(info.isReplicated() ? "shard_num" : "shard_num, replica_num", database);
        if (replica.select(hosts).size() != 1) {
            throw new StoppedException(
                    ("Table %s cannot be deduplicated: its Replicated database would send the deletions to"
                                    + " servers that hold other rows")
                            .formatted(replica.table()));
        }
    }

    /** Ends the batch of an interrupted run, if there is one. */
    void resume() throws IOException {
        if (unconfirmed.isPresent()) {
            awaitMutations();
            side.prepare();
            finish(unconfirmed.get(), Keys::of);
        }
    }

    /** An empty mutation waits for the earlier ones. It also renames all parts, so that a late deletion finds none of its own. */
    void awaitMutations() throws IOException {
        replica.alter("DELETE WHERE " + MutationEffects.KEEPS_KEYS + " AND _part = ''");
    }

    void remove(ShardPlan.Batch batch) throws IOException {
        side.prepare();
        long id = ThreadLocalRandom.current().nextLong(Long.MAX_VALUE);
        // If a part was merged during the copy, nothing is deleted, and the next search finds the rows again.
        if (side.save(id, batch.condition()) == batch.rows()) {
            listener.beforeDeletion();
            delete(MutationEffects.KEEPS_KEYS + " AND " + batch.condition());
        }
        finish(id, () -> side.keysOf(id));
    }

    /** A lightweight DELETE writes only a mask. ClickHouse refuses it on tables with projections. */
    private void delete(String condition) throws IOException {
        try {
            replica.mutate((rewritesParts ? "ALTER TABLE %s DELETE WHERE %s" : "DELETE FROM %s WHERE %s")
                    .formatted(replica.table().quoted(), condition));
        } catch (ClickHouseException error) {
            if (rewritesParts || !error.is(ErrorCode.SUPPORT_IS_DISABLED)) {
                throw error;
            }
            rewritesParts = true;
            delete(condition);
        }
    }

    private void finish(long batch, GuardFutures.Task<Keys> keys) throws IOException {
        long removed = side.reconcile(batch);
        if (removed > 0) {
            listener.removed(removed, keys);
        }
        side.confirm();
    }
}
