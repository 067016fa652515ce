package io.hapax.dictionary;

import static io.hapax.dictionary.MappedFile.CACHE_LINE_BYTES;

import java.io.IOException;
import java.util.zip.CRC32C;

/**
 * One bucket's keys in order of arrival, as {@link KeyRecords}. Their size and checksum are those of plain records, so they do
 * not depend on which are packed. One thread at a time.
 */
final class KeyFile {
    /** The checksum is taken in pieces that are still in the processor's cache. */
    private static final int PIECE_BYTES = 256 << 10;

    private static final int MAX_VARINT_BYTES = 5;
    private static final int LINES_TOUCHED_PER_KEY = 6;

    private final MappedFile file;
    private final KeyOffsets offsets;
    private final CRC32C checksum = new CRC32C();

    private final long[] touching = new long[LINES_TOUCHED_PER_KEY * DictionaryBucket.GROUP];

    private final byte[] packed = new byte[KeyRecords.MAX_PACKED_KEY_BYTES];

    private long bytes;
    private long plainBytes;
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

    long plainBytes() {
        return plainBytes;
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
        plainBytes = 0;
        checksummedBytes = 0;
        nextOrdinal = 0;
        nextOffset = 0;
    }

    /** Takes up the file, cut back to the end. If that fails, it must be cleared. */
    boolean recover(BucketEnd end) throws IOException {
        if (end.count() <= 0) {
            return false;
        }
        file.adopt(Math.min(file.fileBytes(), end.bytes()));
        offsets.clear();
        var key = new byte[KeyRecords.MAX_PACKED_KEY_BYTES];
        while (bytes < file.size() && count() < end.count()) {
            int length = lengthAt(bytes);
            long size = recordBytesAt(bytes);
            if (length < 0 || size > file.size() - bytes) {
                return false;
            }
            if (isPackedAt(bytes)) {
                file.read(bytes, packed, (int) size);
                notePacked(key, 0, KeyRecords.unpack(packed, 0, key));
            } else {
                note(length, size);
            }
        }
        boolean whole = plainBytes == end.bytes() && count() == end.count() && checksum() == end.keyChecksum();
        if (bytes < file.size()) {
            file.adopt(bytes);
        }
        return whole;
    }

    void append(byte[] source, int from, int length) throws IOException {
        file.ensure(bytes + KeyRecords.plainBytes(length));
        if (KeyRecords.pack(source, from, length, packed)) {
            file.write(bytes, packed, 0, KeyRecords.packedBytes(length));
            notePacked(source, from, length);
            return;
        }
        long at = bytes;
        int rest = length;
        for (; rest >= 0x80; rest >>>= 7) {
            file.putByte(at++, (byte) (rest | 0x80));
        }
        file.putByte(at++, (byte) rest);
        file.write(at, source, from, length);
        note(length, at + length - bytes);
    }

    /** Takes the record that follows the last one. */
    private void note(int length, long recordBytes) throws IOException {
        offsets.add(bytes, recordBytes);
        bytes += recordBytes;
        plainBytes += KeyRecords.plainBytes(length);
        if (bytes - checksummedBytes >= PIECE_BYTES) {
            checksumTo(bytes);
        }
    }

    private void notePacked(byte[] key, int from, int length) throws IOException {
        checksumTo(bytes);
        checksum.update(length);
        checksum.update(key, from, length);
        checksummedBytes += KeyRecords.packedBytes(length);
        note(length, KeyRecords.packedBytes(length));
    }

    /** Whether the key with this ordinal is {@code source[from, from + length)}. */
    boolean matches(int ordinal, byte[] source, int from, int length) {
        long offset = offsetOf(ordinal);
        if (lengthAt(offset) != length) {
            return false;
        }
        boolean isPacked = isPackedAt(offset);
        nextOrdinal = ordinal + 1;
        nextOffset = offset + (isPacked ? KeyRecords.packedBytes(length) : KeyRecords.plainBytes(length));
        return isPacked
                ? KeyRecords.pack(source, from, length, packed)
                        && file.matches(offset, packed, 0, KeyRecords.packedBytes(length))
                : file.matches(nextOffset - length, source, from, length);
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
        if (isPackedAt(offset)) {
            read(offset, packed, KeyRecords.packedBytes(key.length));
            KeyRecords.unpack(packed, 0, key);
        } else {
            read(offset + KeyRecords.plainBytes(key.length) - key.length, key, key.length);
        }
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
            offset += recordBytesAt(offset);
        }
        return offset;
    }

    private boolean isPackedAt(long offset) {
        byte first = file.getByte(offset);
        return first < 0 && offset + 1 < file.size() && KeyRecords.isPacked(first, file.getByte(offset + 1));
    }

    private long recordBytesAt(long offset) {
        return isPackedAt(offset) ? KeyRecords.packedBytes(lengthAt(offset)) : KeyRecords.plainBytes(lengthAt(offset));
    }

    /** Negative where a damaged file holds no length. */
    private int lengthAt(long offset) {
        byte first = file.getByte(offset);
        return first >= 0 ? first : longLengthAt(offset);
    }

    private int longLengthAt(long offset) {
        int length = 0;
        for (int i = 0; i < MAX_VARINT_BYTES && offset + i < file.size(); i++) {
            byte next = file.getByte(offset + i);
            length |= (next & 0x7F) << (7 * i);
            if (next >= 0) {
                return length;
            }
        }
        return -1;
    }
}
