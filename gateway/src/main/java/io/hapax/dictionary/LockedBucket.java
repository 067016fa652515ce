package io.hapax.dictionary;

import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Owns a bucket's files and lets one thread at a time use it. A step that fails may have been left half done, so
 * from then on, as after {@link #close}, every step is refused.
 */
final class LockedBucket implements Closeable {
    @FunctionalInterface
    interface Step<T> {
        T apply(DictionaryBucket bucket) throws IOException;
    }

    @FunctionalInterface
    interface Action {
        void apply(DictionaryBucket bucket) throws IOException;
    }

    private final ReentrantLock lock = new ReentrantLock();
    private final List<MappedFile> files;
    private final DictionaryBucket bucket;
    private boolean usable = true;

    private volatile int count;
    private volatile long indexBytes;

    LockedBucket(Path directory, int number) throws IOException {
        // Nothing is open or mapped until the first step, so a failure here leaves nothing to close.
        var keys = new MappedFile(directory.resolve(number + ".keys"));
        var offsets = new MappedFile(directory.resolve(number + ".offsets"));
        var index = new MappedFile(directory.resolve(number + ".index"));
        files = List.of(keys, offsets, index);
        bucket = new DictionaryBucket(number, new KeyFile(keys, new KeyOffsets(offsets)), new HashIndex(index));
    }

    <T> T with(Step<T> step) throws IOException {
        lock.lock();
        try {
            if (!usable) {
                throw new IOException("The dictionary is closed, or has failed and must be reopened");
            }
            usable = false;
            T result = step.apply(bucket);
            count = bucket.count();
            indexBytes = bucket.indexBytes();
            usable = true;
            return result;
        } catch (InternalError e) {
            // How Java reports a bus error: a bad sector, or a file system that needs new room to overwrite a page.
            throw new IOException("A dictionary file could not be read or written", e);
        } finally {
            lock.unlock();
        }
    }

    void run(Action action) throws IOException {
        with(locked -> {
            action.apply(locked);
            return true;
        });
    }

    // These need no lock, and may be a step behind.

    boolean isBusy() {
        return lock.isLocked();
    }

    int count() {
        return count;
    }

    long indexBytes() {
        return indexBytes;
    }

    @Override
    public void close() {
        lock.lock();
        try {
            usable = false;
            files.forEach(MappedFile::close);
        } finally {
            lock.unlock();
        }
    }
}
