package io.hapax.upsert;

import io.hapax.api.BatchSink;
import io.hapax.api.GuardFutures;
import io.hapax.api.InsertResult;
import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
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
import java.time.Duration;
import java.time.Instant;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * A table with one current row for each key. Keys are the
 * RowBinary of the key columns in key order, and rows that of all columns. Thread-safe; every method may block.
 */
public final class PrimaryKeyTable implements AutoCloseable {
    private static final Duration PATIENCE = Duration.ofSeconds(20);
    private static final int ALL_WRITERS = 1 << 30;
    private static final int MAX_READS = 4;

    private final TableContext context;
    private final UpsertWriter writer;

    private final UpsertBackend storage;
    private final UpsertSchema rules;

    /** Each batch in flight holds a permit, and work that must see every earlier write and no later one holds all. */
    private final Semaphore writers = new Semaphore(ALL_WRITERS, true);

    /** Work during which nobody else writes. */
    public interface Work<T> {
        T run(Function<Write, BatchSink> receivers) throws IOException;
    }

    private interface Reading<T> {
        T from(UpsertCache mirror) throws IOException;
    }

    /**
     * @param context must have the options of these rules
     * @param directory for the dictionary's files, which are only a cache
     */
    public PrimaryKeyTable(
            TableContext context, UpsertSchema rules, UpsertBackend storage, RowCache cache, Path directory) {
        this.context = context;
        this.writer = new UpsertWriter(context, rules, storage, cache, directory);
        this.storage = storage;
        this.rules = rules;
    }

    /** For starting it and watching it. Rows go through {@link #receiver}. */
    public UpsertWriter guard() {
        return writer;
    }

    public UpsertSchema rules() {
        return rules;
    }

    /**
     * Takes one request's rows, scanned under a schema whose key is all the write's columns.
     *
     * @param token the sender's {@code insert_deduplication_token}; empty for none
     */
    public BatchSink receiver(Write write, String token) {
        return new UpsertSink(writer, write, token, this::submitBesideOthers);
    }

    private CompletableFuture<InsertResult> submitBesideOthers(UpsertSink.Pending pending) throws IOException {
        acquire(1);
        CompletableFuture<InsertResult> answer = CompletableFuture.completedFuture(InsertResult.NONE);
        try {
            answer = pending.submit();
            return answer;
        } finally {
            var unused = answer.whenComplete((receipt, failure) -> writers.release());
        }
    }

    /** Runs the work once the table shows every earlier write, and holds back later ones until it ends. */
    public <T> T exclusively(Work<T> work) throws IOException {
        acquire(ALL_WRITERS);
        try {
            UpsertState before = writer.servingAfter(writer.arrive()).state();
            return work.run(write -> new UpsertSink(writer, write, "", pending -> {
                if (!writer.servingAfter(writer.arrive()).state().equals(before)) {
                    throw new UnavailableException(
                            "Table " + writer.table() + " was changed around the gateway meanwhile");
                }
                return pending.submit();
            }));
        } finally {
            writers.release(ALL_WRITERS);
        }
    }

    private void acquire(int permits) throws UnavailableException {
        try {
            if (!writers.tryAcquire(permits, PATIENCE.toNanos(), TimeUnit.NANOSECONDS)) {
                throw new UnavailableException("Another statement has held " + writer.table() + " for 20 s");
            }
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            throw new UnavailableException("Interrupted while waiting for " + writer.table());
        }
    }

    /** Each key's row, or null where it has none. */
    public byte[] @Nullable [] lookUp(Keys keys) throws IOException {
        int[] buckets = Changes.bucketsOf(rules, keys);
        var rows = new byte[keys.count()][];
        BitSet uncached = read(mirror -> {
            long[] slots = mirror.slots(keys, buckets, false);
            byte[][] cached = mirror.rows.get(slots);
            var missing = new BitSet();
            for (int i = 0; i < slots.length; i++) {
                boolean live = mirror.live.contains(slots[i]);
                rows[i] = live ? cached[i] : null;
                missing.set(i, live && rows[i] == null);
            }
            return missing;
        });
        if (!uncached.isEmpty()) {
            var changes = new Changes(Write.lookup(rules), keys.only(uncached), Changes.Token.NONE, Instant.now());
            GuardFutures.get(context.scheduler, writer.submit(changes, writer.schema(), writer.arrive()));
            int[] places = uncached.stream().toArray();
            for (int i = 0; i < places.length; i++) {
                rows[places[i]] = changes.found[i];
            }
        }
        return rows;
    }

