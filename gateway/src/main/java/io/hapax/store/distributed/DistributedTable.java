package io.hapax.store.distributed;

import io.hapax.api.GuardException;
import io.hapax.api.MovedException;
import io.hapax.api.RefusedException;
import io.hapax.api.StoppedException;
import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.clickhouse.TtlCache;
import io.hapax.cluster.Peers;
import io.hapax.concurrent.Scheduler;
import io.hapax.rows.Keys;
import io.hapax.sharding.Sharding;
import io.hapax.sql.Sql;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.TableInfo;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.Duration;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import org.apache.commons.io.function.IOSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A Distributed table on the gateway's own ClickHouse, under one layout. Thread-safe. */
public final class DistributedTable implements Sharding {
    private static final Logger LOG = LoggerFactory.getLogger(DistributedTable.class);
    private static final Duration SURVEY_PATIENCE = Duration.ofSeconds(10);
    private static final Duration SURVEY_INTERVAL = Duration.ofMillis(200);
    /** The answers are dropped whenever their tables change. This only bounds what a missed change can do. */
    private static final Duration LIFETIME = Duration.ofMinutes(1);

    private final ServerConnection home;
    private final ShardTopology layout;
    private final PlacementScans stored;
    private final ShardingSpec spread;
    private final List<String> key;
    private final Scheduler scheduler;
    private final long[] slotEnds;
    private final TtlCache<ShardTopology, TableSchema> schema = new TtlCache<>(LIFETIME);
    private final TtlCache<ShardTopology, Map<Integer, Boolean>> surveys = new TtlCache<>(LIFETIME);
    private final AtomicBoolean checking = new AtomicBoolean();
    private volatile Optional<GuardException> problem = Optional.empty();

    private volatile @Nullable Checked checked;

    /** A definition that has been found to fit the layout. */
    private record Checked(String digest, TableSchema schema) {}

    public DistributedTable(PlacementScans stored, List<String> key, Scheduler scheduler) {
        this.stored = stored;
        this.home = stored.home();
        this.layout = stored.layout();
        this.spread = layout.spread();
        this.key = key;
        this.scheduler = scheduler;
        this.slotEnds = IntStream.rangeClosed(1, spread.shards().size())
                .mapToLong(spread::firstSlotOf)
                .toArray();
    }

    /** Makes the next insert read the definition and the cluster again. */
    public void invalidate() {
        schema.clear();
    }

    public void surveysChanged() {
        surveys.clear();
    }

    /** Runs the check on another thread, unless the last is still running. Its failure shows in {@link #problem}. */
    public void checkIfIdle(Peers.Listener check) {
        if (checking.compareAndSet(false, true)) {
            scheduler.spawn(() -> {
                try {
                    check.run();
                } catch (IOException failure) {
                    LOG.debug("Cannot follow {}: {}", layout.table(), failure.getMessage());
                } finally {
                    checking.set(false);
                }
            });
        }
    }

    /** Notes why a new layout could not be had. */
    public void report(GuardException error) {
        problem = Optional.of(error);
    }

    @Override
    public Optional<GuardException> problem() {
        return problem;
    }

    /** @throws MovedException if the table needs a new layout */
    @Override
    public TableSchema schema() throws GuardException {
        return unlessUnavailable(() -> schema.get(layout, this::read));
    }

    @Override
    public TableSchema freshSchema() throws GuardException {
        return unlessUnavailable(() -> {
            TableInfo info = info();
            Checked last = checked;
            if (last == null || !last.digest.equals(info.digest())) {
                invalidate();
            }
            return schema();
        });
    }

    private TableInfo info() throws IOException {
        return TableInfo.read(home.catalog(), layout.table())
                .orElseThrow(() -> new StoppedException("Table " + layout.table() + " does not exist"));
    }

    private TableSchema read() throws IOException {
        try {
            TableInfo info = info();
            Checked last = checked;
            if (last == null
                    || !last.digest.equals(info.digest())
                    || !ShardingSpec.shardsOf(spread.cluster(), home.catalog()).equals(spread.shards())) {
                last = check(info);
                checked = last;
            }
            problem = Optional.empty();
            return last.schema;
        } catch (StoppedException unfit) {
            report(unfit);
            throw unfit;
        }
    }

    private Checked check(TableInfo info) throws IOException {
        List<Column> columns = info.columns(home.catalog());
        if (!ShardingSpec.read(home.catalog(), info, columns, key).equals(spread)) {
            throw new MovedException("The shards of " + layout.table() + " have changed");
        }
        return new Checked(info.digest(), new TableSchema(spread.sent(columns), spread.key(), info.serverZone()));
    }

    @Override
    public int[] shardsOf(Keys values, TableSchema encodedUnder) throws GuardException {
        var shards = new int[values.count()];
        if (spread.slot().isEmpty()) {
            return shards;
        }
        Request request = home.read("SELECT " + spread.slot() + " FROM " + Request.KEYS + " FORMAT RowBinary")
                .with("max_threads", "1")
                .withKeys(encodedUnder.keyStructure(), values.bytes(), values.start(values.count()));
        unlessUnavailable(() -> {
            try (Reply reply = home.http().send(request)) {
                byte[] slots = reply.body().readAllBytes();
                if (slots.length != shards.length * Integer.BYTES) {
                    throw new IOException("ClickHouse gave the shards of another number of rows");
                }
                return ByteBuffer.wrap(slots)
                        .order(ByteOrder.LITTLE_ENDIAN)
                        .asIntBuffer()
                        .get(shards);
            } catch (ClickHouseException error) {
                throw RefusedException.of(error);
            }
        });
        Arrays.setAll(shards, row -> shardOf(shards[row]));
        return shards;
    }

    private int shardOf(int slot) {
        int shard = 0;
        while (Integer.toUnsignedLong(slot) >= slotEnds[shard]) {
            shard++;
        }
        return shard;
    }

    @Override
    public BitSet withStrays() throws GuardException {
        var strays = new BitSet();
        int shards = spread.shards().size();
        long start = scheduler.nanos();
        while (shards > 1) {
            Map<Integer, Boolean> found = unlessUnavailable(() -> surveys.get(layout, stored::read));
            OptionalInt missing = IntStream.range(0, shards)
                    .filter(shard -> !found.containsKey(shard))
                    .findFirst();
            if (missing.isEmpty()) {
                found.forEach(strays::set);
                break;
            }
            if (scheduler.hasPassed(SURVEY_PATIENCE, start)) {
                throw new UnavailableException("Shard %d of %s has yet to be checked for keys that belong on others"
                        .formatted(missing.getAsInt() + 1, layout.table()));
            }
            scheduler.sleep(SURVEY_INTERVAL);
            surveysChanged();
        }
        return strays;
    }

    @Override
    public long duplicateRows() throws GuardException {
        String sql = "SELECT count() - uniqExact(formatRow('RowBinary', %s)) FROM %s"
                .formatted(Sql.identifiers(key), layout.table().quoted());
        return Long.parseLong(
                unlessUnavailable(() -> home.http().text(home.read(sql).timeout(Duration.ofHours(1)))));
    }

    private <T> T unlessUnavailable(IOSupplier<T> question) throws GuardException {
        try {
            return question.get();
        } catch (GuardException definite) {
            throw definite;
        } catch (IOException failure) {
            throw new UnavailableException("Cannot look into " + layout.table() + " just now", failure);
        }
    }
}
