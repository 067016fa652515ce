package io.hapax.scan;

/**
 * How a server reads the numbers that releases and settings disagree on.
 *
 * @param preciseFloats whether text becomes the nearest floating-point number, as it does from 26.7
 * @param bareTicks whether an unquoted integer in JSON or Values is sure to count a DateTime64's ticks. Newer releases take
 *     it for seconds.
 */
public record NumberParsing(boolean preciseFloats, boolean bareTicks) {
    /** For rows with neither floats nor ticks in their text, and for keys, which are never floats. */
    public static final NumberParsing UNASKED = new NumberParsing(true, false);
}