    /** Stores a row for each key that has none. Keys that have one cost no query. */
    public void insertAbsent(Keys keys) throws IOException {
        var unused = presentKeys(keys, (mirror, slot) -> slot);
    }

    /** The auto-increment id of each key, which is stored first if the key is new. Known keys cost no query. */
    public long[] ids(Keys keys) throws IOException {
        requireIds();
        return presentKeys(keys, UpsertCache::id);
    }

    private interface OfSlot {
        long get(UpsertCache mirror, long slot);
    }

    private long[] presentKeys(Keys keys, OfSlot value) throws IOException {
        int[] buckets = Changes.bucketsOf(rules, keys);
        for (int attempt = 0; attempt < MAX_READS; attempt++) {
            var absent = new BitSet();
            long[] values = read(mirror -> {
                long[] slots = mirror.slots(keys, buckets, false);
                for (int i = 0; i < slots.length; i++) {
                    if (mirror.live.contains(slots[i])) {
                        slots[i] = value.get(mirror, slots[i]);
                    } else {
                        absent.set(i);
                    }
                }
                return slots;
            });
            if (absent.isEmpty()) {
                return values;
            }
            var intake = new UpsertSink(writer, Write.insertIfAbsent(rules), "", this::submitBesideOthers);
            GuardFutures.get(context.scheduler, intake.submit(keys.only(absent), writer.schema(), writer.arrive()));
        }
        throw new UnavailableException("Keys of " + writer.table() + " are deleted as fast as they are inserted");
    }

    /** The key of each auto-increment id, or null where no row has the id. It costs no query. */
    public byte[] @Nullable [] keys(long[] ids) throws IOException {
        requireIds();
        return read(mirror -> {
            var keys = new byte[ids.length][];
            for (int i = 0; i < ids.length; i++) {
                long slot = mirror.slotOf(ids[i]);
                keys[i] = mirror.live.contains(slot) ? mirror.key(slot) : null;
            }
            return keys;
        });
    }

    private void requireIds() throws ClickHouseException {
        if (rules.idColumn == UpsertSchema.NO_COLUMN) {
            throw ErrorCode.BAD_ARGUMENTS.because("table " + writer.table() + " has no auto-increment column");
        }
    }

    /** Where each bucket's changelog ends. Every change before that has landed, or never will. */
    public long[] logEnds() throws IOException {
        return read(mirror -> mirror.offsets.clone());
    }

    private <T> T read(Reading<T> reading) throws IOException {
        for (int attempt = 0; attempt < MAX_READS; attempt++) {
            UpsertCache mirror =
                    writer.servingAfter(attempt == 0 ? 0 : writer.arrive()).state().mirror;
            mirror.lock.readLock().lock();
            try {
                if (mirror.trusted) {
                    return reading.from(mirror);
                }
            } finally {
                mirror.lock.readLock().unlock();
            }
        }
        throw new UnavailableException("Table " + writer.table() + " keeps being changed around the gateway");
    }

    /**
     * Removes all rows, changes and event ids. Auto-increment ids go on from where they were. Each bucket skips an offset, so
     * that even a follower that had read every change finds one missing, and knows that its copy is outdated.
     */
    public void truncate() throws IOException {
        remove(UpsertState::truncate);
    }

    /** Drops the automatic partitions that have expired by then, and frees their keys. */
    public void expire(Instant now) throws IOException {
        Optional<AutoPartitions> periods = rules.periods;
        if (periods.isPresent() && !expired(periods.get(), now).isEmpty()) {
            remove((state, session, commits) -> {
                for (String id : expired(periods.get(), now)) {
                    state.drop(id, session, commits);
                }
            });
        }
    }

    private List<String> expired(AutoPartitions periods, Instant now) throws IOException {
        return storage.partitions(periods.column()).entrySet().stream()
                .filter(partition -> periods.isExpired(partition.getValue(), now))
                .map(Map.Entry::getKey)
                .toList();
    }

    private interface Removal {
        void run(UpsertState state, Session session, CommitQueue commits) throws IOException;
    }

    /** The checkpoint comes first, since afterwards it alone tells which ids and offsets have been used. */
    private void remove(Removal removal) throws IOException {
        var unused = exclusively(receivers -> {
            writer.checkpointAll();
            Serving<UpsertState> serving = writer.serving();
            serving.commits().inSession(session -> {
                removal.run(serving.state(), session, serving.commits());
                return true;
            });
            writer.checkpointAll();
            return true;
        });
    }

    @Override
    public void close() {
        writer.close();
    }
}
