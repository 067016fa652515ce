package io.hapax.ingest;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import io.hapax.api.InsertResult;
import io.hapax.api.UnavailableException;
import io.hapax.rows.Batch;
import io.hapax.sql.TableName;
import io.hapax.types.TableSchema;
import java.io.Closeable;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.time.Duration;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;

/** Lets a statement hold back this gateway's inserts into a table. Thread-safe. */
public final class Pauses {
    private static final int ALL = Integer.MAX_VALUE;
    private static final Duration TIMEOUT = Duration.ofSeconds(60);

    /** A table's lock lives for as long as anyone holds or awaits it. */
    private final LoadingCache<TableName, Semaphore> locks =
            Caffeine.newBuilder().weakValues().build(table -> new Semaphore(ALL, true));

    /** Returns once no batch of the table is in flight. None starts until the result is closed, on any thread. */
    public Closeable pause(TableName table) throws IOException {
        Semaphore lock = acquire(table, ALL);
        return () -> lock.release(ALL);
    }

    /** Submits the batch once its table is not paused. */
    InsertResult submit(Insert insert, Batch batch, TableSchema scannedUnder) throws IOException {
        Semaphore lock = acquire(insert.sink().table(), 1);
        try {
            return insert.sink().submit(batch, scannedUnder, insert.arrival());
        } finally {
            lock.release();
        }
    }

    private Semaphore acquire(TableName table, int permits) throws IOException {
        Semaphore lock = locks.get(table);
        try {
            if (!lock.tryAcquire(permits, TIMEOUT.toNanos(), TimeUnit.NANOSECONDS)) {
                throw new UnavailableException("Inserts into " + table
                        + " and a statement that moves parts into it have waited a minute for each other");
            }
            return lock;
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("Interrupted while waiting for " + table);
        }
    }
}
