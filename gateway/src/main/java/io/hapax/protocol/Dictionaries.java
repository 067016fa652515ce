package io.hapax.protocol;

import static java.util.Objects.requireNonNull;

import io.hapax.api.GuardFutures;
import io.hapax.api.UnavailableException;
import io.hapax.dictionary.BucketEnd;
import io.hapax.dictionary.KeyDictionary;
import io.hapax.protocol.TableState.Progress;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntPredicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.commons.io.IOUtils;
import org.apache.commons.io.file.PathUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A table's dictionaries, one for each segment, in this gateway's files. Loading a checkpoint reads only the keys that the
 * files lack, so a standby that follows each checkpoint takes over warm. A file is used only if its checksum matches the
 * checkpoint's. For the coordinator's thread, except {@link #failed}.
 */
public final class Dictionaries {
    private static final Logger LOG = LoggerFactory.getLogger(Dictionaries.class);

    /** This file records where each bucket ended, so that a gateway that was away extends its files instead of replacing them. */
    private static final String BOOKMARK = "extents";

    private static final Pattern SEGMENT_DIRECTORY = Pattern.compile("segment-(\\d+)");
    private static final int EXTENT_BYTES = Integer.BYTES + 2 * Long.BYTES;

    /** How many buckets are read at once. */
    private static final int READERS = 4;

    private final TableContext context;
    private final Path directory;
    private final int buckets;
    private final Map<Integer, KeyDictionary> open = new TreeMap<>();
    private volatile boolean broken;

    Dictionaries(TableContext context, Path directory) {
        this.context = context;
        this.directory = directory;
        this.buckets = context.options.dictionaryBuckets();
    }

    /** The segment's dictionary, which is empty if no checkpoint had that segment. */
    public KeyDictionary of(int segment) throws UnavailableException {
        try {
            return open(segment, DictionaryManifest.NONE.ends(buckets));
        } catch (IOException failure) {
            throw failed(failure);
        }
    }

    /** Reports that a dictionary's files have failed, so that all are loaded again. */
    public UnavailableException failed(IOException failure) {
        broken = true;
        context.barrier.invalidate();
        context.coordinator.signal();
        return new UnavailableException("The gateway cannot use its key files", failure);
    }

    boolean isBroken() {
        return broken;
    }

    /**
     * Brings the dictionaries up to the segments, and deletes all others. Returns whether they hold all their keys;
     * otherwise each bucket holds the first of them.
     *
     * @param mayLag whether keys may be missing only because a replica has yet to fetch them
     */
    boolean load(List<Checkpoint.Segment> segments, boolean mayLag, Progress progress) throws IOException {
        try {
            delete(number -> segments.stream().noneMatch(segment -> segment.number() == number));
            boolean complete = true;
            for (Checkpoint.Segment segment : segments) {
                List<BucketEnd> ends = segment.manifest().ends(buckets);
                KeyDictionary dictionary = open(segment.number(), markedWithin(segment.number(), ends));
                GuardFutures.runAll(context.scheduler, Math.min(READERS, buckets), first -> {
                    for (int bucket = first; bucket < buckets; bucket += READERS) {
                        load(dictionary, segment, bucket, mayLag, progress);
                    }
                });
                complete &= mark(segment.number()).equals(ends);
            }
            return complete;
        } catch (IOException | RuntimeException failure) {
            close();
            throw failure;
        }
    }

    private void load(
            KeyDictionary dictionary, Checkpoint.Segment segment, int bucket, boolean mayLag, Progress progress)
            throws IOException {
        BucketEnd end = segment.manifest().ends(buckets).get(bucket);
        boolean inherited = dictionary.end(bucket).count() > 0;
        int offered = extend(dictionary, segment, bucket, progress);
        // A bucket is also short if its file came from another writer and already held some of the keys just read.
        boolean lags = mayLag && offered < end.count();
        if (inherited && !dictionary.end(bucket).equals(end) && !lags) {
            dictionary.clear(bucket);
            extend(dictionary, segment, bucket, progress);
        }
    }

    /** Appends the keys that the bucket lacks. Returns how many it should now hold. */
    private int extend(KeyDictionary dictionary, Checkpoint.Segment segment, int bucket, Progress progress)
            throws IOException {
        DictionaryManifest manifest = segment.manifest();
        var reached = new AtomicInteger(dictionary.end(bucket).count());
        int end = manifest.ends(buckets).get(bucket).count();
        if (reached.get() < end) {
            dictionary.reserve(bucket, end);
            context.store.checkpoints().readKeys(segment.number(), manifest, bucket, reached.get(), keys -> {
                var chosen = new int[keys.count()];
                Arrays.fill(chosen, bucket);
                dictionary.resolve(keys, chosen);
                reached.addAndGet(keys.count());
                progress.advanced(dictionary.keyCount(), manifest.keyCount());
            });
        }
        return reached.get();
    }

    private KeyDictionary open(int segment, List<BucketEnd> expected) throws IOException {
        KeyDictionary dictionary = open.get(segment);
        if (dictionary == null) {
            dictionary = KeyDictionary.open(directoryOf(segment), expected);
            open.put(segment, dictionary);
        }
        return dictionary;
    }

    private Path directoryOf(int segment) {
        return segment == 0 ? directory : directory.resolve("segment-" + segment);
    }

    /** Returns the segment's extents, and notes that its files hold them. */
    List<BucketEnd> mark(int segment) throws IOException {
        List<BucketEnd> extents = of(segment).ends();
        ByteBuffer bytes = ByteBuffer.allocate(buckets * EXTENT_BYTES);
        extents.forEach(
                extent -> bytes.putInt(extent.count()).putLong(extent.bytes()).putLong(extent.checksum()));
        Files.write(directoryOf(segment).resolve(BOOKMARK), bytes.array());
        return extents;
    }

    private List<BucketEnd> markedWithin(int segment, List<BucketEnd> expected) throws IOException {
        Path file = directoryOf(segment).resolve(BOOKMARK);
        if (!Files.isRegularFile(file) || Files.size(file) != (long) buckets * EXTENT_BYTES) {
            return expected;
        }
        ByteBuffer bytes = ByteBuffer.wrap(Files.readAllBytes(file));
        var extents = new ArrayList<BucketEnd>();
        for (BucketEnd end : expected) {
            var marked = new BucketEnd(bytes.getInt(), bytes.getLong(), bytes.getLong());
            boolean shorter = marked.count() > 0
                    && marked.count() < end.count()
                    && marked.bytes() >= marked.count()
                    && marked.bytes() < end.bytes();
            extents.add(shorter ? marked : end);
        }
        return extents;
    }

    /** Closes the segments' dictionaries and deletes their files. */
    void delete(IntPredicate segments) throws IOException {
        for (int segment : List.copyOf(open.keySet())) {
            if (segments.test(segment)) {
                requireNonNull(open.remove(segment)).close();
            }
        }
        if (Files.isDirectory(directory)) {
            try (Stream<Path> entries = Files.list(directory)) {
                for (Path entry : entries.toList()) {
                    Matcher named =
                            SEGMENT_DIRECTORY.matcher(entry.getFileName().toString());
                    if (named.matches()
                            ? segments.test(Integer.parseInt(named.group(1)))
                            : Files.isRegularFile(entry) && segments.test(0)) {
                        PathUtils.delete(entry);
                    }
                }
            }
        }
    }

    /** Frees the memory, and keeps the files. */
    void close() {
        open.values()
                .forEach(dictionary -> IOUtils.closeQuietly(
                        dictionary, failure -> LOG.warn("Cannot close the key files in {}", directory, failure)));
        open.clear();
        broken = false;
    }
}
