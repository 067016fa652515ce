package io.hapax.store.table;

import io.hapax.protocol.Commit;
import io.hapax.scan.NativeBlock;
import io.hapax.scan.NativeEncoder;
import io.hapax.scan.NumberParsing;
import io.hapax.streams.Futures;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.FutureTask;

/**
 * Encodes a commit in slices, since all its senders wait for that. Idle cores take some, and the committing thread takes
 * the rest. For that thread.
 */
final class CommitEncoding implements AutoCloseable {
    /** A smaller slice is encoded before another thread has woken. */
    private static final long MIN_SLICE_VALUES = 16_000;

    private static final int MAX_SLICES = 4;

    private final int rows;
    private final List<NativeEncoder> encoders;
    private final List<FutureTask<Void>> tasks = new ArrayList<>();

    CommitEncoding(Commit commit, TableSchema schema, NumberParsing numbers) {
        rows = commit.rowCount();
        long count = Math.min((long) rows * schema.columns().size() / MIN_SLICE_VALUES, MAX_SLICES);
        List<Commit.Payload> slices = commit.payload().slices((rows - 1) / (int) Math.max(1, count) + 1);
        encoders = NativeEncoder.open(commit.format(), schema, rows, slices.size(), numbers);
        for (int i = 0; i < encoders.size(); i++) {
            Commit.Payload slice = slices.get(i);
            NativeEncoder encoder = encoders.get(i);
            tasks.add(new FutureTask<>(() -> {
                try (encoder) {
                    slice.writeTo(encoder);
                }
                return null;
            }));
        }
    }

    /** Encodes the first slice, and tells whether the block may still come about. */
    boolean begin() throws IOException {
        if (tasks.isEmpty()) {
            return false;
        }
        tasks.stream().skip(1).forEach(ForkJoinPool.commonPool()::execute);
        tasks.get(0).run();
        await(tasks.get(0));
        return !encoders.get(0).hasDeclined();
    }

    /** Empty if the rows must be sent as they are. */
    Optional<NativeBlock> finish() throws IOException {
        // A task runs only once, so this skips those that another thread has begun.
        tasks.forEach(FutureTask::run);
        for (FutureTask<Void> task : tasks) {
            await(task);
        }
        return NativeBlock.of(encoders, rows);
    }

    private static void await(FutureTask<Void> task) throws IOException {
        try {
            task.get();
        } catch (InterruptedException e) {
            throw Futures.interrupted();
        } catch (ExecutionException e) {
            throw new IllegalStateException("Cannot encode a commit", e.getCause());
        }
    }

    /** Drops the slices that no thread has begun. */
    @Override
    public void close() {
        tasks.forEach(task -> task.cancel(false));
    }
}
