package io.hapax.scan;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The paths of some fields in nested objects, as a tree. Each path has a numbered slot, in which a reader reports the
 * field's value. Immutable.
 */
public final class FieldTree {
    /** In place of a position: the field is not there, or the JSON is malformed. */
    public static final int NONE = -1;

    /** A field to find. An empty path stands for the whole value. */
    public record Wanted(List<String> path, int slot) {}

    private final int[] slots;
    private final Map<String, FieldTree> byName = new LinkedHashMap<>();
    private final FieldTree[] children;
    private final NameIndex names;

    public FieldTree(List<Wanted> fields) {
        slots = fields.stream()
                .filter(field -> field.path.isEmpty())
                .mapToInt(Wanted::slot)
                .toArray();
        var nested = new LinkedHashMap<String, List<Wanted>>();
        for (Wanted field : fields) {
            if (!field.path.isEmpty()) {
                nested.computeIfAbsent(field.path.get(0), name -> new ArrayList<>())
                        .add(new Wanted(field.path.subList(1, field.path.size()), field.slot));
            }
        }
        // Avro's names are interned too, which spares comparing their characters for each record.
        nested.forEach((name, inner) -> byName.put(name.intern(), new FieldTree(inner)));
        children = byName.values().toArray(FieldTree[]::new);
        names = new NameIndex(List.copyOf(byName.keySet()));
    }

    /** The slots that want this node's own value. Callers must not change the array. */
    public int[] slots() {
        return slots;
    }

    public boolean hasChildren() {
        return children.length > 0;
    }

    public @Nullable FieldTree child(String name) {
        return byName.get(name);
    }

    /**
     * Reads the JSON object, array or string at {@code from}, and puts the start and end of each field that it finds at {@code 2 *
     * slot} in {@code spans}. Returns the value's end, or {@link #NONE} if it is malformed or nested too deep.
     */
    public int readJson(byte[] bytes, int from, int to, int[] spans) {
        try {
            return read(new Input(bytes, to, true), from, spans);
        } catch (StopScan malformed) {
            return NONE;
        }
    }

    private int read(Input in, int from, int[] spans) {
        int end = hasChildren() && in.at(from) == '{' ? readObject(in, from, spans) : JsonValues.skip(in, from, null);
        for (int slot : slots) {
            spans[2 * slot] = from;
            spans[2 * slot + 1] = end;
        }
        return end;
    }

    private int readObject(Input in, int open, int[] spans) {
        int at = in.skipWhitespace(open + 1);
        if (in.at(at) == '}') {
            return at + 1;
        }
        while (true) {
            int name = in.expect(at, '"');
            int nameEnd = JsonValues.skipString(in, at);
            int index = names.find(in.bytes, name, nameEnd - 1);
            if (index == NameIndex.ABSENT && Escapes.JSON.occurIn(in, name, nameEnd - 1)) {
                byte[] decoded = Escapes.JSON.decode(in, name, nameEnd - 1);
                index = names.find(decoded, 0, decoded.length);
            }
            int value = JsonValues.skipColon(in, nameEnd);
            at = in.skipWhitespace(
                    index == NameIndex.ABSENT
                            ? JsonValues.skip(in, value, null)
                            : children[index].read(in, value, spans));
            if (in.at(at) != ',') {
                return in.expect(at, '}');
            }
            at = in.skipWhitespace(at + 1);
        }
    }

    /**
     * Whether the bytes begin with an object and no second one can follow it. An object without nested ones is not parsed
     * for that, so it may still be malformed.
     */
    public static boolean isOneJsonObject(byte[] bytes, int from, int to) {
        var in = new Input(bytes, to, true);
        int last = to - 1;
        while (last > from && (bytes[last] == '\n' || bytes[last] == '\r')) {
            last--;
        }
        if (last <= from || bytes[from] != '{' || bytes[last] != '}') {
            return false;
        }
        try {
            return in.find(from + 1, '{', '{') == to || JsonValues.skip(in, from, null) == last + 1;
        } catch (StopScan malformed) {
            return false;
        }
    }
}
