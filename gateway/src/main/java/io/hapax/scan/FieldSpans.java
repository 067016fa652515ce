package io.hapax.scan;

/** The start and end of each field of a few rows, so that they can be read column by column. For one thread. */
final class FieldSpans {
    /** The spans, and the rows that they point to, stay in the processor's cache from one column to the next. */
    private static final int MAX_SPANS = 2048;

    private final int rowLength;
    private final int[] bounds;
    private int rows;

    FieldSpans(int fields) {
        rowLength = 2 * fields;
        bounds = new int[Math.max(1, MAX_SPANS / fields) * rowLength];
    }

    /** Copies the start and end of each of a row's fields. */
    void addRow(int[] row) {
        System.arraycopy(row, 0, bounds, rows++ * rowLength, rowLength);
    }

    boolean isFull() {
        return rows * rowLength == bounds.length;
    }

    void clear() {
        rows = 0;
    }

    int rows() {
        return rows;
    }

    /** {@link SpanScanner#OMITTED} if the row lacks the field. */
    int start(int row, int field) {
        return bounds[row * rowLength + 2 * field];
    }

    int end(int row, int field) {
        return bounds[row * rowLength + 2 * field + 1];
    }

    /** Whether the row gives the field, with at least one byte. */
    boolean hasBytes(int row, int field) {
        return start(row, field) != SpanScanner.OMITTED && start(row, field) != end(row, field);
    }

    void set(int row, int field, int start, int end) {
        bounds[row * rowLength + 2 * field] = start;
        bounds[row * rowLength + 2 * field + 1] = end;
    }
}
