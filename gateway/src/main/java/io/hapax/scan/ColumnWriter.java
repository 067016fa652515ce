package io.hapax.scan;

import io.hapax.rows.BinaryBuffer;
import io.hapax.types.ColumnType;
import io.hapax.types.ColumnType.Kind;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.ZoneId;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Collects the values of one type as Native lays them out, or throws StopScan. For one thread.
 */
abstract sealed class ColumnWriter {
    final ColumnType type;
    final boolean nullable;

    /** Finds the end of an element in the text of an array or a map. */
    private final Literal literal;

    private ColumnWriter(ColumnType type, ParseSettings settings) {
        this.type = type;
        this.nullable = type.nullable();
        this.literal = new Literal(type, settings);
    }

    /** @param streams gets the writer's buffers, so that the caller can size and bound them */
    static ColumnWriter of(ColumnType type, ZoneId serverZone, ParseSettings settings, List<BinaryBuffer> streams) {
        if (type.kind() == Kind.LOW_CARDINALITY) {
            return new Dictionary(type, serverZone, settings, streams);
        }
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

    /** Adds a field of the rows from {@code first} on, and returns the first row whose value needs a closer look. */
    int addRun(ValueSyntax syntax, Input in, FieldSpans spans, int field, int first) {
        return first;
    }

    /** Adds the value of an SQL literal, which is the same at every call. */
    void addConstant(Input literal) {
        add(ValueSyntax.SQL, literal, 0, literal.limit);
    }

    /** Adds NULL, or else the type's zero. */
    abstract void addDefault();

    /** Writes what Native sends once for a column, before any of its values. */
    void writePrefix(OutputStream out) throws IOException {}

    /** Writes the values of some writers of this one's type as one column. */
    abstract void writeValues(List<ColumnWriter> slices, OutputStream out) throws IOException;

    private static <T extends ColumnWriter> List<T> allAs(Class<T> type, List<ColumnWriter> slices) {
        return slices.stream().map(type::cast).toList();
    }

    /** Adds the element of an array or a map that starts at {@code from}, and returns its end. */
    private int addElement(ValueSyntax syntax, Input in, int from) {
        int start = syntax == ValueSyntax.BINARY && nullable ? from + 1 : from;
        int end = switch (syntax) {
            case JSON -> JsonValues.skip(in, from, null);
            case BINARY -> Input.checked(type.skipBinary(in.bytes, from, in.limit));
            default -> literal.skip(in, from);
        };
        Scan.require(end != Literal.NO_MATCH, FallbackReason.SYNTAX);
        if (syntax.isNull(in, start, end)) {
            Scan.require(nullable, FallbackReason.SYNTAX);
            addDefault();
        } else {
            add(syntax, in, start, end);
        }
        return end;
    }

    /** The zero of these types depends on the release and on the format. */
    final void requireCertainDefault() {
        Kind kind = type.plain().kind();
        Scan.require(nullable || (kind != Kind.ENUM && kind != Kind.DATE32), FallbackReason.TYPE);
    }

    /** A String takes a JSON object or array as it is written. */
    private static void put(ValueSyntax syntax, ValueReader reader, Input in, int from, int to, BinaryBuffer out) {
        if (syntax == ValueSyntax.JSON && reader.kind == Kind.STRING && JsonValues.isContainer(in.bytes[from])) {
            reader.putText(in.bytes, from, to, out);
        } else {
            syntax.put(reader, in, from, to, out);
        }
    }

    private static void putZero(ColumnType plain, BinaryBuffer out) {
        Scan.require(plain.width() <= ValueReader.MAX_PADDING_BYTES, FallbackReason.LIMIT);
        if (plain.kind() == Kind.ENUM) {
            out.putNumber(Collections.min(plain.parameters().enumValues().values()), plain.width());
        } else {
            out.putZeros(Math.max(1, plain.width()));
        }
    }

    /** A flag for each value if the type is Nullable, then the values. */
    private static final class Scalars extends ColumnWriter {
        private final ValueReader reader;
        private final @Nullable BinaryBuffer nulls;
        private final BinaryBuffer values;

        Scalars(ColumnType type, ZoneId serverZone, ParseSettings settings, List<BinaryBuffer> streams) {
            super(type, settings);
            reader = ValueReader.of(type.plain(), false, serverZone, settings);
            nulls = type.nullable() ? newStream(streams) : null;
            values = newStream(streams);
        }

        @Override
        void add(ValueSyntax syntax, Input in, int from, int to) {
            put(syntax, reader, in, from, to, values);
            if (nulls != null) {
                nulls.putNumber(0, 1);
            }
        }

        @Override
        int addRun(ValueSyntax syntax, Input in, FieldSpans spans, int field, int first) {
            int end = syntax.putRun(reader, in, spans, field, first, values);
            if (nulls != null) {
                nulls.putZeros(end - first);
            }
            return end;
        }

        @Override
        void addDefault() {
            requireCertainDefault();
            if (nulls != null) {
                nulls.putNumber(1, 1);
            }
            putZero(reader.type, values);
        }

        @Override
        void writeValues(List<ColumnWriter> slices, OutputStream out) throws IOException {
            List<Scalars> all = allAs(Scalars.class, slices);
            for (Scalars slice : all) {
                if (slice.nulls != null) {
                    slice.nulls.writeTo(out);
                }
            }
            for (Scalars slice : all) {
                slice.values.writeTo(out);
            }
        }
    }

    /** LowCardinality: the distinct values, then an index for each row. The first entry stands for NULL, or for zero. */
    private static final class Dictionary extends ColumnWriter {
        private static final int VERSION = 1;

        /** The indexes have four bytes, and the block brings its own dictionary. */
        private static final int FLAGS = 0x602;

        private final ValueReader reader;
        private final ValueDictionary dictionary = new ValueDictionary();
        private final BinaryBuffer values;
        private final BinaryBuffer indexes;
        private int constant = ValueDictionary.ABSENT;

        Dictionary(ColumnType type, ZoneId serverZone, ParseSettings settings, List<BinaryBuffer> streams) {
            super(type, settings);
            reader = ValueReader.of(type.plain(), false, serverZone, settings);
            indexes = newStream(streams);
            values = newStream(streams);
            streams.add(dictionary.spellings);
            putZero(reader.type, values);
        }

        @Override
        void add(ValueSyntax syntax, Input in, int from, int to) {
            int index = dictionary.find(in.bytes, from, to);
            if (index == ValueDictionary.ABSENT) {
                put(syntax, reader, in, from, to, values);
                index = dictionary.add(in.bytes, from, to);
            }
            indexes.putNumber(index, Integer.BYTES);
        }

        @Override
        int addRun(ValueSyntax syntax, Input in, FieldSpans spans, int field, int first) {
            for (int row = first; row < spans.rows(); row++) {
                int from = spans.start(row, field);
                int index = from == SpanScanner.OMITTED
                        ? ValueDictionary.ABSENT
                        : dictionary.find(in.bytes, from, spans.end(row, field));
                if (index == ValueDictionary.ABSENT) {
                    return row;
                }
                indexes.putNumber(index, Integer.BYTES);
            }
            return spans.rows();
        }

        /** It is kept apart from the rows' values, in whose format its spelling may mean something else. */
        @Override
        void addConstant(Input literal) {
            if (constant == ValueDictionary.ABSENT) {
                ValueSyntax.SQL.put(reader, literal, 0, literal.limit, values);
                constant = dictionary.addUnlisted();
            }
            indexes.putNumber(constant, Integer.BYTES);
        }

        @Override
        void addDefault() {
            requireCertainDefault();
            indexes.putNumber(0, Integer.BYTES);
        }

        @Override
        void writePrefix(OutputStream out) throws IOException {
            writeLongs(out, VERSION);
        }

        @Override
        void writeValues(List<ColumnWriter> slices, OutputStream out) throws IOException {
            List<Dictionary> all = allAs(Dictionary.class, slices);
            long count = all.stream()
                    .mapToLong(slice -> slice.indexes.sizeBytes() / Integer.BYTES)
                    .sum();
            if (count == 0) {
                return;
            }
            writeLongs(
                    out,
                    FLAGS,
                    all.stream().mapToLong(slice -> slice.dictionary.size()).sum());
            for (Dictionary slice : all) {
                slice.values.writeTo(out);
            }
            writeLongs(out, count);
            int entriesBefore = 0;
            for (Dictionary slice : all) {
                ByteBuffer moved = ByteBuffer.wrap(slice.indexes.toByteArray());
                moved.order(ByteOrder.LITTLE_ENDIAN);
                for (int at = 0; at < moved.limit(); at += Integer.BYTES) {
                    int index = moved.getInt(at);
                    moved.putInt(at, index == 0 ? 0 : entriesBefore + index);
                }
                out.write(moved.array());
                entriesBefore += slice.dictionary.size();
            }
        }

        private static void writeLongs(OutputStream out, long... numbers) throws IOException {
            var bytes = new BinaryBuffer();
            Arrays.stream(numbers).forEach(number -> bytes.putNumber(number, Long.BYTES));
            bytes.writeTo(out);
        }
    }

    /** Where each array or map ends, then the elements; for a map, all keys and then all values. */
    private static final class Lists extends ColumnWriter {

        private final BinaryBuffer offsets;
        private final ColumnWriter[] elements;
        private long entries;

        Lists(ColumnType type, ParseSettings settings, BinaryBuffer offsets, ColumnWriter[] elements) {
            super(type, settings);

            this.offsets = offsets;
            this.elements = elements;
        }

        @Override
        void add(ValueSyntax syntax, Input in, int from, int to) {
            switch (syntax) {
                case BINARY -> addCounted(in, from);
                case CSV -> {
                    Scan.require(in.bytes[from] == '"', FallbackReason.SYNTAX);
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
                    at = elements[i].addElement(ValueSyntax.BINARY, in, at);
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
                    at = in.skipWhitespace(elements[i].addElement(syntax, in, at));
                }
            }
            Scan.require(at + 1 == to, FallbackReason.SYNTAX);
        }

        @Override
        void addDefault() {
            offsets.putNumber(entries, Long.BYTES);
        }

        @Override
        void writePrefix(OutputStream out) throws IOException {
            for (ColumnWriter element : elements) {
                element.writePrefix(out);
            }
        }

        @Override
        void writeValues(List<ColumnWriter> slices, OutputStream out) throws IOException {
            List<Lists> all = allAs(Lists.class, slices);
            long entriesBefore = 0;
            for (Lists slice : all) {
                ByteBuffer moved = ByteBuffer.wrap(slice.offsets.toByteArray());
                moved.order(ByteOrder.LITTLE_ENDIAN);
                for (int at = 0; at < moved.limit(); at += Long.BYTES) {
                    moved.putLong(at, entriesBefore + moved.getLong(at));
                }
                out.write(moved.array());
                entriesBefore += slice.entries;
            }
            for (int i = 0; i < elements.length; i++) {
                int element = i;
                elements[i].writeValues(
                        all.stream().map(slice -> slice.elements[element]).toList(), out);
            }
        }
    }
}
