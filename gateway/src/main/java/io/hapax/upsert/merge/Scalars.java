package io.hapax.upsert.merge;

import io.hapax.types.ColumnType;
import io.hapax.types.ColumnType.Kind;
import io.netty.buffer.ByteBuf;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.RoundingMode;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Optional;
import java.util.function.DoubleBinaryOperator;

/** Order and arithmetic on RowBinary values. A result that its type cannot hold throws {@link ArithmeticException}. */
final class Scalars {
    private Scalars() {}

    static boolean isNumber(ColumnType type) {
        return switch (type.kind()) {
            case SIGNED, UNSIGNED, DECIMAL -> true;
            case FLOAT -> type.width() >= Float.BYTES;
            default -> false;
        };
    }

    /** Empty for a type without an order. */
    static Optional<Comparator<Value>> order(ColumnType type) {
        return switch (type.kind()) {
            case FLOAT ->
                isNumber(type) ? Optional.of(Comparator.comparingDouble(Scalars::floating)) : Optional.empty();
            case STRING -> Optional.of(Comparator.comparing(Value::content, Scalars::compareBytes));
            case FIXED_STRING -> Optional.of(Scalars::compareBytes);
            case SIGNED, UNSIGNED, DECIMAL, DATE, DATE32, DATE_TIME, DATE_TIME64, TIME ->
                Optional.of(
                        fitsLong(type)
                                ? Comparator.comparingLong(value -> small(type, value))
                                : Comparator.comparing(value -> large(type, value)));
            default -> Optional.empty();
        };
    }

    private static int compareBytes(Value one, Value other) {
        return Arrays.compareUnsigned(one.bytes(), one.from(), one.to(), other.bytes(), other.from(), other.to());
    }

    static Fold sum(ColumnType type) {
        if (type.kind() == Kind.FLOAT) {
            return floatingFold(Double::sum);
        }
        var range = Range.of(type);
        if (!fitsLong(type)) {
            return (stored, given, out) -> range.write(large(type, stored).add(large(type, given)), out);
        }
        long least = range.least.longValueExact();
        long most = range.most.longValueExact();
        return (stored, given, out) -> {
            long sum = Math.addExact(small(type, stored), small(type, given));
            require(sum >= least && sum <= most);
            write(sum, stored.length(), out);
        };
    }

    static Fold product(ColumnType type) {
        if (type.kind() == Kind.FLOAT) {
            return floatingFold((one, other) -> one * other);
        }
        var range = Range.of(type);
        int scale = type.parameters().scale();
        return (stored, given, out) -> range.write(
                new BigDecimal(large(type, stored).multiply(large(type, given)), scale)
                        .setScale(0, RoundingMode.HALF_UP)
                        .toBigInteger(),
                out);
    }

    private static Fold floatingFold(DoubleBinaryOperator operator) {
        return (stored, given, out) -> {
            boolean single = stored.length() == Float.BYTES;
            double exact = operator.applyAsDouble(floating(stored), floating(given));
            double result = single ? (float) exact : exact;
            require(Double.isFinite(result) || !Double.isFinite(floating(stored)) || !Double.isFinite(floating(given)));
            write(
                    single ? Float.floatToIntBits((float) result) : Double.doubleToLongBits(result),
                    stored.length(),
                    out);
        };
    }

    private record Range(BigInteger least, BigInteger most, int width) {
        static Range of(ColumnType type) {
            BigInteger end = type.kind() == Kind.DECIMAL
                    ? BigInteger.TEN.pow(type.parameters().precision())
                    : BigInteger.TWO.pow(type.width() * Byte.SIZE - (isUnsigned(type) ? 0 : 1));
            BigInteger most = end.subtract(BigInteger.ONE);
            BigInteger least = isUnsigned(type) ? BigInteger.ZERO : (type.kind() == Kind.DECIMAL ? most : end).negate();
            return new Range(least, most, type.width());
        }

        void write(BigInteger number, ByteBuf out) {
            require(number.compareTo(least) >= 0 && number.compareTo(most) <= 0);
            for (int at = 0; at < width; at += Long.BYTES) {
                Scalars.write(number.shiftRight(at * Byte.SIZE).longValue(), Math.min(width, Long.BYTES), out);
            }
        }
    }

    private static void require(boolean fits) {
        if (!fits) {
            throw new ArithmeticException();
        }
    }

    private static boolean isUnsigned(ColumnType type) {
        return type.kind() == Kind.UNSIGNED || type.kind() == Kind.DATE || type.kind() == Kind.DATE_TIME;
    }

    private static boolean fitsLong(ColumnType type) {
        return type.width() < Long.BYTES || (type.width() == Long.BYTES && !isUnsigned(type));
    }

    static long small(ColumnType type, Value value) {
        int unused = Long.SIZE - value.length() * Byte.SIZE;
        return isUnsigned(type) ? bits(value) : bits(value) << unused >> unused;
    }

    static BigInteger large(ColumnType type, Value value) {
        var bigEndian = new byte[value.length()];
        for (int i = 0; i < bigEndian.length; i++) {
            bigEndian[i] = value.bytes()[value.to() - 1 - i];
        }
        return isUnsigned(type) ? new BigInteger(1, bigEndian) : new BigInteger(bigEndian);
    }

    static double floating(Value value) {
        long bits = bits(value);
        return value.length() == Float.BYTES ? Float.intBitsToFloat((int) bits) : Double.longBitsToDouble(bits);
    }

    static long bits(Value value) {
        long bits = 0;
        for (int at = value.to() - 1; at >= value.from(); at--) {
            bits = bits << Byte.SIZE | (value.bytes()[at] & 0xFF);
        }
        return bits;
    }

    /** Writes the lowest bytes of the number. */
    static void write(long number, int width, ByteBuf out) {
        out.writeLongLE(number).writerIndex(out.writerIndex() - Long.BYTES + width);
    }

    static void writeVarint(int number, ByteBuf out) {
        int rest = number;
        for (; rest > 0x7F; rest >>>= 7) {
            out.writeByte(rest | 0x80);
        }
        out.writeByte(rest);
    }
}
