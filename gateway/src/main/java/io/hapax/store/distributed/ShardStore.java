package io.hapax.store.distributed;

import io.hapax.api.GuardOptions;
import io.hapax.api.MovedException;
import io.hapax.parts.Definition;
import io.hapax.parts.PartFilter;
import io.hapax.parts.TableSnapshot;
import io.hapax.protocol.Session;
import io.hapax.protocol.WriterEpoch;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.table.Inspection;
import io.hapax.store.table.PartSql;
import io.hapax.store.table.TableStore;
import io.hapax.types.TableSchema;
import io.micrometer.core.instrument.Timer;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * The table on one shard of a Distributed table. Beyond what any table's store does, it lets no owner write under a layout
 * that has been replaced, and tells the other gateways whether the shard holds keys that belong on another. Thread-safe.
 */
public final class ShardStore extends TableStore {
    private final ServerConnection backend;
    private final PlacementScans surveys;
    private final ShardingSpec spread;
    private final int shard;
    private final boolean forever;
    private final AtomicInteger findings = new AtomicInteger();
    private volatile @Nullable WriterEpoch admitted;

    /** @param shard counted from 0 */
    public ShardStore(
            ServerConnection backend,
            PlacementScans surveys,
            int shard,
            GuardOptions options,
            Duration commitTimeout,
            Timer commitTimer) {
        super(backend, surveys.layout().spread().local(), options, commitTimeout, commitTimer);
        this.backend = backend;
        this.surveys = surveys;
        this.spread = surveys.layout().spread();
        this.shard = shard;
        this.forever = options.forever();
    }

    @Override
    protected TableSchema schemaOf(Inspection inspection) {
        TableSchema schema = inspection.schema();
        return new TableSchema(spread.sent(schema.columns()), schema.key(), schema.serverZone());
    }

    /**
     * An owner's first snapshot follows its fence. A new layout is stored before its first owner fences, so an owner under the
     * old one either is shut out by that fence or finds the new layout here.
     */
    @Override
    public TableSnapshot snapshot(Session session) throws IOException {
        TableSnapshot snapshot = super.snapshot(session);
        WriterEpoch owner = session.owner();
        if (!owner.equals(admitted)) {
            ShardTopology own = surveys.layout();
            if (ShardTopology.lastOf(own.table(), surveys.home())
                    .filter(last -> !last.id().equals(own.id()))
                    .isPresent()) {
                throw new MovedException("The shards of " + own.table() + " have changed");
            }
            if (isSurveyed() && !surveys.read().containsKey(shard)) {
                survey(owner, snapshot.definition());
            }
            admitted = owner;
        }
        return snapshot;
    }

    private boolean isSurveyed() {
        return spread.split() && spread.shards().size() > 1;
    }

    /** Rows that came directly are always read, and only they can be strays. A finding precedes their checkpoint. */
    @Override
    public void read(TableSnapshot snapshot, PartFilter parts, KeySink sink) throws IOException {
        super.read(snapshot, parts, sink);
        WriterEpoch owner = admitted;
        if (!isSurveyed() || owner == null) {
            return;
        }
        if (parts.equals(PartFilter.ALL)) {
            survey(owner, snapshot.definition());
        } else if (hasStrays(parts)) {
            recordStrays(owner, snapshot.definition());
        }
    }

    /** A finding of none is dated from before the read, so that it cannot outrank strays that were found meanwhile. */
    private void survey(WriterEpoch owner, Definition table) throws IOException {
        int before = findings.incrementAndGet();
        // No row shows where such a key would belong under a new layout.
        if ((keysOutliveRows(table) && surveys.layout().inherited()) || hasStrays(PartFilter.ALL)) {
            recordStrays(owner, table);
        } else {
            surveys.record(shard, PlacementScans.version(owner, before), false);
        }
    }

    /** Whether a key may have to be refused, or dropped as a duplicate, after its row has gone. */
    private boolean keysOutliveRows(Definition table) {
        return forever || table.expires() || !table.views().isEmpty();
    }

    private void recordStrays(WriterEpoch owner, Definition table) throws IOException {
        surveys.record(
                shard,
                keysOutliveRows(table)
                        ? PlacementScans.FOR_GOOD
                        : PlacementScans.version(owner, findings.incrementAndGet()),
                true);
    }

    private boolean hasStrays(PartFilter parts) throws IOException {
        String sql = "SELECT 1 FROM %s WHERE %s AND %s NOT BETWEEN %d AND %d LIMIT 1"
                .formatted(
                        spread.local().quoted(),
                        PartSql.selecting(parts),
                        spread.slot(),
                        spread.firstSlotOf(shard),
                        spread.firstSlotOf(shard + 1) - 1);
        return !backend.http()
                .text(backend.read(sql).timeout(Duration.ofHours(1)))
                .isEmpty();
    }
}
