package io.hapax.scan;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.rows.BinaryBuffer;
import java.util.regex.Pattern;

/** Reads a plain decimal number as the nearest floating-point one, or throws StopScan. */
final class Floats {
    private static final Pattern PLAIN = Pattern.compile("-?\\d{1,40}(\\.\\d{1,40})?([eE][-+]?\\d{1,3})?");

    /** With no more digits than these, the number and its power of ten are exact, and so one division rounds correctly. */
    private static final int EXACT_FLOAT_DIGITS = 7;

    private static final int EXACT_DOUBLE_DIGITS = 15;

    private Floats() {}

    static void put(int width, byte[] text, int from, int to, BinaryBuffer out) {
        boolean single = width == Float.BYTES;
        int start = from < to && text[from] == '-' ? from + 1 : from;
        long digits = 0;
        long divisor = 0;
        boolean quick = start < to && to - start <= (single ? EXACT_FLOAT_DIGITS : EXACT_DOUBLE_DIGITS);
        for (int at = start; quick && at < to; at++) {
            if (Input.isDigit(text[at])) {
                digits = 10 * digits + text[at] - '0';
                divisor *= 10;
            } else {
                quick = text[at] == '.' && divisor == 0 && at > start && at < to - 1;
                divisor = 1;
            }
        }
        double value = quick
                ? (start > from ? -1.0 : 1.0)
                        * (single
                                ? (float) digits / (float) Math.max(divisor, 1)
                                : (double) digits / (double) Math.max(divisor, 1))
                : parse(single, new String(text, from, to - from, UTF_8));
        out.putNumber(single ? Float.floatToIntBits((float) value) : Double.doubleToLongBits(value), width);
    }

    private static double parse(boolean single, String text) {
        StopScan.require(PLAIN.matcher(text).matches(), FallbackReason.KEY_SPELLING);
        double value = single ? Float.parseFloat(text) : Double.parseDouble(text);
        StopScan.require(Double.isFinite(value), FallbackReason.KEY_SPELLING);
        return value;
    }
}
