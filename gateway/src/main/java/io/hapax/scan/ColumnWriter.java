package io.hapax.scan;

import io.hapax.rows.BinaryBuffer;
import org.jspecify.annotations.Nullable;
import io.hapax.types.ColumnType;
import io.hapax.types.ColumnType.Kind;
import java.time.ZoneId;
import java.util.Collections;
import java.util.List;

/**
 * Collects the values of one type as Native lays them out, or throws StopScan. LowCardinality is left out, since
 * ClickHouse adds it to a plain column by itself. For one thread.
 */
abstract sealed class ColumnWriter {
    /** The type as the block declares it. */
    final String typeName;

    /** Finds the end of an element in the text of an array or a map. */
    private final Literal literal;

    private ColumnWriter(String typeName, ColumnType type, ParseSettings settings) {
        this.typeName = typeName;
        this.literal = new Literal(type, settings);
    }

    /** @param streams gets the writer's buffers, in the order in which Native sends them */
    static ColumnWriter of(ColumnType type, ZoneId serverZone, ParseSettings settings, List<BinaryBuffer> streams) {
        if (type.kind() != Kind.ARRAY && type.kind() != Kind.MAP) {
            return new Scalars(type, serverZone, settings, streams);
        }
        BinaryBuffer offsets = newStream(streams);
        ColumnWriter[] elements = type.elements().stream()
                .map(element -> of(element, serverZone, settings, streams))
                .toArray(ColumnWriter[]::new);
        return new Lists(type, settings, offsets, elements);
    }

    private static BinaryBuffer newStream(List<BinaryBuffer> streams) {
        var stream = new BinaryBuffer();
        streams.add(stream);
        return stream;
    }

    /** Adds the value at {@code [from, to)}, which is not NULL. */
    abstract void add(ValueSyntax syntax, Input in, int from, int to);

    /** Adds NULL, or else the type's zero. */
    abstract void addDefault();

    abstract boolean isNullable();

    /** Adds the element of an array or a map that starts at {@code from}, and returns its end. */
    private int addElement(ValueSyntax syntax, Input in, int from, ColumnType type) {
        int start = syntax == ValueSyntax.BINARY && isNullable() ? from + 1 : from;
        int end = switch (syntax) {
            case JSON -> JsonValues.skip(in, from, null);
            case BINARY -> Input.checked(type.skipBinary(in.bytes, from, in.limit));
            default -> literal.skip(in, from);
        };
        StopScan.require(end != Literal.NO_MATCH, FallbackReason.SYNTAX);
        if (syntax.isNull(in, start, end)) {
            StopScan.require(isNullable(), FallbackReason.SYNTAX);
            addDefault();
        } else {
            add(syntax, in, start, end);
        }
        return end;
    }

    /** A flag for each value if the type is Nullable, then the values. */
    private static final class Scalars extends ColumnWriter {
        private final ValueReader reader;
        private final @Nullable BinaryBuffer nulls;
        private final BinaryBuffer values;

        Scalars(ColumnType type, ZoneId serverZone, ParseSettings settings, List<BinaryBuffer> streams) {
            super(type.nullable() ? "Nullable(" + type.plain() + ")" : type.plain().name(), type, settings);
            reader = ValueReader.of(type.plain(), false, serverZone, settings);
            nulls = type.nullable() ? newStream(streams) : null;
            values = newStream(streams);
        }

        @Override
        void add(ValueSyntax syntax, Input in, int from, int to) {
            syntax.put(reader, in, from, to, values);
            if (nulls != null) {
                nulls.putNumber(0, 1);
            }
        }

        @Override
        void addDefault() {
            ColumnType type = reader.type;
            if (nulls != null) {
                nulls.putNumber(1, 1);
            } else {
                // The zero of these depends on the release and on the format.
                StopScan.require(type.kind() != Kind.ENUM && type.kind() != Kind.DATE32, FallbackReason.TYPE);
            }
            if (type.kind() == Kind.ENUM) {
                values.putNumber(Collections.min(type.parameters().enumValues().values()), type.width());
            } else {
                StopScan.require(type.width() <= ValueReader.MAX_PADDING_BYTES, FallbackReason.LIMIT);
                values.putZeros(Math.max(1, type.width()));
            }
        }

        @Override
        boolean isNullable() {
            return nulls != null;
        }
    }

    /** Where each array or map ends, then the elements; for a map, all keys and then all values. */
    private static final class Lists extends ColumnWriter {
        private final List<ColumnType> types;
        private final BinaryBuffer offsets;
        private final ColumnWriter[] elements;
        private long entries;

        Lists(ColumnType type, ParseSettings settings, BinaryBuffer offsets, ColumnWriter[] elements) {
            super(
                    elements.length == 1
                            ? "Array(" + elements[0].typeName + ")"
                            : "Map(" + elements[0].typeName + ", " + elements[1].typeName + ")",
                    type,
                    settings);
            this.types = type.elements();
            this.offsets = offsets;
            this.elements = elements;
        }

        @Override
        void add(ValueSyntax syntax, Input in, int from, int to) {
            switch (syntax) {
                case BINARY -> addCounted(in, from);
                case CSV -> {
                    StopScan.require(in.bytes[from] == '"', FallbackReason.SYNTAX);
                    byte[] text = Escapes.CSV.decode(in, from + 1, to - 1);
                    addBracketed(ValueSyntax.SQL, new Input(text, text.length, true), 0, text.length);
                }
                default -> addBracketed(syntax == ValueSyntax.JSON ? syntax : ValueSyntax.SQL, in, from, to);
            }
            offsets.putNumber(entries, Long.BYTES);
        }

        private void addCounted(Input in, int from) {
            int at = in.varintEnd(from);
            for (int left = in.varint(from); left > 0; left--, entries++) {
                for (int i = 0; i < elements.length; i++) {
                    at = elements[i].addElement(ValueSyntax.BINARY, in, at, types.get(i));
                }
            }
        }

        private void addBracketed(ValueSyntax syntax, Input in, int from, int to) {
            boolean map = elements.length == 2;
            char close = map ? '}' : ']';
            int at = in.skipWhitespace(in.expect(from, map ? '{' : '['));
            for (long first = entries; in.at(at) != close; entries++) {
                for (int i = 0; i < elements.length; i++) {
                    if (i > 0 || entries > first) {
                        at = in.skipWhitespace(in.expect(at, i > 0 ? ':' : ','));
                    }
                    at = in.skipWhitespace(elements[i].addElement(syntax, in, at, types.get(i)));
                }
            }
            StopScan.require(at + 1 == to, FallbackReason.SYNTAX);
        }

        @Override
        void addDefault() {
            offsets.putNumber(entries, Long.BYTES);
        }

        @Override
        boolean isNullable() {
            return false;
        }
    }
}
