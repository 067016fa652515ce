package io.hapax.load.micro;

import io.hapax.api.GuardOptions;
import io.hapax.dictionary.BucketEnd;
import io.hapax.dictionary.KeyDictionary;
import io.hapax.dictionary.Resolved;
import io.hapax.load.traffic.Billing;
import io.hapax.load.traffic.Workload;
import io.hapax.rows.Keys;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Collections;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Level;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** Resolving one batch of keys in a dictionary that starts with {@code stored} of them. */
@State(Scope.Thread)
@SuppressWarnings("NullAway.Init") // JMH sets the fields.
public class DictionaryBenchmark {
    public enum Traffic {
        NEW_KEYS,
        REPLAY_IN_ORDER,
        REPLAY_SHUFFLED
    }

    @Param("")
    public String directory;

    @Param("10000000")
    public long stored;

    @Param
    public Traffic traffic;

    private KeyDictionary dictionary;
    private Workload workload;
    private long batches;
    private Keys keys;

    @Setup
    public void fill() throws IOException {
        dictionary = KeyDictionary.open(
                Path.of(directory), Collections.nCopies(GuardOptions.DEFAULT_BUCKETS, BucketEnd.EMPTY));
        for (long at = 0; at < stored; at += Workload.BATCH_ROWS) {
            dictionary.resolve(Billing.keys(Billing.range(at, at + Workload.BATCH_ROWS)));
        }
        workload = traffic == Traffic.NEW_KEYS
                ? new Workload.Fresh(stored, Workload.BATCH_ROWS, 0)
                : new Workload.Replay(stored, Workload.BATCH_ROWS, traffic == Traffic.REPLAY_SHUFFLED);
    }

    /** A batch takes long enough for JMH to time each call on its own. */
    @Setup(Level.Invocation)
    public void nextBatch() {
        keys = Billing.keys(workload.batch(batches++));
    }

    @Benchmark
    @OperationsPerInvocation(Workload.BATCH_ROWS)
    public Resolved resolve() throws IOException {
        return dictionary.resolve(keys);
    }

    @TearDown
    public void delete() throws IOException {
        dictionary.close();
    }
}
