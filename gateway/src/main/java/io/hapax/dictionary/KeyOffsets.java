package io.hapax.dictionary;

import java.io.IOException;

/**
 * Where records start in a key file. While all have one size, as with UUIDs and numbers, that is arithmetic. From the
 * first that differs, every eighth offset is noted in a scratch file. One thread at a time.
 */
final class KeyOffsets {
    private static final int INTERVAL = 8;

    private final MappedFile file;
    private int count;
    private int uniformCount;
    private long uniformBytes;

    KeyOffsets(MappedFile file) {
        this.file = file;
    }

    int count() {
        return count;
    }

    void clear() throws IOException {
        file.clear();
        count = 0;
        uniformCount = 0;
    }

    /** Notes the next record. */
    void add(long offset, long recordBytes) throws IOException {
        if (count == 0) {
            uniformBytes = recordBytes;
        }
        if (count == uniformCount && recordBytes == uniformBytes) {
            uniformCount++;
        } else if (recordsPastNoted(count) == 0) {
            long word = ((long) count - uniformCount) / INTERVAL;
            file.ensure((word + 1) * Long.BYTES);
            file.putWord(word, offset);
        }
        count++;
    }

    /** The offset of the nearest record, at or before this one, whose offset is known. */
    long noted(int ordinal) {
        return ordinal < uniformCount ? ordinal * uniformBytes : file.getWord((ordinal - uniformCount) / INTERVAL);
    }

    /** How many records lie between that one and this one. */
    int recordsPastNoted(int ordinal) {
        return ordinal < uniformCount ? 0 : (ordinal - uniformCount) % INTERVAL;
    }
}
