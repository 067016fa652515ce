package io.hapax.scan;

import io.hapax.rows.BinaryBuffer;
import io.hapax.types.ColumnType;
import io.hapax.types.ColumnType.Kind;
import java.time.ZoneId;
import java.util.List;
import java.util.Map;
import java.util.UUID;

/** Turns one column's values into the bytes that ClickHouse stores, or throws StopScan. Immutable. */
final class ValueReader {
    /** Padding makes a value larger than its text, so it is bounded. */
    static final int MAX_PADDING_BYTES = 256;

    /** The type inside any Nullable and LowCardinality. */
    final ColumnType type;

    final Kind kind;

    final boolean nullIfOmitted;

    private final boolean nullable;
    private final NumberParsing numbers;
    private final DateTimes dateTimes;
    private final NameIndex enumNames;
    private final int[] enumValues;

    private ValueReader(ColumnType declared, ParseSettings settings, DateTimes dateTimes) {
        this.numbers = settings.numbers();
        this.nullIfOmitted = declared.nullable() && settings.omittedIsNull();
        this.type = declared.plain();
        this.kind = type.kind();
        this.nullable = declared.nullable();
        this.dateTimes = dateTimes;
        Map<String, Integer> values = type.parameters().enumValues();
        enumNames = new NameIndex(List.copyOf(values.keySet()));
        enumValues = values.values().stream().mapToInt(Integer::intValue).toArray();
    }

    /** A primary-key table has whole rows found as keys, so some types that no key may have are taken too. */
    static ValueReader of(ColumnType declared, boolean copiesAnyType, ZoneId serverZone, ParseSettings settings) {
        boolean floating =
                declared.plain().kind() == Kind.FLOAT && declared.plain().width() >= Float.BYTES;
        boolean copied =
                copiesAnyType && !declared.contains(type -> type.kind() == Kind.JSON || type.kind() == Kind.DYNAMIC);
        Scan.require(declared.keyProblem().isEmpty() || floating || copied, FallbackReason.TYPE);
        String zone = declared.plain().parameters().zone();
        if (zone.isEmpty()) {
            zone = settings.sessionZone().isEmpty() ? serverZone.getId() : settings.sessionZone();
        }
        return new ValueReader(declared, settings, new DateTimes(TimeZoneOffsets.of(zone), settings.bestEffort()));
    }

    /** In any other column than a Nullable one, NULL stands for the default. */
    void putNull(BinaryBuffer out) {
        Scan.require(nullable, FallbackReason.KEY_MISSING);
        out.putNumber(1, 1);
    }

    /** Puts the RowBinary value {@code [from, to)} of the plain type. */
    void putBinary(Input in, int from, int to, BinaryBuffer out) {
        markPresent(out);
        if (kind == Kind.STRING) {
            out.putString(in.bytes, in.varintEnd(from), to);
        } else {
            Scan.require(kind != Kind.BOOL || (in.bytes[from] & 0xFE) == 0, FallbackReason.KEY_SPELLING);
            out.put(in.bytes, from, to);
        }
    }

    /** Puts the value that {@code text[from, to)} spells, its quotes and escapes already removed. */
    void putText(byte[] text, int from, int to, BinaryBuffer out) {
        markPresent(out);
        switch (kind) {
            case STRING -> out.putString(text, from, to);
            case FIXED_STRING -> putPadded(text, from, to, out);
            case SIGNED, UNSIGNED, DECIMAL -> Numbers.put(type, text, from, to, out);
            case FLOAT -> Floats.put(type.width(), numbers.preciseFloats(), text, from, to, out);
            case BOOL -> out.putNumber(bool(new Input(text, to, true), from, to), 1);
            case ENUM -> {
                int index = enumNames.find(text, from, to);
                Scan.require(index != NameIndex.ABSENT, FallbackReason.KEY_SPELLING);
                out.putNumber(enumValues[index], type.width());
            }
            case UUID -> UuidAndIp.putUuid(text, from, to, out);
            case IPV4 -> out.putNumber(UuidAndIp.ipv4(text, from, to), 4);
            case IPV6 -> UuidAndIp.putIpv6(text, from, to, out);
            default -> out.putNumber(dateTimes.read(type, text, from, to), type.width());
        }
    }

    /** As {@link #putBinary} for a field of the rows from {@code first} on. Returns the first row that has no value. */
    int putBinaryRun(Input in, FieldSpans spans, int field, int first, BinaryBuffer out) {
        int row = first;
        for (; row < spans.rows() && spans.hasBytes(row, field); row++) {
            putBinary(in, spans.start(row, field), spans.end(row, field), out);
        }
        return row;
    }

    /** As {@link #putText} for a field of the rows {@code [first, end)}. The common types have loops of their own. */
    void putTextRun(byte[] text, FieldSpans spans, int field, int first, int end, BinaryBuffer out) {
        if (kind == Kind.STRING && !nullable) {
            putStrings(text, spans, field, first, end, out);
        } else if ((kind == Kind.SIGNED || kind == Kind.UNSIGNED || kind == Kind.DECIMAL) && !nullable) {
            putNumbers(text, spans, field, first, end, out);
        } else {
            for (int row = first; row < end; row++) {
                putText(text, spans.start(row, field), spans.end(row, field), out);
            }
        }
    }

    private static void putStrings(byte[] text, FieldSpans spans, int field, int first, int end, BinaryBuffer out) {
        for (int row = first; row < end; row++) {
            out.putString(text, spans.start(row, field), spans.end(row, field));
        }
    }

    private void putNumbers(byte[] text, FieldSpans spans, int field, int first, int end, BinaryBuffer out) {
        for (int row = first; row < end; row++) {
            Numbers.put(type, text, spans.start(row, field), spans.end(row, field), out);
        }
    }

    /** Whether the type's values are text in which escapes have a meaning. Others are read as they stand. */
    boolean takesEscapes() {
        return type.kind() == Kind.STRING || kind == Kind.FIXED_STRING || kind == Kind.ENUM;
    }

    /** Whether the server takes this unquoted JSON or SQL value for the ticks that {@link #putText} reads from it. */
    boolean takesBareTicks(byte[] text, int from, int to) {
        return numbers.bareTicks() && DateTimes.isTicks(type, text, from, to);
    }

    private void markPresent(BinaryBuffer out) {
        if (nullable) {
            out.putNumber(0, 1);
        }
    }

    private void putPadded(byte[] text, int from, int to, BinaryBuffer out) {
        int padding = type.width() - (to - from);
        Scan.require(padding >= 0, FallbackReason.KEY_SPELLING);
        Scan.require(padding <= MAX_PADDING_BYTES, FallbackReason.LIMIT);
        out.put(text, from, to);
        out.putZeros(padding);
    }

    private static int bool(Input text, int from, int to) {
        boolean yes = text.spells(from, to, "true") || text.spells(from, to, "1");
        Scan.require(yes || text.spells(from, to, "false") || text.spells(from, to, "0"), FallbackReason.KEY_SPELLING);
        return yes ? 1 : 0;
    }
}
