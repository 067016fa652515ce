package io.hapax.scan;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.rows.KeysBuilder;
import io.hapax.rows.Shape;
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
    private final Shape shape;
    private final Member[] members;

    /** The fields whose values are not merely skipped. */
    private final Names watched;

    /** Stands for the start of a row in {@link #successors}. */
    private final int none;

    /** The member that last followed each member. */
    private final int[] successors;

    /** The key columns that the current row has given. */
    private final boolean[] keysSeen;

    private boolean inArray;

    /** A field, with the bytes {@code "name":} as words. */
    private static final class Member {
        final int key;
        final @Nullable JsonTimes times;
        final int length;
        final long[] words;
        final long lastMask;

        Member(Field field, ParseSettings settings) {
            key = field.key();
            times = JsonTimes.in(field.type(), settings);
            // A name that needs escapes gets no words, and is always looked up.
            boolean literal = !field.name().contains("\"") && !field.name().contains("\\");
            byte[] text = ('"' + field.name() + "\":").getBytes(UTF_8);
            length = text.length;
            words = new long[literal ? (length + 7) / Long.BYTES : 0];
            byte[] padded = Arrays.copyOf(text, length + Long.BYTES);
            Arrays.setAll(words, i -> Input.word(padded, i * Long.BYTES));
            lastMask = -1L >>> (-length * Byte.SIZE & 63);
        }

        boolean isAt(Input in, int at) {
            int last = words.length - 1;
            if (last < 0 || in.limit - at < Long.BYTES * words.length) {
                return false;
            }
            long difference = (Input.word(in.bytes, at + Long.BYTES * last) & lastMask) ^ words[last];
            if (last > 0) {
                difference |= Input.word(in.bytes, at) ^ words[0];
                for (int i = 1; i < last; i++) {
                    difference |= Input.word(in.bytes, at + Long.BYTES * i) ^ words[i];
                }
            }
            return difference == 0;
        }
    }

    private JsonScanner(Layout layout, Shape shape, Member[] members, Names watched) {
        super(layout, NEWLINE);
        this.shape = shape;
        this.members = members;
        this.watched = watched;
        none = members.length;
        successors = new int[members.length + 1];
        Arrays.setAll(successors, i -> i + 1 < none ? i + 1 : 0);
        keysSeen = new boolean[layout.keys.length];
    }

    static Supplier<RowScanner> prepare(Layout layout) {
        Member[] members = Arrays.stream(layout.fields)
                .map(field -> new Member(field, layout.settings))
                .toArray(Member[]::new);
        var watched = new ArrayList<String>();
        for (int i = 0; i < members.length; i++) {
            String name = layout.fields[i].name();
            // Under input_format_import_nested_json a dotted column can be filled from an object that looks unknown.
            Stop.require(members[i].times == null || !name.contains("."), Decline.TYPE);
            if (members[i].times != null || layout.fields[i].isKey()) {
                watched.add(name);
            }
        }
        var watchedNames = new Names(watched);
        Shape shape = layout.named(layout.format, Layout.NO_HEADER, Map.of());
        return () -> new JsonScanner(layout, shape, members, watchedNames);
    }

    @Override
    Opening open(Input in, int from) {
        int at = in.skipWhitespace(in.skipBom(from));
        inArray = !in.endsAt(at) && in.bytes[at] == '[';
        return new Opening(shape, rowOrEnd(in, inArray ? in.skipWhitespace(at + 1) : at));
    }

    @Override
    Shape remainder(Shape ofRows) {
        return inArray ? layout.named(layout.format, new byte[] {'['}, Map.of()) : ofRows;
    }

    @Override
    int row(Input in, int from) {
        Arrays.fill(keysSeen, false);
        int keysFound = 0;
        int previous = none;
        int at = in.skipWhitespace(from + 1);
        Stop.require(in.at(at) != '}', Decline.KEY_MISSING);
        while (true) {
            int index = successors[previous];
            int value;
            if (members[index].isAt(in, at)) {
                value = in.skipWhitespace(at + members[index].length);
            } else {
                in.expect(at, '"');
                int nameEnd = JsonValues.skipString(in, at);
                index = resolve(in, at + 1, nameEnd - 1);
                value = JsonValues.skipColon(in, nameEnd);
            }
            if (index == Names.ABSENT) {
                at = JsonValues.skip(in, value, null);
            } else {
                Member member = members[index];
                successors[previous] = index;
                previous = index;
                at = JsonValues.skip(in, value, member.times);
                if (member.key != Field.NO_KEY) {
                    Stop.require(!keysSeen[member.key], Decline.SYNTAX);
                    keysSeen[member.key] = true;
                    keysFound++;
                    found(member.key, value, at);
                }
            }
            at = in.skipWhitespace(at);
            if (in.at(at) != ',') {
                break;
            }
            at = in.skipWhitespace(at + 1);
        }
        int end = in.expect(at, '}');
        Stop.require(keysFound == keysSeen.length, Decline.KEY_MISSING);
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
        int index = layout.names.find(name, from, to);
        if (index == Names.ABSENT) {
            // Whether a name in another case fills a column depends on the version and on a setting.
            boolean harmless =
                    layout.settings.skipUnknownFields() && watched.findIgnoringCase(name, from, to) == Names.ABSENT;
            Stop.require(harmless, Decline.COLUMNS);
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
        Stop.require(!inArray || in.at(at) == '{', Decline.SYNTAX);
        return rowOrEnd(in, at);
    }

    private int rowOrEnd(Input in, int at) {
        if (!in.endsAt(at) && in.bytes[at] == '{') {
            return at;
        }
        int end = inArray ? in.skipWhitespace(in.expect(at, ']')) : at;
        Stop.require(in.endsAt(end), Decline.SYNTAX);
        return end;
    }

    @Override
    void putKey(KeyColumn column, Input in, int from, int to, KeysBuilder out) {
        JsonValues.putKey(column, in, from, to, out);
    }
}
