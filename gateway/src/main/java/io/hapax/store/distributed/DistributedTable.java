package io.hapax.store.distributed;

import io.hapax.api.GuardException;
import io.hapax.api.MovedException;
import io.hapax.api.StoppedException;
import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.TtlCache;
import io.hapax.concurrent.Scheduler;
import io.hapax.rows.Keys;
import io.hapax.sharding.Sharding;
import io.hapax.sql.Sql;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.TableInfo;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.time.Duration;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import org.apache.commons.io.function.IORunnable;
import org.apache.commons.io.function.IOSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A Distributed table on the {@code --clickhouse} server, with one fixed topology. Thread-safe. */
public final class DistributedTable implements Sharding {
    private static final Logger LOG = LoggerFactory.getLogger(DistributedTable.class);
    private static final Duration SCAN_TIMEOUT = Duration.ofSeconds(10);
    private static final Duration SCAN_POLL_INTERVAL = Duration.ofMillis(200);
    /** The caches are cleared whenever their tables change. This only limits the effect of a missed change. */
    private static final Duration LIFETIME = Duration.ofMinutes(1);

    private final ServerConnection home;
    private final ShardTopology topology;
    private final PlacementScans scans;
    private final ShardingSpec sharding;
    private final List<String> key;
    private final Scheduler scheduler;
    private final ShardSelector selector;
    private final TtlCache<ShardTopology, TableSchema> schema = new TtlCache<>(LIFETIME);
    private final TtlCache<ShardTopology, Map<Integer, Boolean>> scanResults = new TtlCache<>(LIFETIME);
    private final AtomicBoolean checking = new AtomicBoolean();
    private volatile Optional<GuardException> problem = Optional.empty();

    private volatile @Nullable Checked checked;

    /** A definition that matches the topology. */
    private record Checked(String digest, TableSchema schema) {}

    public DistributedTable(PlacementScans scans, List<String> key, Scheduler scheduler) {
        this.scans = scans;
        this.home = scans.home();
        this.topology = scans.topology();
        this.sharding = topology.sharding();
        this.key = key;
        this.scheduler = scheduler;
        this.selector = new ShardSelector(home, sharding);
    }

    public ShardTopology topology() {
        return topology;
    }

    /** Makes the next insert read the definition and the cluster again. */
    public void invalidate() {
        schema.clear();
    }

    public void invalidateScans() {
        scanResults.clear();
    }

    /** Runs the check on another thread, unless the last is still running. Its failure shows in {@link #problem}. */
    public void checkInBackground(IORunnable check) {
        if (checking.compareAndSet(false, true)) {
            scheduler.spawn(() -> {
                try {
                    check.run();
                } catch (IOException failure) {
                    LOG.debug("Cannot update the shards of {}: {}", topology.table(), failure.getMessage());
                } finally {
                    checking.set(false);
                }
            });
        }
    }

    /** Records why a new topology could not be stored. */
    public void report(GuardException error) {
        problem = Optional.of(error);
    }

    @Override
    public Optional<GuardException> problem() {
        return problem;
    }

    /** @throws MovedException if the table needs a new topology */
    @Override
    public TableSchema schema() throws GuardException {
        return orUnavailable(() -> schema.get(topology, this::read));
    }

    @Override
    public TableSchema freshSchema() throws GuardException {
        return orUnavailable(() -> {
            TableInfo info = info();
            Checked last = checked;
            if (last == null || !last.digest.equals(info.digest())) {
                invalidate();
            }
            return schema();
        });
    }

    private TableInfo info() throws IOException {
        return TopologyStore.existing(home, topology.table());
    }

    private TableSchema read() throws IOException {
        try {
            TableInfo info = info();
            Checked last = checked;
            if (last == null
                    || !last.digest.equals(info.digest())
                    || !ShardingSpec.shardsOf(sharding.cluster(), home.catalog())
                            .equals(sharding.shards())) {
                last = check(info);
                checked = last;
            }
            problem = Optional.empty();
            return last.schema;
        } catch (StoppedException unsupported) {
            report(unsupported);
            throw unsupported;
        }
    }

    private Checked check(TableInfo info) throws IOException {
        List<Column> columns = info.columns(home.catalog());
        if (!ShardingSpec.read(home.catalog(), info, columns, key).equals(sharding)) {
            throw new MovedException("The shards of " + topology.table() + " have changed");
        }
        return new Checked(
                info.digest(), new TableSchema(sharding.sentColumns(columns), sharding.key(), info.serverZone()));
    }

    @Override
    public int[] shardsOf(Keys values, TableSchema encodedUnder) throws GuardException {
        return orUnavailable(() -> selector.shardsOf(values, encodedUnder));
    }

    @Override
    public BitSet withMisplacedKeys() throws GuardException {
        var misplaced = new BitSet();
        int shards = sharding.shards().size();
        long start = scheduler.nanos();
        while (shards > 1) {
            Map<Integer, Boolean> found = orUnavailable(() -> scanResults.get(topology, scans::read));
            OptionalInt missing = IntStream.range(0, shards)
                    .filter(shard -> !found.containsKey(shard))
                    .findFirst();
            if (missing.isEmpty()) {
                found.forEach(misplaced::set);
                break;
            }
            if (scheduler.hasPassed(SCAN_TIMEOUT, start)) {
                throw new UnavailableException("Shard %d of %s has yet to be checked for keys that belong on others"
                        .formatted(missing.getAsInt() + 1, topology.table()));
            }
            scheduler.sleep(SCAN_POLL_INTERVAL);
            invalidateScans();
        }
        return misplaced;
    }

    @Override
    public long duplicateRows() throws GuardException {
        String sql = "SELECT count() - uniqExact(formatRow('RowBinary', %s)) FROM %s"
                .formatted(Sql.identifiers(key), topology.table().quoted());
        return Long.parseLong(
                orUnavailable(() -> home.http().text(home.read(sql).timeout(Duration.ofHours(1)))));
    }

    private <T> T orUnavailable(IOSupplier<T> question) throws GuardException {
        try {
            return question.get();
        } catch (IOException failure) {
            throw GuardException.from("Cannot query " + topology.table() + " just now", failure);
        }
    }
}
