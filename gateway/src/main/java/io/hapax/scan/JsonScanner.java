package io.hapax.scan;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.rows.InsertFormat;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Scans JSONEachRow: objects, apart or in one array. Rows mostly repeat the order of their fields, so each name is
 * first compared with the one that came in that place before. For one thread at a time.
 */
final class JsonScanner extends SpanScanner {
    private final InsertFormat insertFormat;
    private final Member[] members;

    /** The names under which a value must not merely be skipped. */
    private final NameIndex watched;

    /** Stands for the start of a row in {@link #successors}. */
    private final int none;

    /** The member that last followed each member. */
    private final int[] successors;

    /** The last row, by {@link #rowsBegun}, that gave each captured field. */
    private final long[] capturedIn;

    private long rowsBegun;

    private boolean inArray;

    /** A field, with its label {@code "name":} laid out for comparing sixteen bytes at once. */
    private static final class Member {
        private static final int HEAD_BYTES = 2 * Long.BYTES;

        final int capture;
        final @Nullable JsonTimes times;
        final int length;

        private final byte[] label;
        private final long first;
        private final long second;
        private final long firstMask;
        private final long secondMask;

        Member(Field field, ParseSettings settings) {
            capture = field.capture();
            times = JsonTimes.in(field.type(), settings);
            label = ('"' + field.name().replace("\\", "\\\\").replace("\"", "\\\"") + "\":").getBytes(UTF_8);
            length = label.length;
            byte[] head = Arrays.copyOf(label, HEAD_BYTES);
            first = Input.word(head, 0);
            second = Input.word(head, Long.BYTES);
            Arrays.fill(head, 0, Math.min(length, HEAD_BYTES), (byte) -1);
            firstMask = Input.word(head, 0);
            secondMask = Input.word(head, Long.BYTES);
        }

        boolean isAt(Input in, int at) {
            return in.limit - at >= HEAD_BYTES
                    && (Input.word(in.bytes, at) & firstMask) == first
                    && (Input.word(in.bytes, at + Long.BYTES) & secondMask) == second
                    && (length <= HEAD_BYTES
                            || (in.limit - at >= length && Arrays.equals(in.bytes, at, at + length, label, 0, length)));
        }
    }

    private JsonScanner(ColumnMapping mapping, InsertFormat insertFormat, Member[] members, NameIndex watched) {
        super(mapping, ValueSyntax.JSON, NEWLINE);
        this.insertFormat = insertFormat;
        this.members = members;
        this.watched = watched;
        none = members.length;
        successors = new int[members.length + 1];
        Arrays.setAll(successors, i -> i + 1 < none ? i + 1 : 0);
        capturedIn = new long[mapping.captures()];
    }

    static Supplier<SpanScanner> prepare(ColumnMapping mapping) {
        Member[] members = Arrays.stream(mapping.fields)
                .map(field -> new Member(field, mapping.settings))
                .toArray(Member[]::new);
        var watched = new ArrayList<String>();
        for (int i = 0; i < members.length; i++) {
            String name = mapping.fields[i].name();

            if (members[i].times != null || mapping.fields[i].isCaptured()) {
                watched.add(name);
                // Under input_format_import_nested_json, an object can fill the columns that begin with its name.
                for (int dot = name.indexOf('.'); dot >= 0; dot = name.indexOf('.', dot + 1)) {
                    watched.add(name.substring(0, dot));
                }
            }
        }
        var watchedNames = new NameIndex(watched);
        InsertFormat insertFormat = mapping.named(mapping.format, ColumnMapping.NO_HEADER, Map.of());
        return () -> new JsonScanner(mapping, insertFormat, members, watchedNames);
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
        rowsBegun++;
        int captures = 0;
        int previous = none;
        int at = from;
        do {
            at = in.skipWhitespace(at + 1);
            int index = successors[previous];
            int value;
            if (members[index].isAt(in, at)) {
                value = in.skipWhitespace(at + members[index].length);
            } else {
                Scan.require(
                        in.at(at) == '"', in.bytes[at] == '}' ? FallbackReason.KEY_MISSING : FallbackReason.SYNTAX);
                int nameEnd = JsonValues.skipString(in, at);
                index = resolve(in, at + 1, nameEnd - 1);
                value = JsonValues.skipColon(in, nameEnd);
                if (index == NameIndex.ABSENT) {
                    at = in.skipWhitespace(JsonValues.skip(in, value, null));
                    continue;
                }
                successors[previous] = index;
            }
            previous = index;
            Member member = members[index];
            at = JsonValues.skip(in, value, member.times);
            if (member.capture != Field.NOT_CAPTURED) {
                Scan.require(capturedIn[member.capture] != rowsBegun, FallbackReason.SYNTAX);
                capturedIn[member.capture] = rowsBegun;
                captures++;
                found(member.capture, value, at);
            }
            at = in.skipWhitespace(at);
        } while (in.at(at) == ',');
        int end = in.expect(at, '}');
        for (int capture = 0; captures < capturedIn.length; capture++) {
            if (capturedIn[capture] != rowsBegun) {
                Scan.require(mapping.mayOmit(capture), FallbackReason.KEY_MISSING);
                found(capture, OMITTED, OMITTED);
                captures++;
            }
        }
        return end;
    }

    private int resolve(Input in, int from, int to) {
        if (!Escapes.JSON.occurIn(in, from, to)) {
            return resolve(in.bytes, from, to);
        }
        byte[] name = Escapes.JSON.decode(in, from, to);
        return resolve(name, 0, name.length);
    }

    private int resolve(byte[] name, int from, int to) {
        int index = mapping.names.find(name, from, to);
        if (index == NameIndex.ABSENT) {
            // Whether a name in another case fills a column depends on the version and on a setting.
            boolean harmless = mapping.settings.skipUnknownFields()
                    && watched.findIgnoringCase(name, from, to) == NameIndex.ABSENT;
            Scan.require(harmless, FallbackReason.COLUMNS);
        }
        return index;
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
