package io.hapax.scan;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.IOException;
import java.io.OutputStream;
import java.util.Arrays;

/**
 * The places where Values give a Bool as 1 or 0, as JDBC does. ClickHouse reads those only as expressions, so they are
 * written as words. Filled by the scanning thread, and never changed once its batch exists.
 */
final class BoolDigits {
    private static final byte[] TRUE = "true".getBytes(US_ASCII);
    private static final byte[] FALSE = "false".getBytes(US_ASCII);

    private int[] places = {};
    private int count;

    /** Places must be added in ascending order. */
    void add(int place) {
        if (count == places.length) {
            places = Arrays.copyOf(places, 2 * count + 8);
        }
        places[count++] = place;
    }

    /** Writes {@code bytes[from, to)}, respelled. */
    void write(byte[] bytes, int from, int to, OutputStream out) throws IOException {
        int at = from;
        int found = Arrays.binarySearch(places, 0, count, from);
        for (int i = found < 0 ? -found - 1 : found; i < count && places[i] < to; i++) {
            out.write(bytes, at, places[i] - at);
            out.write(bytes[places[i]] == '1' ? TRUE : FALSE);
            at = places[i] + 1;
        }
        out.write(bytes, at, to - at);
    }
}
