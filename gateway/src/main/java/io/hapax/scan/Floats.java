package io.hapax.scan;

import com.fasterxml.jackson.core.io.NumberInput;
import io.hapax.rows.BinaryBuffer;
import java.nio.charset.StandardCharsets;

/** Reads a plain decimal number as the floating-point one that ClickHouse would store, or throws StopScan. */
final class Floats {
    private static final int MAX_LENGTH = 80;

    /** With no more digits than these, the number and its power of ten are exact, and so one division rounds correctly. */
    private static final int EXACT_FLOAT_DIGITS = 7;

    private static final int EXACT_DOUBLE_DIGITS = 15;

    /** In units of the last place. ClickHouse's error is under a thousandth, so it rounds all nearer values as Java does. */
    private static final double CERTAIN_ROUNDING = 0.499;

    private Floats() {}

    /**
     * @param precise whether to give the nearest number. Otherwise the whole part and the fraction are rounded apart
     *     and added, as ClickHouse does before 26.7, which makes 1.118 into 1.1179999999999999.
     */
    static void put(int width, boolean precise, byte[] text, int from, int to, BinaryBuffer out) {
        boolean single = width == Float.BYTES;
        int start = from < to && text[from] == '-' ? from + 1 : from;
        int point = Numbers.digitsEnd(text, start, to);
        int end = point < to && text[point] == '.' ? Numbers.digitsEnd(text, point + 1, to) : point;
        int decimals = Math.max(0, end - point - 1);
        require(point > start && end != point + 1 && to - from <= MAX_LENGTH);

        double value;
        if (!precise) {
            require(end == to && point - start <= EXACT_DOUBLE_DIGITS && decimals <= EXACT_DOUBLE_DIGITS);
            // Its constant for the tenth decimal is less exact than the others.
            require(decimals != 10);
            long whole = Numbers.magnitude(text, start, point, 0);
            double fraction = fraction(Numbers.magnitude(text, point, end, 0), Numbers.powerOfTen(decimals));
            value = single ? (float) whole + (float) fraction : (double) whole + fraction;
        } else if (end == to && point - start + decimals <= (single ? EXACT_FLOAT_DIGITS : EXACT_DOUBLE_DIGITS)) {
            long digits = Numbers.magnitude(text, start, end, 0);
            long divisor = Numbers.powerOfTen(decimals);
            value = single ? (float) digits / (float) divisor : (double) digits / (double) divisor;
        } else {
            require(end == to || isExponent(text, end, to));
            var number = new String(text, start, to - start, StandardCharsets.ISO_8859_1);
            value = single ? NumberInput.parseFloat(number, true) : NumberInput.parseDouble(number, true);
            // Releases disagree on what is out of range.
            require(Double.isFinite(value)
                    && (value >= (single ? Float.MIN_NORMAL : Double.MIN_NORMAL)
                            || (value == 0 && end == to && !single)));
        }
        value = start > from ? -value : value;
        out.putNumber(single ? Float.floatToRawIntBits((float) value) : Double.doubleToRawLongBits(value), width);
    }

    /** ClickHouse multiplies by a rounded power of ten, in a wider type that differs from one processor to the next. */
    private static double fraction(long digits, long divisor) {
        double quotient = (double) digits / (double) divisor;
        double remainder = Math.fma(quotient, (double) divisor, (double) -digits);
        require(Math.abs(remainder) <= CERTAIN_ROUNDING * Math.ulp(quotient) * (double) divisor);
        return quotient;
    }

    private static boolean isExponent(byte[] text, int at, int to) {
        int digits = at + 1 < to && (text[at + 1] == '-' || text[at + 1] == '+') ? at + 2 : at + 1;
        return (text[at] | 0x20) == 'e' && digits < to && to - digits <= 3 && Numbers.digitsEnd(text, digits, to) == to;
    }

    private static void require(boolean condition) {
        Scan.require(condition, FallbackReason.KEY_SPELLING);
    }
}
