package io.hapax.types;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.List;

/** Finds the ends of RowBinary values. Every value takes at least a byte, so the time is linear in the input. */
public final class BinaryValues {
    /** The bytes end inside the value. */
    public static final int CUT_SHORT = -1;

    /** The value is malformed, nested too deep, or of a type that only ClickHouse can read. */
    public static final int UNREADABLE = -2;

    public static final BinaryValues DEFAULT = new BinaryValues(false);

    /** As under {@code input_format_binary_read_json_as_string}. */
    public static final BinaryValues JSON_AS_STRING = new BinaryValues(true);

    private static final int MAX_VARINT_BYTES = 5;
    private static final int NULL_DISCRIMINATOR = 255;

    private final boolean jsonAsString;

    private BinaryValues(boolean jsonAsString) {
        this.jsonAsString = jsonAsString;
    }

    /** The end of the value at {@code from}, or {@link #CUT_SHORT} or {@link #UNREADABLE}. */
    public int skip(ColumnType type, byte[] bytes, int from, int to) {
        return skip(type, bytes, from, to, 0);
    }

    /** The variable-length number at {@code from}, or a negative result as for {@link #skip}. */
    public static int varint(byte[] bytes, int from, int to) {
        long value = 0;
        for (int i = 0; i < MAX_VARINT_BYTES; i++) {
            if (from + i >= to) {
                return CUT_SHORT;
            }
            value |= (bytes[from + i] & 0x7FL) << (7 * i);
            if (bytes[from + i] >= 0) {
                return value > Integer.MAX_VALUE ? UNREADABLE : (int) value;
            }
        }
        return UNREADABLE;
    }

    /** The end of a number that {@link #varint} has read. */
    public static int varintEnd(byte[] bytes, int from) {
        int at = from;
        while (bytes[at] < 0) {
            at++;
        }
        return at + 1;
    }

    /** As {@link #skip}, for a String. */
    public static int skipString(byte[] bytes, int from, int to) {
        if (from < to && bytes[from] >= 0) {
            return advance(from + 1, bytes[from], to);
        }
        int length = varint(bytes, from, to);
        return length < 0 ? length : advance(varintEnd(bytes, from), length, to);
    }

    private static int advance(int from, long length, int to) {
        return length > to - from ? CUT_SHORT : from + (int) length;
    }

    private int skip(ColumnType type, byte[] bytes, int from, int to, int depth) {
        if (type.width() > 0) {
            return advance(from, type.width(), to);
        }
        return type.kind() == ColumnType.Kind.STRING
                ? skipString(bytes, from, to)
                : skipComposite(type, bytes, from, to, depth + 1);
    }

    private int skipComposite(ColumnType type, byte[] bytes, int from, int to, int depth) {
        if (depth > ColumnType.MAX_DEPTH) {
            return UNREADABLE;
        }
        if (from >= to) {
            return CUT_SHORT;
        }
        int first = bytes[from] & 0xFF;
        List<ColumnType> elements = type.elements();
        return switch (type.kind()) {
            case LOW_CARDINALITY, TUPLE -> skipEach(elements, bytes, from, to, depth);
            case NULLABLE ->
                first == 0 ? skip(type.element(), bytes, from + 1, to, depth) : first == 1 ? from + 1 : UNREADABLE;
            case ARRAY, MAP -> skipCounted(elements, bytes, from, to, depth);
            case VARIANT -> {
                if (first < elements.size()) {
                    yield skip(elements.get(first), bytes, from + 1, to, depth);
                }
                yield first == NULL_DISCRIMINATOR ? from + 1 : UNREADABLE;
            }
            case DYNAMIC -> skipDynamic(bytes, from, to, depth);
            case JSON -> jsonAsString ? skipString(bytes, from, to) : skipPaths(type, bytes, from, to, depth);
            default -> UNREADABLE;
        };
    }

    private int skipEach(List<ColumnType> types, byte[] bytes, int from, int to, int depth) {
        int at = from;
        for (int i = 0; i < types.size() && at >= 0; i++) {
            at = skip(types.get(i), bytes, at, to, depth);
        }
        return at;
    }

    private int skipCounted(List<ColumnType> entry, byte[] bytes, int from, int to, int depth) {
        int count = varint(bytes, from, to);
        if (count < 0) {
            return count;
        }
        int at = varintEnd(bytes, from);
        if (entry.size() == 1 && entry.get(0).width() > 0) {
            return advance(at, (long) count * entry.get(0).width(), to);
        }
        for (int i = 0; i < count && at >= 0; i++) {
            at = skipEach(entry, bytes, at, to, depth);
        }
        return at;
    }

    private int skipDynamic(byte[] bytes, int from, int to, int depth) {
        var encoded = new EncodedType(bytes, from, to);
        ColumnType type = encoded.read(depth);
        if (encoded.end() < 0 || type.kind() == ColumnType.Kind.NOTHING) {
            return encoded.end();
        }
        return skip(type, bytes, encoded.end(), to, depth);
    }

    private int skipPaths(ColumnType json, byte[] bytes, int from, int to, int depth) {
        int count = varint(bytes, from, to);
        int at = count < 0 ? count : varintEnd(bytes, from);
        for (int i = 0; i < count && at >= 0; i++) {
            int value = skipString(bytes, at, to);
            if (value < 0) {
                return value;
            }
            int path = varintEnd(bytes, at);
            int typed = json.labels().isEmpty() ? -1 : json.pathIndex(new String(bytes, path, value - path, UTF_8));
            at = typed < 0
                    ? skipDynamic(bytes, value, to, depth)
                    : skip(json.elements().get(typed), bytes, value, to, depth);
        }
        return at;
    }
}
