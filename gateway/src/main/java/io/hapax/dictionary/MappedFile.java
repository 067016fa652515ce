package io.hapax.dictionary;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.Closeable;
import java.io.IOException;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.Arrays;
import java.util.Objects;
import java.util.zip.Checksum;
import org.jspecify.annotations.Nullable;

/**
 * A file of any size, seen through memory mappings. One thread at a time.
 *
 * <p>A store to a mapped page that has no room on disk is a bus error. So stores go only to bytes that have
 * been zeroed through {@code write}, where a full disk is an ordinary exception. What is stored outlives a killed
 * process.
 *
 * <p>A mapping needs no descriptor, so the file is open only while its size changes. A gateway has thousands of these.
 */
final class MappedFile implements Closeable {
    private static final int SEGMENT_BITS = 30;
    static final int SEGMENT_BYTES = 1 << SEGMENT_BITS;

    static final int CACHE_LINE_BYTES = 64;
    private static final int PAGE_BYTES = 4096;
    private static final ByteBuffer[] UNMAPPED = {};
    private static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

    /** Aligned writes of this size let Linux back the file with huge pages, which spares random reads TLB misses. */
    static final int HUGE_PAGE_BYTES = 2 << 20;

    private static final ByteBuffer ZEROS = ByteBuffer.allocateDirect(HUGE_PAGE_BYTES);
    private static final ByteBuffer NOTHING = ZEROS.slice(0, 0);

    private final Path path;
    private final @Nullable Object inode;
    private ByteBuffer[] segments = UNMAPPED;
    private ByteBuffer first = NOTHING;
    private long mappedBytes;
    private long size;
    private boolean closed;

    @SuppressWarnings("UnusedVariable") // Keeps the compiler from dropping the loads that only warm the cache.
    private int touched;

    MappedFile(Path path) throws IOException {
        this.path = path;
        FileChannel.open(path, CREATE, WRITE).close();
        inode = attributes().fileKey();
    }

    private BasicFileAttributes attributes() throws IOException {
        return Files.readAttributes(path, BasicFileAttributes.class);
    }

    /** Another file under the same name would not hold what is mapped. */
    private FileChannel open() throws IOException {
        if (closed) {
            throw new ClosedChannelException();
        }
        if (!Objects.equals(inode, attributes().fileKey())) {
            throw new IOException(path + " has been replaced");
        }
        return FileChannel.open(path, READ, WRITE);
    }

    long fileBytes() throws IOException {
        return attributes().size();
    }

    /** How much may be read and written. */
    long size() {
        return size;
    }

    /** Takes up the first {@code length} bytes that the file holds, and cuts off the rest. */
    void adopt(long length) throws IOException {
        // Cutting frees memory and disk at once, while the old mappings wait for the collector.
        unmap();
        try (FileChannel channel = open()) {
            channel.truncate(length);
            map(channel, length);
        }
        size = length;
    }

    void clear() throws IOException {
        adopt(0);
    }

    /** Extends the file with zeros to exactly this length. */
    void allocate(long length) throws IOException {
        try (FileChannel channel = open()) {
            writeZerosTo(channel, length);
            map(channel, length);
        }
    }

    /** Makes room for at least this length in a file that grows bit by bit, such that remapping stays rare. */
    void ensure(long length) throws IOException {
        if (length > size) {
            grow(length);
        }
    }

    private void grow(long length) throws IOException {
        long step = Math.min(Math.max(Long.highestOneBit(length), PAGE_BYTES), HUGE_PAGE_BYTES);
        try (FileChannel channel = open()) {
            writeZerosTo(channel, (length + step - 1) / step * step);
            if (size > mappedBytes) {
                map(channel, Math.min(2 * size, (segment(size - 1) + 1L) << SEGMENT_BITS));
            }
        }
    }

    private void writeZerosTo(FileChannel channel, long length) throws IOException {
        while (size < length) {
            size += channel.write(ZEROS.slice(0, stepWithinHugePage(size, length)), size);
        }
    }

    /** Mapping past the end of the file extends it by a hole. */
    private void map(FileChannel channel, long length) throws IOException {
        if (length <= mappedBytes) {
            return;
        }
        segments = Arrays.copyOf(segments, segment(length - 1) + 1);
        for (int i = segment(mappedBytes); i < segments.length; i++) {
            long start = (long) i << SEGMENT_BITS;
            segments[i] = channel.map(FileChannel.MapMode.READ_WRITE, start, Math.min(SEGMENT_BYTES, length - start));
            segments[i].order(ByteOrder.LITTLE_ENDIAN);
        }
        first = segments[0];
        mappedBytes = length;
    }

    void putByte(long position, byte value) {
        segmentAt(position).put(within(position), value);
    }

    byte getByte(long position) {
        return segmentAt(position).get(within(position));
    }

    /**
     * Loads these positions into the processor's cache. The loop is kept this bare so that many misses overlap, which
     * they cannot in a search whose branches depend on what it loads.
     */
    void touch(long[] positions, int count) {
        int sum = 0;
        for (int i = 0; i < count; i++) {
            sum += getByte(positions[i]);
        }
        touched = sum;
    }

