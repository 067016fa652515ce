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
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.zip.Checksum;

/**
 * A file of any size, seen through memory mappings. One thread at a time.
 *
 * <p>A store to a mapped page that has no room on disk is a bus error. So stores go only to bytes that {@link
 * #allocate} has written, where a full disk is an ordinary exception.
 */
final class MappedFile implements Closeable {
    private static final int SEGMENT_BITS = 25;
    private static final int SEGMENT_BYTES = 1 << SEGMENT_BITS;
    private static final MappedByteBuffer[] UNMAPPED = {};
    private static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

    /** Aligned writes of this size let Linux back the file with huge pages, which spares random reads TLB misses. */
    private static final int HUGE_PAGE_BYTES = 2 << 20;

    private static final ByteBuffer ZEROS = ByteBuffer.allocateDirect(HUGE_PAGE_BYTES);

    private final FileChannel channel;
    private MappedByteBuffer[] segments = UNMAPPED;
    private long mappedBytes;

    MappedFile(Path path) throws IOException {
        channel = FileChannel.open(path, CREATE, READ, WRITE);
    }

    long fileBytes() throws IOException {
        return channel.size();
    }

    long mappedBytes() {
        return mappedBytes;
    }

    /** Maps the first {@code size} bytes. A shorter file is extended by a hole. */
    void map(long size) throws IOException {
        if (size <= mappedBytes) {
            return;
        }
        segments = Arrays.copyOf(segments, segment(size - 1) + 1);
        for (int i = segment(mappedBytes); i < segments.length; i++) {
            long start = (long) i << SEGMENT_BITS;
            segments[i] = channel.map(FileChannel.MapMode.READ_WRITE, start, Math.min(SEGMENT_BYTES, size - start));
            segments[i].order(ByteOrder.LITTLE_ENDIAN);
        }
        mappedBytes = size;
    }

    /** A size to map for a file that has reached {@code size} and grows on, such that remapping stays rare. */
    static long withHeadroom(long size) {
        return Math.min(2 * size, (long) (segment(size) + 1) << SEGMENT_BITS);
    }

    /** Extends the mapped part to {@code size} with zeros that have their room on disk. */
    void allocate(long size) throws IOException {
        for (long at = mappedBytes; at < size; ) {
            int length = (int) Math.min(size - at, HUGE_PAGE_BYTES - at % HUGE_PAGE_BYTES);
            write(at, ZEROS.slice(0, length));
            at += length;
        }
        map(size);
    }

    void write(long position, ByteBuffer bytes) throws IOException {
        for (long at = position; bytes.hasRemaining(); ) {
            at += channel.write(bytes, at);
        }
    }

    /** Cuts the file and drops its mappings. That frees memory and disk at once, without waiting for the collector. */
    void truncate(long size) throws IOException {
        unmap();
        channel.truncate(size);
    }

    byte getByte(long position) {
        return segments[segment(position)].get(within(position));
    }

    /** The file as an array of longs, none of which spans two segments. */
    long getWord(long index) {
        return segments[segment(index << 3)].getLong(within(index << 3));
    }

    void putWord(long index, long value) {
        segments[segment(index << 3)].putLong(within(index << 3), value);
    }

    void read(long position, byte[] target, int length) {
        for (int done = 0; done < length; ) {
            long at = position + done;
            int step = Math.min(length - done, SEGMENT_BYTES - within(at));
            segments[segment(at)].get(within(at), target, done, step);
            done += step;
        }
    }

    /** Whether the file holds {@code bytes[from, from + length)} at {@code position}. */
    boolean matches(long position, byte[] bytes, int from, int length) {
        int at = within(position);
        if (length < Long.BYTES || length > SEGMENT_BYTES - at) {
            return matchesBytewise(position, bytes, from, length);
        }
        MappedByteBuffer segment = segments[segment(position)];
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
            checksum.update(segments[segment(at)].slice(within(at), step));
            at += step;
        }
    }

    /** Moves the bytes {@code [from, to)} towards the end of the file and leaves zeros behind. */
    void shift(long from, long to, long distance) {
        for (long end = to; end > from; ) {
            int step = (int) Math.min(end - from, Math.min(within(end - 1), within(end + distance - 1)) + 1);
            end -= step;
            segments[segment(end + distance)].put(within(end + distance), segments[segment(end)], within(end), step);
        }
        for (long at = from, end = Math.min(to, from + distance); at < end; ) {
            int step = (int) Math.min(end - at, HUGE_PAGE_BYTES - at % HUGE_PAGE_BYTES);
            segments[segment(at)].put(within(at), ZEROS, 0, step);
            at += step;
        }
    }

    @Override
    public void close() throws IOException {
        unmap();
        channel.close();
    }

    private void unmap() {
        segments = UNMAPPED;
        mappedBytes = 0;
    }

    private static int segment(long position) {
        return (int) (position >>> SEGMENT_BITS);
    }

    private static int within(long position) {
        return (int) position & (SEGMENT_BYTES - 1);
    }
}
