package io.hapax.clickhouse;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/**
 * Remembers ClickHouse's answers for a short time. Threads that miss the same key share one question, and a failure is
 * not remembered. Thread-safe.
 */
public final class Recent<K, V> {
    private static final int MAX_ENTRIES = 2048;

    private final Cache<K, CompletableFuture<V>> answers;

    /** Asks ClickHouse. */
    @FunctionalInterface
    public interface Question<V> {
        V ask() throws IOException;
    }

    public Recent(Duration lifetime) {
        answers = Caffeine.newBuilder()
                .maximumSize(MAX_ENTRIES)
                .expireAfterWrite(lifetime)
                .build();
    }

    public V get(K key, Question<V> question) throws IOException {
        var mine = new CompletableFuture<V>();
        CompletableFuture<V> answer = answers.asMap().putIfAbsent(key, mine);
        if (answer == null) {
            answer = mine;
            try {
                mine.complete(question.ask());
            } catch (IOException | RuntimeException | Error e) {
                answers.asMap().remove(key, mine);
                mine.completeExceptionally(e);
            }
        }
        try {
            return answer.join();
        } catch (CompletionException e) {
            if (e.getCause() instanceof IOException failure) {
                throw failure;
            }
            throw e;
        }
    }

    /** Forgets all answers, and those on their way. */
    public void clear() {
        answers.invalidateAll();
    }
}
