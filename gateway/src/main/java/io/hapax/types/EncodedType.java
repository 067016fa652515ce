package io.hapax.types;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.types.ColumnType.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/**
 * Reads the binary form of a type, which precedes each Dynamic value in RowBinary. The result serves to skip that
 * value: it has the right layout, but not the right name. For one thread and one type.
 */
public final class EncodedType {
    /** The types whose codes count up from 0. */
    private static final List<ColumnType> FIRST_CODES = Stream.of(
                    "Nothing",
                    "UInt8",
                    "UInt16",
                    "UInt32",
                    "UInt64",
                    "UInt128",
                    "UInt256",
                    "Int8",
                    "Int16",
                    "Int32",
                    "Int64",
                    "Int128",
                    "Int256",
                    "Float32",
                    "Float64",
                    "Date",
                    "Date32",
                    "DateTime")
            .map(ColumnType::parse)
            .toList();

    private static final ColumnType STRING = ColumnType.parse("String");
    private static final ColumnType DYNAMIC = ColumnType.parse("Dynamic");
    private static final ColumnType JSON = ColumnType.parse("JSON");
    private static final ColumnType OPAQUE = ColumnType.parse("");
    private static final int[] DECIMAL_DIGITS = {0, 9, 18, 38, 76};

    private final byte[] bytes;
    private final int to;
    private int at;

    public EncodedType(byte[] bytes, int from, int to) {
        this.bytes = bytes;
        this.at = from;
        this.to = to;
    }

    /** The end of what was read, or a negative result of {@link BinaryValues}. */
    public int end() {
        return at;
    }

    /** Reads a type that {@code depth} others enclose. */
    public ColumnType read(int depth) {
        int code = nextByte();
        if (at < 0 || depth > ColumnType.MAX_DEPTH) {
            return unreadable();
        }
        return code < FIRST_CODES.size() ? FIRST_CODES.get(code) : readCoded(code, depth + 1);
    }

    private ColumnType readCoded(int code, int depth) {
        return switch (code) {
            case 0x12 -> { // DateTime(zone)
                nextString();
                yield fixed(4);
            }
            case 0x13, 0x22, 0x34 -> { // DateTime64(scale), Interval, Time64(scale)
                nextByte();
                yield fixed(8);
            }
            case 0x14 -> { // DateTime64(scale, zone)
                nextByte();
                nextString();
                yield fixed(8);
            }
            case 0x15 -> STRING;
            case 0x16 -> fixed(nextVarint()); // FixedString
            case 0x17, 0x18 -> enumeration(code - 0x16);
            case 0x19, 0x1A, 0x1B, 0x1C -> decimal(code - 0x19);
            case 0x1D, 0x29 -> fixed(16); // UUID, IPv6
            case 0x1E -> composite(Kind.ARRAY, 1, false, depth);
            case 0x1F, 0x20 -> composite(Kind.TUPLE, nextVarint(), code == 0x20, depth);
            case 0x23 -> composite(Kind.NULLABLE, 1, false, depth);
            case 0x26 -> composite(Kind.LOW_CARDINALITY, 1, false, depth);
            case 0x27 -> composite(Kind.MAP, 2, false, depth);
            case 0x28, 0x32 -> fixed(4); // IPv4, Time
            case 0x2B -> {
                nextByte();
                yield DYNAMIC;
            }
            case 0x2C -> ColumnType.parse(nextString()); // a name such as Point
            case 0x2D -> fixed(1); // Bool
            case 0x30 -> json();
            case 0x31 -> fixed(2); // BFloat16
            default -> unreadable();
        };
    }

    private ColumnType composite(Kind kind, int count, boolean labelled, int depth) {
        var elements = new ArrayList<ColumnType>();
        for (int i = 0; i < count && at >= 0; i++) {
            if (labelled) {
                nextString();
            }
            elements.add(read(depth));
        }
        return elements.isEmpty() ? unreadable() : ColumnType.composite(kind, "", elements);
    }

    private ColumnType enumeration(int width) {
        for (int left = nextVarint(); left > 0 && at >= 0; left--) {
            nextString();
            for (int i = 0; i < width; i++) {
                nextByte();
            }
        }
        return fixed(width);
    }

    private ColumnType decimal(int size) {
        int precision = nextByte();
        nextByte();
        boolean fits = precision > DECIMAL_DIGITS[size] && precision <= DECIMAL_DIGITS[size + 1];
        return fits ? fixed(4 << size) : unreadable();
    }

    /** The JSON inside a Dynamic value has limits, but hardly ever typed or skipped paths. */
    private ColumnType json() {
        int version = nextByte();
        nextVarint();
        nextByte();
        int typedPaths = nextVarint();
        int skippedPaths = nextVarint();
        int skippedPatterns = nextVarint();
        return (version | typedPaths | skippedPaths | skippedPatterns) == 0 ? JSON : unreadable();
    }

    private ColumnType fixed(int width) {
        return width > 0 ? ColumnType.scalar(Kind.FIXED_STRING, "", width) : unreadable();
    }

    private ColumnType unreadable() {
        at = at < 0 ? at : BinaryValues.UNREADABLE;
        return OPAQUE;
    }

    private int nextByte() {
        at = at < to ? at : BinaryValues.CUT_SHORT;
        return at < 0 ? 0 : bytes[at++] & 0xFF;
    }

    private int nextVarint() {
        int value = at < 0 ? at : BinaryValues.varint(bytes, at, to);
        at = value < 0 ? value : BinaryValues.varintEnd(bytes, at);
        return Math.max(value, 0);
    }

    private String nextString() {
        int from = at;
        at = at < 0 ? at : BinaryValues.skipString(bytes, at, to);
        int text = at < 0 ? 0 : BinaryValues.varintEnd(bytes, from);
        return at < 0 ? "" : new String(bytes, text, at - text, UTF_8);
    }
}
