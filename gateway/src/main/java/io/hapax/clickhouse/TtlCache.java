package io.hapax.clickhouse;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import io.hapax.streams.Futures;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import org.apache.commons.io.function.IOSupplier;

/**
 * A Caffeine cache for values that a query loads. It holds each load from its start, so that threads share one query
 * and {@link #clear} also discards the loads in progress. Failures are not cached. Thread-safe.
 */
public final class TtlCache<K, V> {
    private final Cache<K, FutureTask<V>> loads;

    public TtlCache(Duration ttl) {
        loads = Caffeine.newBuilder().maximumSize(2048).expireAfterWrite(ttl).build();
    }

    public V get(K key, IOSupplier<V> loader) throws IOException {
        FutureTask<V> load = loads.get(key, missing -> new FutureTask<>(loader::get));
        load.run();
        try {
            return load.get();
        } catch (ExecutionException e) {
            loads.asMap().remove(key, load);
            if (e.getCause() instanceof IOException failure) {
                throw failure;
            }
            throw new CompletionException(e.getCause());
        } catch (InterruptedException e) {
            throw Futures.interrupted();
        }
    }

    public void clear() {
        loads.invalidateAll();
    }
}
