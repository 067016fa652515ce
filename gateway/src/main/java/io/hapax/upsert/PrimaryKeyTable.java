package io.hapax.upsert;

import io.hapax.api.BatchSink;
import io.hapax.api.GuardException;
import io.hapax.api.InsertResult;
import io.hapax.api.RefusedException;
import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.dictionary.KeyIds;
import io.hapax.protocol.CommitQueue;
import io.hapax.protocol.Serving;
import io.hapax.protocol.Session;
import io.hapax.protocol.TableContext;
import io.hapax.rows.Keys;
import io.hapax.upsert.merge.AutoPartitions;
import io.hapax.upsert.merge.Changes;
import io.hapax.upsert.merge.UpsertSchema;
import io.hapax.upsert.merge.Write;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Instant;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A table with one current row for each key. A key is the RowBinary of the key columns in key order, and a row that of all
 * columns. Thread-safe; every method may block.
 */
public final class PrimaryKeyTable implements AutoCloseable {
    private static final int ALL_WRITERS = 1 << 30;
    private static final int MAX_READS = 4;

    private final UpsertWriter writer;
    private final UpsertBackend storage;
    private final UpsertSchema schema;

    /** Each batch in flight holds one permit, and {@link #exclusively} holds all. */
    private final Semaphore writers = new Semaphore(ALL_WRITERS, true);

    /** Work during which nobody else writes. */
    public interface Work<T> {
        T run(Function<Write, BatchSink> sinks) throws IOException;
    }

    /** Throws unless the sender may delete rows. */
    public interface DeleteCheck {
        void require() throws IOException;
    }

    private interface Reading<T> {
        T from(UpsertCache cache) throws IOException;
    }

    /** @param directory for the dictionary's files, which are only a cache */
    public PrimaryKeyTable(
            TableContext context, UpsertSchema schema, UpsertBackend storage, RowCache rowCache, Path directory) {
        this.writer = new UpsertWriter(context, schema, storage, rowCache, directory);
        this.storage = storage;
        this.schema = schema;
    }

    /** For starting and watching the table. Rows go through {@link #sink}. */
    public UpsertWriter writer() {
        return writer;
    }

    public UpsertSchema upsertSchema() {
        return schema;
    }

    /** Takes one request's rows. The token is the sender's {@code insert_deduplication_token}, or empty. */
    public BatchSink sink(Write write, String token) {
        return sink(write, token, () -> {});
    }

    /** The same, for a sender whose right to delete is checked only if a row needs it. */
    public BatchSink sink(Write write, String token, DeleteCheck check) {
        return new UpsertSink(writer, write, token, (changes, arrival) -> {
            if (changes.hasDeletes()) {
                try {
                    check.require();
                } catch (ClickHouseException denied) {
                    throw RefusedException.of(denied);
                } catch (IOException failure) {
                    throw new UnavailableException("Cannot check the right to delete from " + writer.table(), failure);
                }
            }
            return write(changes, arrival);
        });
    }

    private InsertResult write(Changes changes, long arrival) throws GuardException {
        acquire(1);
        try {
            return writer.write(changes, arrival);
        } finally {
            writers.release();
        }
    }

    /** Runs the work once the table shows every earlier write, and holds back later ones until it ends. */
    public <T> T exclusively(Work<T> work) throws IOException {
        acquire(ALL_WRITERS);
        try {
            UpsertState before = writer.servingAfter(writer.arrive()).state();
            return work.run(write -> new UpsertSink(writer, write, "", (changes, arrival) -> {
                if (!writer.servingAfter(writer.arrive()).state().equals(before)) {
                    throw new UnavailableException(
                            "Table " + writer.table() + " was changed directly in ClickHouse during the statement");
                }
                return writer.write(changes, arrival);
            }));
        } finally {
            writers.release(ALL_WRITERS);
        }
    }

    private void acquire(int permits) throws UnavailableException {
        try {
            if (!writers.tryAcquire(permits, TableContext.TIMEOUT.toNanos(), TimeUnit.NANOSECONDS)) {
                throw new UnavailableException("Another statement has locked " + writer.table() + " for 20 s");
            }
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            throw new UnavailableException("Interrupted while waiting for " + writer.table());
        }
    }

    /** Each key's row, or null where it has none. Rows that are not cached are read in turn with the commits. */
    public byte[] @Nullable [] lookUp(Keys keys) throws IOException {
        var uncached = new BitSet();
        byte[][] rows = read(cache -> {
            long[] keyIds = liveIds(cache, keys);
            byte[][] cached = cache.rows.get(keyIds);
            for (int i = 0; i < cached.length; i++) {
                uncached.set(i, keyIds[i] != KeyIds.NONE && cached[i] == null);
                cached[i] = cached[i] == null ? null : cache.rowIn(keyIds[i], cached[i]);
            }
            return cached;
        });
        if (!uncached.isEmpty()) {
            var changes = new Changes(Write.lookup(schema), keys.only(uncached), Changes.Token.NONE, Instant.now());
            writer.write(changes, 0);
            var found = Arrays.asList(changes.found).iterator();
            uncached.stream().forEach(i -> rows[i] = found.next());
        }
        return rows;
    }

    /** The dictionary id of each key that has a row, and {@link KeyIds#NONE} for the others. */
    private long[] liveIds(UpsertCache cache, Keys keys) throws UnavailableException {
        return Arrays.stream(cache.keyIds(keys, Changes.bucketsOf(schema, keys), false))
                .map(keyId -> cache.live.contains(keyId) ? keyId : KeyIds.NONE)
                .toArray();
    }

