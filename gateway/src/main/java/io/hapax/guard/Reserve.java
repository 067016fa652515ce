package io.hapax.guard;

import io.hapax.dictionary.Dictionary;
import io.hapax.dictionary.Extent;
import io.hapax.guard.Store.Archive;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The dictionary of a guard that is not writing. It is brought up to a checkpoint by reading only the keys that it lacks,
 * so a standby that follows each checkpoint takes over warm. Nothing in it is believed until its checksums are the
 * checkpoint's. Keeper's thread only.
 */
final class Reserve {
    /** Says how far the files went, so that those of a gateway that has been away are extended and not replaced. */
    private static final String BOOKMARK = "extents";

    private static final int EXTENT_BYTES = Integer.BYTES + 2 * Long.BYTES;

    /** How many shards are read at once. */
    private static final int READERS = 4;

    private final Archive archive;
    private final Scheduler scheduler;
    private final Path directory;
    private final int shards;
    private @Nullable Dictionary dictionary;

    Reserve(GuardContext guard, Path directory) {
        this.archive = guard.store().archive();
        this.scheduler = guard.scheduler();
        this.directory = directory;
        this.shards = guard.options().shards();
    }

    /** Returns whether it now holds all keys of the lineage. Those that a replica has yet to fetch can wait. */
    boolean follow(Lineage lineage, CatchUp.Progress progress) throws IOException {
        List<Extent> reached = advance(lineage, true, progress).extents();
        mark(reached);
        return reached.equals(lineage.extents(shards));
    }

    /** Hands the dictionary over. Each shard holds the lineage's keys, or the first of them if ClickHouse lost rows. */
    Dictionary take(Lineage lineage, CatchUp.Progress progress) throws IOException {
        Dictionary taken = advance(lineage, false, progress);
        dictionary = null;
        return taken;
    }

    private Dictionary advance(Lineage lineage, boolean mayLag, CatchUp.Progress progress) throws IOException {
        Dictionary open =
                dictionary != null ? dictionary : Dictionary.open(directory, markedWithin(lineage.extents(shards)));
        dictionary = open;
        try {
            Futures.together(scheduler, Math.min(READERS, shards), first -> {
                for (int shard = first; shard < shards; shard += READERS) {
                    advance(open, lineage, shard, mayLag, progress);
                }
            });

            return open;
        } catch (IOException | RuntimeException failure) {
            close();
            throw failure;
        }
    }

    private void advance(Dictionary open, Lineage lineage, int shard, boolean mayLag, CatchUp.Progress progress)
            throws IOException {
        Extent end = lineage.extents(shards).get(shard);
        boolean inherited = open.extent(shard).count() > 0;
        int offered = extend(open, lineage, shard, progress);
        // Files of another history also stay short, if they already had some of the keys that were read.
        boolean lags = mayLag && offered < end.count();
        if (inherited && !open.extent(shard).equals(end) && !lags) {
            open.clear(shard);
            extend(open, lineage, shard, progress);
        }
    }

    /** Returns the ordinal up to which ClickHouse had keys, or the files did. */
    private int extend(Dictionary open, Lineage lineage, int shard, CatchUp.Progress progress) throws IOException {
        int count = open.extent(shard).count();
        var reached = new AtomicInteger(count);
        if (count < lineage.extents(shards).get(shard).count()) {
            archive.readKeys(lineage, shard, count, keys -> {
                open.resolve(
                        keys,
                        IntStream.generate(() -> shard).limit(keys.count()).toArray());
                reached.addAndGet(keys.count());
                progress.advanced(open.keyCount(), lineage.keyCount());
            });
        }
        return reached.get();
    }

    /** Notes that the files hold these extents. */
    void mark(List<Extent> extents) throws IOException {
        ByteBuffer bytes = ByteBuffer.allocate(shards * EXTENT_BYTES);
        extents.forEach(
                extent -> bytes.putInt(extent.count()).putLong(extent.bytes()).putLong(extent.checksum()));
        Files.write(directory.resolve(BOOKMARK), bytes.array());
    }

    private List<Extent> markedWithin(List<Extent> expected) throws IOException {
        Path file = directory.resolve(BOOKMARK);
        if (!Files.isRegularFile(file) || Files.size(file) != (long) shards * EXTENT_BYTES) {
            return expected;
        }
        ByteBuffer bytes = ByteBuffer.wrap(Files.readAllBytes(file));
        var extents = new ArrayList<Extent>();
        for (Extent end : expected) {
            var marked = new Extent(bytes.getInt(), bytes.getLong(), bytes.getLong());
            boolean shorter = marked.count() > 0
                    && marked.count() < end.count()
                    && marked.bytes() >= marked.count()
                    && marked.bytes() < end.bytes();
            extents.add(shorter ? marked : end);
        }
        return extents;
    }

    /** Gives the memory back. The files stay. */
    void close() throws IOException {
        Dictionary open = dictionary;
        dictionary = null;
        if (open != null) {
            open.close();
        }
    }
}
