package io.hapax.scan;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.rows.InsertFormat;
import io.hapax.types.ColumnType;
import io.hapax.types.ColumnType.Kind;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.UUID;

/**
 * What CSV and TSV share: the byte order mark and the header lines. ClickHouse treats a first line specially in several
 * ways, so the format always has a line of names, whether or not the sender wrote one, and no row is ever first.
 */
abstract class DelimitedScanner extends SpanScanner {
    final char delimiter;

    private final InsertFormat inTableOrder;

    DelimitedScanner(ColumnMapping mapping, ValueSyntax syntax, char delimiter, InsertFormat inTableOrder) {
        super(mapping, syntax, NEWLINE);
        this.delimiter = delimiter;
        this.inTableOrder = inTableOrder;
    }

    /** Reads a field the way ClickHouse reads one of a header, and returns its end. */
    abstract int readString(Input in, int from, List<byte[]> into);

    /** Prepares for rows under a header, and returns their format. */
    abstract InsertFormat reorder(Field[] fields, List<byte[]> names);

    static List<byte[]> namesOf(Field[] fields) {
        return Arrays.stream(fields).map(field -> field.name().getBytes(UTF_8)).toList();
    }

    /** The format with this header line, which has a character for each byte. */
    static InsertFormat withNames(ColumnMapping mapping, String header, Map<String, String> pins) {
        return mapping.named(
                new Format(mapping.format.family(), Format.Variant.NAMES), header.getBytes(ISO_8859_1), pins);
    }

    @Override
    final Opening open(Input in, int from) {
        int first = afterBom(in, from);
        var names = new ArrayList<byte[]>();
        int second = readLine(in, first, names);
        if (!mapping.format.hasNames() && !(mapping.settings.detectHeader() && looksLikeNames(names))) {
            return new Opening(inTableOrder, first);
        }
        Field[] fields = mapping.fieldsNamed(names);
        int rows = afterTypes(in, second, fields);
        return new Opening(reorder(fields, names), rows);
    }

    /** Returns the start of the next line. */
    private int readLine(Input in, int from, List<byte[]> into) {
        int at = readString(in, from, into);
        while (!in.endsAt(at) && in.bytes[at] == delimiter) {
            Scan.require(into.size() < ColumnMapping.MAX_HEADER_FIELDS, FallbackReason.LIMIT);
            at = readString(in, at + 1, into);
        }
        return nextRow(in, at);
    }

    /** Where text may begin with any bytes, some releases take the mark for part of the first value. */
    private int afterBom(Input in, int from) {
        int at = in.skipBom(from);
        if (at == from || mapping.format.hasNames()) {
            return at;
        }
        ColumnType first = mapping.fields[0].type();
        return switch (first.plain().kind()) {
            case SIGNED, UNSIGNED, FLOAT, DECIMAL, BOOL, UUID, IPV4, IPV6, DATE, DATE32, DATE_TIME, DATE_TIME64 -> {
                Scan.require(first.kind() != Kind.LOW_CARDINALITY, FallbackReason.SYNTAX);
                yield at;
            }
            default -> throw StopScan.declining(FallbackReason.SYNTAX);
        };
    }

    /** ClickHouse's test: the values are all names of columns, or the names of all columns are among them. */
    private boolean looksLikeNames(List<byte[]> values) {
        var named = new BitSet();
        boolean allNames = true;
        for (byte[] value : values) {
            int index = mapping.names.find(value, 0, value.length);
            if (index == NameIndex.ABSENT) {
                allNames = false;
            } else {
                named.set(index);
            }
        }
        return allNames || named.cardinality() == mapping.fields.length;
    }

    private int afterTypes(Input in, int at, Field[] fields) {
        boolean detected = !mapping.format.hasNames();
        if (detected ? in.endsAt(at) : !mapping.format.hasTypes()) {
            return at;
        }
        var types = new ArrayList<byte[]>();
        int next = readLine(in, at, types);
        if (detected && !types.stream().allMatch(value -> ColumnType.mightBeOne(new String(value, UTF_8)))) {
            return at;
        }
        // Whether a skipped field's value names a type decides here whether the line is a row.
        boolean certain = !detected || Arrays.stream(fields).noneMatch(Field::isUnknown);
        Scan.require(certain && ColumnMapping.typesMatch(fields, types), FallbackReason.COLUMNS);
        return next;
    }
}
