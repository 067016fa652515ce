package io.hapax.scan;

import io.hapax.rows.InsertFormat;
import java.util.ArrayList;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Scans JSONEachRow: objects, apart or in one array. Rows mostly repeat the order and spacing of their fields, so the text
 * after each value is first compared with what came there before. For one thread at a time.
 */
final class JsonScanner extends SpanScanner {
    /** Names that no column has share this many members, so that no input makes them many. */
    private static final int MAX_UNKNOWN_MEMBERS = 64;

    private final InsertFormat insertFormat;

    /** The names under which a value must not merely be skipped. */
    private final NameIndex watched;

    /** One for each field. */
    private final JsonMember[] members;

    private final @Nullable JsonMember[] unknownMembers = new JsonMember[MAX_UNKNOWN_MEMBERS];
    private final JsonMember[] capturedMembers;

    /** Precedes the first member of each row. */
    private final JsonMember rowStart = new JsonMember(Field.NOT_CAPTURED, null);

    private long rowsBegun;
    private boolean inArray;

    private JsonScanner(
            ColumnMapping mapping, InsertFormat insertFormat, @Nullable JsonTimes[] times, NameIndex watched) {
        super(mapping, ValueSyntax.JSON, NEWLINE);
        this.insertFormat = insertFormat;
        this.watched = watched;
        members = new JsonMember[times.length];
        capturedMembers = new JsonMember[mapping.captures()];
        for (int i = 0; i < members.length; i++) {
            members[i] = new JsonMember(mapping.fields[i].capture(), times[i]);
            if (mapping.fields[i].isCaptured()) {
                capturedMembers[members[i].capture] = members[i];
            }
        }
    }

    static Supplier<SpanScanner> prepare(ColumnMapping mapping) {
        @Nullable JsonTimes[] times = new JsonTimes[mapping.fields.length];
        var watched = new ArrayList<String>();
        for (int i = 0; i < times.length; i++) {
            String name = mapping.fields[i].name();
            times[i] = JsonTimes.in(mapping.fields[i].type(), mapping.settings);
            if (times[i] != null || mapping.fields[i].isCaptured()) {
                watched.add(name);
                // Under input_format_import_nested_json, an object can fill the columns that begin with its name.
                for (int dot = name.indexOf('.'); dot >= 0; dot = name.indexOf('.', dot + 1)) {
                    watched.add(name.substring(0, dot));
                }
            }
        }
        var watchedNames = new NameIndex(watched);
        InsertFormat insertFormat = mapping.named(mapping.format, ColumnMapping.NO_HEADER, Map.of());
        return () -> new JsonScanner(mapping, insertFormat, times, watchedNames);
    }

    @Override
    Opening open(Input in, int from) {
        int at = in.skipWhitespace(in.skipBom(from));
        inArray = !in.endsAt(at) && in.bytes[at] == '[';
        return new Opening(insertFormat, rowOrEnd(in, inArray ? in.skipWhitespace(at + 1) : at));
    }

    @Override
    InsertFormat remainder(InsertFormat ofRows) {
        return inArray ? mapping.named(mapping.format, new byte[] {'['}, Map.of()) : ofRows;
    }

    @Override
    int row(Input in, int from) {
        long row = ++rowsBegun;
        int captures = 0;
        JsonMember member = rowStart;
        int at = from;
        while (true) {
            int value;
            if (member.isFollowedAsBefore(in, at)) {
                value = in.skipWhitespace(at + member.gapBytes);
            } else if (at == from || in.at(in.skipWhitespace(at)) == ',') {
                value = readName(member, in, at);
            } else {
                break;
            }
            member = member.next;
            // The JIT would find a method of all three too large to inline.
            at = in.at(value) == '"' && member.times == null
                    ? JsonValues.skipString(in, value)
                    : Input.isDigit(in.bytes[value])
                            ? JsonValues.skipBare(in, value)
                            : JsonValues.skip(in, value, member.times);
            if (member.capture != Field.NOT_CAPTURED) {
                Scan.require(member.lastRow != row, FallbackReason.SYNTAX);
                member.lastRow = row;
                captures++;
                found(member.capture, value, at);
            } else if (mapping.capturesAll) {
                // ClickHouse will never see this field, and might have refused it.
                JsonValues.requireWellFormed(in, value, at);
            }
        }
        int end = in.expect(in.skipWhitespace(at), '}');
        if (captures < capturedMembers.length) {
            findOmitted();
        }
        return end;
    }

    /** Reads from a row's brace or a value's end to the next value, makes its member the next, and returns its start. */
    private int readName(JsonMember previous, Input in, int from) {
        int at = in.skipWhitespace(in.skipWhitespace(from) + 1);
        Scan.require(in.at(at) == '"', in.bytes[at] == '}' ? FallbackReason.KEY_MISSING : FallbackReason.SYNTAX);
        int nameEnd = JsonValues.skipString(in, at);
        JsonMember member = memberNamed(in, at + 1, nameEnd - 1);
        int value = JsonValues.skipColon(in, nameEnd);
        previous.followedBy(member, in, from, value);
        return value;
    }

    private void findOmitted() {
        for (JsonMember member : capturedMembers) {
            if (member.lastRow != rowsBegun) {
                Scan.require(mapping.mayOmit(member.capture), FallbackReason.KEY_MISSING);
                found(member.capture, OMITTED, OMITTED);
            }
        }
    }

    private JsonMember memberNamed(Input in, int from, int to) {
        if (!Escapes.JSON.occurIn(in, from, to)) {
            return memberNamed(in.bytes, from, to);
        }
        byte[] name = Escapes.JSON.decode(in, from, to);
        return memberNamed(name, 0, name.length);
    }

    private JsonMember memberNamed(byte[] name, int from, int to) {
        int index = mapping.names.find(name, from, to);
        if (index != NameIndex.ABSENT) {
            return members[index];
        }
        // Whether a name in another case fills a column depends on the version and on a setting.
        boolean harmless =
                mapping.settings.skipUnknownFields() && watched.findIgnoringCase(name, from, to) == NameIndex.ABSENT;
        Scan.require(harmless, FallbackReason.COLUMNS);
        int slot = NameIndex.hash(name, from, to) & (MAX_UNKNOWN_MEMBERS - 1);
        JsonMember unknown = unknownMembers[slot];
        if (unknown == null) {
            unknown = new JsonMember(Field.NOT_CAPTURED, null);
            unknownMembers[slot] = unknown;
        }
        return unknown;
    }

    @Override
    int nextRow(Input in, int rowEnd) {
        int at = in.skipWhitespace(rowEnd);
        if (in.endsAt(at) || in.bytes[at] != ',') {
            return rowOrEnd(in, at);
        }
        at = in.skipWhitespace(at + 1);
        Scan.require(!inArray || in.at(at) == '{', FallbackReason.SYNTAX);
        return rowOrEnd(in, at);
    }

    private int rowOrEnd(Input in, int at) {
        if (!in.endsAt(at) && in.bytes[at] == '{') {
            return at;
        }
        int end = inArray ? in.skipWhitespace(in.expect(at, ']')) : at;
        Scan.require(in.endsAt(end), FallbackReason.SYNTAX);
        return end;
    }
}
