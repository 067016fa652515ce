package io.hapax.scan;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.hapax.types.ColumnType.Kind;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** What the JDBC driver puts into Values in place of a literal. ClickHouse reads these only as expressions. */
enum JdbcExpression {
    /** A Bool as 1 or 0. */
    BOOL(1),

    /** Any timestamp, as {@code fromUnixTimestamp64Nano(1774832520000000000)}, for a DateTime. */
    SECONDS(Nanos.LENGTH),

    /** The same for a DateTime64. Both types cut off the digits that they have no room for. */
    FRACTIONAL_SECONDS(Nanos.LENGTH);

    private static final byte[] TRUE = "true".getBytes(US_ASCII);
    private static final byte[] FALSE = "false".getBytes(US_ASCII);

    final int length;

    JdbcExpression(int length) {
        this.length = length;
    }

    /** The one that starts at {@code at} in a column of that kind, if any. */
    static @Nullable JdbcExpression at(Input in, int at, Kind kind) {
        return switch (kind) {
            case BOOL -> in.at(at) == '0' || in.at(at) == '1' ? BOOL : null;
            case DATE_TIME -> Nanos.isAt(in, at) ? SECONDS : null;
            case DATE_TIME64 -> Nanos.isAt(in, at) ? FRACTIONAL_SECONDS : null;
            default -> null;
        };
    }

    /** The literal with the same value. The caller must not change it. */
    byte[] literal(byte[] bytes, int at) {
        return this == BOOL ? (bytes[at] == '1' ? TRUE : FALSE) : Nanos.quoted(bytes, at, this == FRACTIONAL_SECONDS);
    }

    /** Only times from 2001 to 2096, which have ten digits of seconds and fit both types. */
    private static final class Nanos {
        private static final byte[] CALL = "fromUnixTimestamp64Nano(".getBytes(US_ASCII);
        private static final int SECOND_DIGITS = 10;
        private static final int FRACTION_DIGITS = 9;
        static final int LENGTH = CALL.length + SECOND_DIGITS + FRACTION_DIGITS + 1;

        static boolean isAt(Input in, int at) {
            if (in.at(at) != CALL[0]) {
                return false;
            }
            int close = in.advance(at, LENGTH) - 1;
            int digits = at + CALL.length;
            return Arrays.equals(in.bytes, at, digits, CALL, 0, CALL.length)
                    && in.bytes[digits] >= '1'
                    && in.bytes[digits] <= '3'
                    && in.skipDigits(digits) == close
                    && in.bytes[close] == ')';
        }

        static byte[] quoted(byte[] bytes, int at, boolean withFraction) {
            int digits = at + CALL.length;
            var text = new byte[SECOND_DIGITS + (withFraction ? 1 + FRACTION_DIGITS : 0) + 2];
            System.arraycopy(bytes, digits, text, 1, SECOND_DIGITS);
            if (withFraction) {
                text[1 + SECOND_DIGITS] = '.';
                System.arraycopy(bytes, digits + SECOND_DIGITS, text, 2 + SECOND_DIGITS, FRACTION_DIGITS);
            }
            text[0] = '\'';
            text[text.length - 1] = '\'';
            return text;
        }
    }
}
