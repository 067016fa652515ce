package io.hapax.scan;

import java.io.IOException;
import java.io.OutputStream;
import java.util.Arrays;

/**
 * The places where Values have a {@link JdbcExpression}, which is written as a literal. Filled by the scanning thread,
 * and never changed once its batch exists.
 */
final class Respellings {
    private int[] places = {};
    private JdbcExpression[] expressions = {};
    private int count;

    /** Places must be added in ascending order. */
    void add(int place, JdbcExpression expression) {
        if (count == places.length) {
            places = Arrays.copyOf(places, 2 * count + 8);
            expressions = Arrays.copyOf(expressions, places.length);
        }
        places[count] = place;
        expressions[count++] = expression;
    }

    /** Writes {@code bytes[from, to)}, respelled. */
    void write(byte[] bytes, int from, int to, OutputStream out) throws IOException {
        int at = from;
        int found = Arrays.binarySearch(places, 0, count, from);
        for (int i = found < 0 ? -found - 1 : found; i < count && places[i] < to; i++) {
            out.write(bytes, at, places[i] - at);
            out.write(expressions[i].literal(bytes, places[i]));
            at = places[i] + expressions[i].length;
        }
        out.write(bytes, at, to - at);
    }
}
