package io.hapax.upsert;

import io.hapax.api.BatchSink;
import io.hapax.api.GuardException;
import io.hapax.api.InsertResult;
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
    public UpsertWriter guard() {
        return writer;
    }

    public UpsertSchema rules() {
        return schema;
    }

    /** Takes one request's rows. The token is the sender's {@code insert_deduplication_token}, or empty. */
    public BatchSink sink(Write write, String token) {
        return new UpsertSink(writer, write, token, this::write);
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
            IntStream.range(0, keyIds.length)
                    .forEach(i -> uncached.set(i, keyIds[i] != KeyIds.NONE && cached[i] == null));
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

    /** Drops the automatic partitions that have expired by then, and frees their keys. */
    public void expire(Instant now) throws IOException {
        AutoPartitions partitions = schema.autoPartitions.orElse(null);
        if (partitions != null && !expired(partitions, now).isEmpty()) {
            remove((state, session, commits) -> {
                for (String id : expired(partitions, now)) {
                    state.drop(id, session, commits);
                }
            });
        }
    }

    private List<String> expired(AutoPartitions partitions, Instant now) throws IOException {
        return storage.partitions(partitions.column).entrySet().stream()
                .filter(partition -> partitions.isExpired(partition.getValue(), now))
                .map(Map.Entry::getKey)
                .toList();
    }

    private interface Removal {
        void run(UpsertState state, Session session, CommitQueue commits) throws IOException;
    }

    /** Takes a checkpoint first, since afterwards only that records which ids and offsets have been used. */
    private void remove(Removal removal) throws IOException {
        var unused = exclusively(sinks -> {
            Serving<UpsertState> serving = writer.checkpointAll();
            serving.commits().inSession(session -> {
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