    /** The auto-increment id of each key, which is stored first if the key is new. Known keys cost no query. */
    public long[] ids(Keys keys) throws IOException {
        requireIds();
        return insertAbsent(keys);
    }

    /** Stores a row for each key that has none, and returns the keys' auto-increment ids, if the table has those. */
    public long[] insertAbsent(Keys keys) throws IOException {
        for (int attempt = 0; attempt < MAX_READS; attempt++) {
            long[] ids = read(cache -> Arrays.stream(liveIds(cache, keys))
                    .map(keyId -> keyId == KeyIds.NONE ? keyId : cache.autoId(keyId))
                    .toArray());
            var absent = new BitSet();
            IntStream.range(0, ids.length).forEach(i -> absent.set(i, ids[i] == KeyIds.NONE));
            if (absent.isEmpty()) {
                return ids;
            }
            var changes =
                    new Changes(Write.insertIfAbsent(schema), keys.only(absent), Changes.Token.NONE, Instant.now());
            writer.count(write(changes, 0));
        }
        throw new UnavailableException("Keys of " + writer.table() + " are deleted as fast as they are inserted");
    }

    /** The key of each auto-increment id, or null where no row has the id. It costs no query. */
    public byte[] @Nullable [] keys(long[] ids) throws IOException {
        requireIds();
        return read(cache -> {
            var keys = new byte[ids.length][];
            for (int i = 0; i < ids.length; i++) {
                long keyId = cache.keyIdOf(ids[i]);
                keys[i] = cache.live.contains(keyId) ? cache.ask(() -> cache.dictionary.key(keyId)) : null;
            }
            return keys;
        });
    }

    private void requireIds() throws ClickHouseException {
        if (schema.idColumn == UpsertSchema.NO_COLUMN) {
            throw ErrorCode.BAD_ARGUMENTS.because("table " + writer.table() + " has no auto-increment column");
        }
    }

    /** Where each bucket's changelog ends. Every change before that has landed, or never will. */
    public long[] logEnds() throws IOException {
        return read(cache -> cache.offsets.clone());
    }

    private <T> T read(Reading<T> reading) throws IOException {
        for (int attempt = 0; attempt < MAX_READS; attempt++) {
            UpsertCache cache =
                    writer.servingAfter(attempt == 0 ? 0 : writer.arrive()).state().cache;
            Optional<T> result = cache.read(() -> cache.trusted ? Optional.of(reading.from(cache)) : Optional.empty());
            if (result.isPresent()) {
                return result.get();
            }
        }
        throw new UnavailableException("Table " + writer.table() + " keeps being changed directly in ClickHouse");
    }

    /**
     * Removes all rows, changes and event ids. Auto-increment ids continue. Each bucket skips an offset, so that even a
     * follower that had read every change finds one missing, and knows that its copy is outdated.
     */
    public void truncate() throws IOException {
        remove(UpsertState::truncate);
    }

    /** Drops the automatic partitions that have expired by then. */
    public void expire(Instant now) throws IOException {
        AutoPartitions automatic = schema.autoPartitions.orElse(null);
        if (automatic != null) {
            int column = schema.declaration.partitionedBy().indexOf(automatic.column);
            var unused = drop(
                    Map.of(),
                    partition -> automatic.isExpired(partition.values().get(column), now));
        }
    }

    /** Drops the partition that has those values, with its changes and event ids. Returns false if there is none. */
    public boolean dropPartition(Map<String, String> values) throws IOException {
        return drop(values, partition -> true);
    }

    private boolean drop(Map<String, String> values, Predicate<UpsertBackend.Partition> chosen) throws IOException {
        boolean any = partitions(values).stream().anyMatch(chosen);
        if (any) {
            remove((state, session, commits) -> {
                for (UpsertBackend.Partition partition :
                        storage.partitions(values).stream().filter(chosen).toList()) {
                    state.drop(partition.id(), session, commits);
                }
            });
        }
        return any;
    }

    /** The partitions that have those values in those of their columns. */
    public List<UpsertBackend.Partition> partitions(Map<String, String> values) throws IOException {
        writer.serving();
        return storage.partitions(values);
    }

    /** Returns false if the partition exists. */
    public boolean addPartition(Map<String, String> values) throws IOException {
        AutoPartitions automatic = schema.autoPartitions.orElse(null);
        if (automatic != null) {
            automatic.check(values.getOrDefault(automatic.column, ""), Instant.now());
        }
        return partitions(values).isEmpty()
                && writer.serving().commits().inSession(session -> {
                    storage.addPartition(session, values);
                    return true;
                });
    }

    /**
     * Deletes the keys' rows whatever the table's delete behavior, and removes their values from the storage and the
     * changelog. Later writes of these keys are dropped. Safe to repeat.
     *
     * @return how many of the keys had a row
     */
    public long erase(Keys keys) throws IOException {
        var changes = new Changes(Write.erase(schema), keys, Changes.Token.NONE, Instant.now());
        long erased = write(changes, writer.arrive()).written();
        writer.serving().state().purgeErased(keys);
        return erased;
    }

    /** How many rows the table has. It costs no query. */
    public long rowCount() throws IOException {
        return read(UpsertCache::rowCount);
    }

    private interface Removal {
        void run(UpsertState state, Session session, CommitQueue commits) throws IOException;
    }

    /** Takes a checkpoint first, since afterwards only that records which ids and offsets have been used. */
    private void remove(Removal removal) throws IOException {
        var unused = exclusively(sinks -> {
            Serving<UpsertState> serving = writer.checkpointAll();
            serving.commits().exclusively(session -> {
                removal.run(serving.state(), session, serving.commits());
                return true;
            });
            return writer.checkpointAll();
        });
    }

    @Override
    public void close() {
        writer.close();
    }
}