    /** The file as an array of longs, none of which spans two segments. */
    long getWord(long index) {
        return segmentAt(index << 3).getLong(within(index << 3));
    }

    void putWord(long index, long value) {
        segmentAt(index << 3).putLong(within(index << 3), value);
    }

    /** Moves the words from {@code index} up to the next zero one place on, and returns where that zero was. */
    long openGap(long index) {
        ByteBuffer segment = segmentAt(index << 3);
        int start = within(index << 3);
        int end = start;
        while (end != SEGMENT_BYTES - Long.BYTES && segment.getLong(end) != 0) {
            end += Long.BYTES;
        }
        long zero = index + ((end - start) >> 3);
        if (segment.getLong(end) != 0) {
            long next = zero + 1;
            zero = openGap(next);
            putWord(next, segment.getLong(end));
        }
        // Back to front, so that a process killed here leaves a word twice rather than not at all.
        for (; end != start; end -= Long.BYTES) {
            segment.putLong(end, segment.getLong(end - Long.BYTES));
        }
        return zero;
    }

    void write(long position, byte[] bytes, int from, int length) {
        int at = within(position);
        if (length < Long.BYTES || length > CACHE_LINE_BYTES || length > SEGMENT_BYTES - at) {
            copy(position, bytes, from, length);
            return;
        }
        // A few words are quicker than the checks before a copy. The last may overlap the one before it.
        ByteBuffer segment = segmentAt(position);
        int last = length - Long.BYTES;
        for (long i = 0; i < last; i += Long.BYTES) {
            segment.putLong(at + (int) i, (long) LONGS.get(bytes, from + (int) i));
        }
        segment.putLong(at + last, (long) LONGS.get(bytes, from + last));
    }

    private void copy(long position, byte[] bytes, int from, int length) {
        for (int done = 0; done < length; ) {
            long next = position + done;
            int step = Math.min(length - done, SEGMENT_BYTES - within(next));
            segmentAt(next).put(within(next), bytes, from + done, step);
            done += step;
        }
    }

    void read(long position, byte[] target, int length) {
        for (int done = 0; done < length; ) {
            long at = position + done;
            int step = Math.min(length - done, SEGMENT_BYTES - within(at));
            segmentAt(at).get(within(at), target, done, step);
            done += step;
        }
    }

    /** Whether the file holds {@code bytes[from, from + length)} at {@code position}. */
    boolean matches(long position, byte[] bytes, int from, int length) {
        int at = within(position);
        if (length < Long.BYTES || length > SEGMENT_BYTES - at) {
            return matchesBytewise(position, bytes, from, length);
        }
        ByteBuffer segment = segmentAt(position);
        int last = length - Long.BYTES;
        long difference = segment.getLong(at + last) ^ (long) LONGS.get(bytes, from + last);
        for (int i = 0; i < last; i += Long.BYTES) {
            difference |= segment.getLong(at + i) ^ (long) LONGS.get(bytes, from + i);
        }
        return difference == 0;
    }

    private boolean matchesBytewise(long position, byte[] bytes, int from, int length) {
        for (int i = 0; i < length; i++) {
            if (getByte(position + i) != bytes[from + i]) {
                return false;
            }
        }
        return true;
    }

    void addTo(Checksum checksum, long from, long to) {
        for (long at = from; at < to; ) {
            int step = (int) Math.min(to - at, SEGMENT_BYTES - within(at));
            checksum.update(segmentAt(at).slice(within(at), step));
            at += step;
        }
    }

    /** Moves the bytes {@code [from, to)} towards the end of the file and leaves zeros behind. */
    void shift(long from, long to, long distance) {
        for (long end = to; end > from; ) {
            int step = (int) Math.min(end - from, Math.min(within(end - 1), within(end + distance - 1)) + 1);
            end -= step;
            segmentAt(end + distance).put(within(end + distance), segmentAt(end), within(end), step);
        }
        for (long at = from, end = Math.min(to, from + distance); at < end; ) {
            int step = stepWithinHugePage(at, end);
            segmentAt(at).put(within(at), ZEROS, 0, step);
            at += step;
        }
    }

    @Override
    public void close() {
        unmap();
        closed = true;
    }

    private void unmap() {
        segments = UNMAPPED;
        first = NOTHING;
        mappedBytes = 0;
        size = 0;
    }

    private static int stepWithinHugePage(long from, long to) {
        return (int) Math.min(to - from, HUGE_PAGE_BYTES - from % HUGE_PAGE_BYTES);
    }

    /** While a file has one segment, the compiler lifts the buffer's own checks out of the loops that read it. */
    private ByteBuffer segmentAt(long position) {
        return position < SEGMENT_BYTES ? first : segments[segment(position)];
    }

    private static int segment(long position) {
        return (int) (position >>> SEGMENT_BITS);
    }

    private static int within(long position) {
        return (int) position & (SEGMENT_BYTES - 1);
    }
}
