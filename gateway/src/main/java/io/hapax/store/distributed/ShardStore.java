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
 * The local table on one shard. It rejects writers whose topology has been replaced, and scans the shard for misplaced keys,
 * which belong on another shard. Thread-safe.
 */
public final class ShardStore extends TableStore {
    private final ServerConnection server;
    private final PlacementScans scans;
    private final ShardingSpec sharding;
    private final int shard;
    private final boolean forever;
    private final AtomicInteger resultCount = new AtomicInteger();
    private volatile @Nullable WriterEpoch checkedEpoch;

    /** @param shard counted from 0 */
    public ShardStore(
            ServerConnection server,
            PlacementScans scans,
            int shard,
            GuardOptions options,
            Duration commitTimeout,
            Timer commitTimer) {
        super(server, scans.topology().sharding().local(), options, commitTimeout, commitTimer);
        this.server = server;
        this.scans = scans;
        this.sharding = scans.topology().sharding();
        this.shard = shard;
        this.forever = options.forever();
    }

    @Override
    protected TableSchema schemaOf(Inspection inspection) {
        TableSchema schema = inspection.schema();
        return new TableSchema(sharding.sentColumns(schema.columns()), schema.key(), schema.serverZone());
    }

    /**
     * Checks the topology at each writer's first snapshot, which follows its fence. A new topology is stored before its first writer
     * fences. So a writer with the old one is either fenced by that writer, or finds the new topology here.
     */
    @Override
    public TableSnapshot snapshot(Session session) throws IOException {
        TableSnapshot snapshot = super.snapshot(session);
        WriterEpoch epoch = session.epoch();
        if (!epoch.equals(checkedEpoch)) {
            ShardTopology own = scans.topology();
            if (ShardTopology.lastOf(own.table(), scans.home())
                    .filter(last -> !last.id().equals(own.id()))
                    .isPresent()) {
                throw new MovedException("The shards of " + own.table() + " have changed");
            }
            if (needsScan() && !scans.read().containsKey(shard)) {
                scan(epoch, snapshot.definition());
            }
            checkedEpoch = epoch;
        }
        return snapshot;
    }

    private boolean needsScan() {
        return sharding.byKey() && sharding.shards().size() > 1;
    }

    /** Only directly inserted rows can be misplaced, and all of those pass through here before their checkpoint. */
    @Override
    public void read(TableSnapshot snapshot, PartFilter parts, KeySink sink) throws IOException {
        super.read(snapshot, parts, sink);
        WriterEpoch epoch = checkedEpoch;
        if (!needsScan() || epoch == null) {
            return;
        }
        if (parts.equals(PartFilter.ALL)) {
            scan(epoch, snapshot.definition());
        } else if (hasMisplacedKeys(parts)) {
            recordMisplacedKeys(epoch, snapshot.definition());
        }
    }

    /** A clean result gets a version from before the scan, so it cannot replace a finding that was made meanwhile. */
    private void scan(WriterEpoch epoch, Definition table) throws IOException {
        int before = resultCount.incrementAndGet();
        // Keys without a row cannot be scanned, so after a change of topology they count as misplaced.
        if ((keysOutliveRows(table) && scans.topology().inherited()) || hasMisplacedKeys(PartFilter.ALL)) {
            recordMisplacedKeys(epoch, table);
        } else {
            scans.record(shard, PlacementScans.version(epoch, before), false);
        }
    }

    /** Whether a key may have to be refused, or dropped as a duplicate, after its row has gone. */
    private boolean keysOutliveRows(Definition table) {
        return forever || table.expires() || !table.views().isEmpty();
    }

    private void recordMisplacedKeys(WriterEpoch epoch, Definition table) throws IOException {
        scans.record(
                shard,
                keysOutliveRows(table)
                        ? PlacementScans.PERMANENT
                        : PlacementScans.version(epoch, resultCount.incrementAndGet()),
                true);
    }

    private boolean hasMisplacedKeys(PartFilter parts) throws IOException {
        String sql = "SELECT 1 FROM %s WHERE %s AND %s NOT BETWEEN %d AND %d LIMIT 1"
                .formatted(
                        sharding.local().quoted(),
                        PartSql.selecting(parts),
                        sharding.remainderSql(),
                        sharding.firstRemainderOf(shard),
                        sharding.firstRemainderOf(shard + 1) - 1);
        return !server.http()
                .text(server.read(sql).timeout(Duration.ofHours(1)))
                .isEmpty();
    }
}
