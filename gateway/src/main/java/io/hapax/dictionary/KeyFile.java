package io.hapax.dictionary;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.zip.CRC32C;

/**
 * One shard's keys in order of arrival, each a record of varint length and bytes. One thread at a time.
 *
 * <p>The newest records are in a tail buffer, which reaches the file through {@code write} so that a full disk is an
 * exception. Older ones are read through the mapping. No record lies partly in both.
 */
final class KeyFile {
    private static final int TAIL_BYTES = 256 << 10;
    private static final int MAX_VARINT_BYTES = 5;
    private static final int CACHE_LINE_BYTES = 64;

    private final MappedFile file;
    private final KeyOffsets offsets;
    private final CRC32C checksum = new CRC32C();

    private byte[] tail = {};
    private long tailStart;
    private int tailSize;
    private int tailWritten;

    // The record behind the last one compared, so that reading in order never searches.
    private int nextOrdinal;
    private long nextOffset;

    KeyFile(MappedFile file, KeyOffsets offsets) {
        this.file = file;
        this.offsets = offsets;
    }

    int count() {
        return offsets.count();
    }

    long bytes() {
        return tailStart + tailSize;
    }

    /** Hands every key to the operating system, and returns the checksum of them all. */
    int flush() throws IOException {
        int length = tailSize - tailWritten;
        file.write(tailStart + tailWritten, ByteBuffer.wrap(tail, tailWritten, length));
        checksum.update(tail, tailWritten, length);
        tailWritten = tailSize;
        return (int) checksum.getValue();
    }

    void clear() throws IOException {
        file.truncate(0);
        offsets.clear();
        checksum.reset();
        tailStart = 0;
        tailSize = 0;
        tailWritten = 0;
        nextOrdinal = 0;
        nextOffset = 0;
    }

    /** Takes up the file, cut back to the extent. If that fails, it must be cleared. */
    boolean recover(Extent extent) throws IOException {
        long end = extent.bytes();
        if (end <= 0 || file.fileBytes() < end) {
            return false;
        }
        file.truncate(end);
        file.map(end);
        offsets.clear();
        tailStart = end;
        long offset = 0;
        // Piece by piece, so that the walk finds in the cache what the checksum has just read.
        for (long from = 0; from < end; from += TAIL_BYTES) {
            long to = Math.min(end, from + TAIL_BYTES);
            file.addTo(checksum, from, to);
            while (offset < to) {
                int length = lengthAt(offset);
                if (length < 0 || count() == extent.count()) {
                    return false;
                }
                offsets.add(offset, recordBytes(length));
                offset += recordBytes(length);
            }
        }
        return offset == end && count() == extent.count() && flush() == extent.keyChecksum();
    }

    void append(byte[] bytes, int from, int length) throws IOException {
        if (length + MAX_VARINT_BYTES > tail.length - tailSize) {
            makeRoom(length + MAX_VARINT_BYTES);
        }
        offsets.add(bytes(), recordBytes(length));
        int at = tailSize;
        int rest = length;
        for (; rest >= 0x80; rest >>>= 7) {
            tail[at++] = (byte) (rest | 0x80);
        }
        tail[at++] = (byte) rest;
        System.arraycopy(bytes, from, tail, at, length);
        tailSize = at + length;
    }

    private void makeRoom(int needed) throws IOException {
        if (tailSize + needed > TAIL_BYTES) {
            flush();
            tailStart += tailSize;
            tailSize = 0;
            tailWritten = 0;
            if (tailStart > file.mappedBytes()) {
                file.map(MappedFile.withHeadroom(tailStart));
            }
        }
        if (tailSize + needed > tail.length) {
            tail = Arrays.copyOf(tail, Math.max(tailSize + needed, Math.min(4 * tail.length, TAIL_BYTES)));
        }
    }

    /** Whether the key with this ordinal is {@code bytes[from, from + length)}. */
    boolean matches(int ordinal, byte[] bytes, int from, int length) {
        long offset = offsetOf(ordinal);
        if (lengthAt(offset) != length) {
            return false;
        }
        nextOrdinal = ordinal + 1;
        nextOffset = offset + recordBytes(length);
        long start = nextOffset - length;
        if (offset < tailStart) {
            return file.matches(start, bytes, from, length);
        }
        int at = (int) (start - tailStart);
        return Arrays.equals(tail, at, at + length, bytes, from, from + length);
    }

    /** Loads the memory where the search for this key starts; see {@link HashIndex#touch}. */
    long touch(int ordinal, int length) {
        long first = offsets.noted(ordinal);
        long last = Math.min(first + (offsets.recordsPastNoted(ordinal) + 1L) * (length + 1), bytes()) - 1;
        long sum = byteAt(last);
        for (long at = first; at < last; at += CACHE_LINE_BYTES) {
            sum += byteAt(at);
        }
        return sum;
    }

    byte[] get(int ordinal) {
        long offset = offsetOf(ordinal);
        var key = new byte[lengthAt(offset)];
        read(offset + recordBytes(key.length) - key.length, key, key.length);
        return key;
    }

    void read(long offset, byte[] target, int length) {
        int mapped = (int) Math.max(0, Math.min(length, tailStart - offset));
        file.read(offset, target, mapped);
        if (mapped < length) {
            System.arraycopy(tail, (int) (offset + mapped - tailStart), target, mapped, length - mapped);
        }
    }

    private long offsetOf(int ordinal) {
        if (ordinal == nextOrdinal) {
            return nextOffset;
        }
        long offset = offsets.noted(ordinal);
        for (int i = offsets.recordsPastNoted(ordinal); i > 0; i--) {
            offset += recordBytes(lengthAt(offset));
        }
        return offset;
    }

    /** Negative where a damaged file holds no length. */
    private int lengthAt(long offset) {
        byte first = byteAt(offset);
        return first >= 0 ? first : longLengthAt(offset);
    }

    private int longLengthAt(long offset) {
        int length = 0;
        for (int i = 0; i < MAX_VARINT_BYTES && offset + i < bytes(); i++) {
            byte next = byteAt(offset + i);
            length |= (next & 0x7F) << (7 * i);
            if (next >= 0) {
                return length;
            }
        }
        return -1;
    }

    private byte byteAt(long offset) {
        return offset < tailStart ? file.getByte(offset) : tail[(int) (offset - tailStart)];
    }

    private static long recordBytes(int length) {
        return length < 0x80 ? length + 1L : length + (38L - Integer.numberOfLeadingZeros(length)) / 7;
    }
}
