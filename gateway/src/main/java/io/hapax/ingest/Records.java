package io.hapax.ingest;

import java.util.Arrays;

/**
 * The values of some records, one after another in one array. Each ends with a line break, added if need be, so that
 * neighbours which hold one row of text each can be scanned as one body. For one thread at a time.
 */
public final class Records {
    private byte[] bytes;
    private int[] spans = new int[64];
    private int size;
    private int count;

    public Records(int expectedBytes) {
        bytes = new byte[expectedBytes];
    }

    /** Adds the record {@code source[from, to)}. An empty one holds no rows. */
    public void add(byte[] source, int from, int to) {
        int length = to - from;
        if (length >= bytes.length - size) {
            bytes = Arrays.copyOf(bytes, Math.max(size + length + 1, bytes.length + bytes.length / 2));
        }
        if (2 * count == spans.length) {
            spans = Arrays.copyOf(spans, 2 * spans.length);
        }
        System.arraycopy(source, from, bytes, size, length);
        spans[2 * count] = size;
        size += length;
        spans[2 * count++ + 1] = size;
        if (length > 0 && bytes[size - 1] != '\n') {
            bytes[size++] = '\n';
        }
    }

    public void addEmpty() {
        add(bytes, 0, 0);
    }

    /** Empties the list and keeps its arrays. */
    public void clear() {
        size = 0;
        count = 0;
    }

    public int count() {
        return count;
    }

    public int sizeBytes() {
        return size;
    }

    /** The shared array, which callers must not change. */
    public byte[] bytes() {
        return bytes;
    }

    public int start(int index) {
        return spans[2 * index];
    }

    public int end(int index) {
        return spans[2 * index + 1];
    }

    /** The end of the record with its line break. */
    int lineEnd(int index) {
        return index + 1 < count ? start(index + 1) : size;
    }
}
