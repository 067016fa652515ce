package io.hapax.dictionary;

import static io.hapax.dictionary.MappedFile.CACHE_LINE_BYTES;

import java.io.IOException;
import java.util.zip.CRC32C;

/** One bucket's keys in order of arrival, each a record of varint length and bytes. One thread at a time. */
final class KeyFile {
    /** The checksum is taken in pieces that are still in the processor's cache. */
    private static final int PIECE_BYTES = 256 << 10;

    private static final int MAX_VARINT_BYTES = 5;
    private static final int LINES_TOUCHED_PER_KEY = 6;

    private final MappedFile file;
    private final KeyOffsets offsets;
    private final CRC32C checksum = new CRC32C();

    private final long[] touching = new long[LINES_TOUCHED_PER_KEY * DictionaryBucket.GROUP];

    private long bytes;
    private long checksummedBytes;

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
        return bytes;
    }

    int checksum() {
        checksumTo(bytes);
        return (int) checksum.getValue();
    }

    private void checksumTo(long end) {
        file.addTo(checksum, checksummedBytes, end);
        checksummedBytes = end;
    }

    void clear() throws IOException {
        file.clear();
        offsets.clear();
        checksum.reset();
        bytes = 0;
        checksummedBytes = 0;
        nextOrdinal = 0;
        nextOffset = 0;
    }

    /** Takes up the file, cut back to the end. If that fails, it must be cleared. */
    boolean recover(BucketEnd end) throws IOException {
        bytes = end.bytes();
        if (bytes <= 0 || file.fileBytes() < bytes) {
            return false;
        }
        file.adopt(bytes);
        offsets.clear();
        long offset = 0;
        while (offset < bytes && count() < end.count()) {
            if (offset >= checksummedBytes) {
                checksumTo(Math.min(bytes, offset + PIECE_BYTES));
            }
            int length = lengthAt(offset);
            if (length < 0) {
                return false;
            }
            offsets.add(offset, recordBytes(length));
            offset += recordBytes(length);
        }
        return offset == bytes && count() == end.count() && checksum() == end.keyChecksum();
    }

    void append(byte[] source, int from, int length) throws IOException {
        file.ensure(bytes + recordBytes(length));
        offsets.add(bytes, recordBytes(length));
        int rest = length;
        for (; rest >= 0x80; rest >>>= 7) {
            file.putByte(bytes++, (byte) (rest | 0x80));
        }
        file.putByte(bytes++, (byte) rest);
        file.write(bytes, source, from, length);
        bytes += length;
        if (bytes - checksummedBytes >= PIECE_BYTES) {
            checksumTo(bytes);
        }
    }

    /** Whether the key with this ordinal is {@code source[from, from + length)}. */
    boolean matches(int ordinal, byte[] source, int from, int length) {
        long offset = offsetOf(ordinal);
        if (lengthAt(offset) != length) {
            return false;
        }
        nextOrdinal = ordinal + 1;
        nextOffset = offset + recordBytes(length);
        return file.matches(nextOffset - length, source, from, length);
    }

    /** Loads the memory that comparing with these keys, at most a {@link DictionaryBucket#GROUP}, will probably need. */
    void touch(int[] ordinals, int count) {
        long meanBytes = Math.min(bytes / Math.max(1, count()), 2 * CACHE_LINE_BYTES);
        int lines = 0;
        for (int i = 0; i < count; i++) {
            long at = offsets.noted(ordinals[i]);
            long end = Math.min(bytes, at + (offsets.recordsPastNoted(ordinals[i]) + 1) * meanBytes);
            for (int line = 1; line < LINES_TOUCHED_PER_KEY && at < end; line++, at += CACHE_LINE_BYTES) {
                touching[lines++] = at;
            }
            touching[lines++] = end - 1;
        }
        file.touch(touching, lines);
    }

    byte[] get(int ordinal) {
        long offset = offsetOf(ordinal);
        var key = new byte[lengthAt(offset)];
        read(offset + recordBytes(key.length) - key.length, key, key.length);
        return key;
    }

    void read(long offset, byte[] target, int length) {
        file.read(offset, target, length);
    }

    /** Where this record starts, or where the next one will. */
    long offsetOf(int ordinal) {
        if (ordinal == nextOrdinal) {
            return nextOffset;
        }
        if (ordinal == count()) {
            return bytes;
        }
        long offset = offsets.noted(ordinal);
        for (int i = offsets.recordsPastNoted(ordinal); i > 0; i--) {
            offset += recordBytes(lengthAt(offset));
        }
        return offset;
    }

    /** Negative where a damaged file holds no length. */
    private int lengthAt(long offset) {
        byte first = file.getByte(offset);
        return first >= 0 ? first : longLengthAt(offset);
    }

    private int longLengthAt(long offset) {
        int length = 0;
        for (int i = 0; i < MAX_VARINT_BYTES && offset + i < bytes(); i++) {
            byte next = file.getByte(offset + i);
            length |= (next & 0x7F) << (7 * i);
            if (next >= 0) {
                return length;
            }
        }
        return -1;
    }

    private static long recordBytes(int length) {
        return length < 0x80 ? length + 1L : length + (38L - Integer.numberOfLeadingZeros(length)) / 7;
    }
}
