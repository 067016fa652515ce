package io.hapax.scan;

import io.hapax.types.ColumnType;
import io.hapax.types.ColumnType.Kind;
import org.jspecify.annotations.Nullable;

/**
 * Where a JSON value holds times that ClickHouse reads by counting bytes, so that a short one would take its closing
 * quote and more with it. The readers of dates and UUIDs do stop at a quote. Immutable.
 */
final class JsonTimes {
    private final Kind kind;
    private final @Nullable JsonTimes[] elements;
    private final NameIndex labels;

    private JsonTimes(ColumnType type, @Nullable JsonTimes[] elements) {
        this.kind = type.kind();
        this.elements = elements;
        this.labels = new NameIndex(type.labels());
    }

    /** Null if values of this type need no check. */
    static @Nullable JsonTimes in(ColumnType declared, ParseSettings settings) {
        ColumnType type = declared.plain();
        @Nullable JsonTimes[] elements = new JsonTimes[type.elements().size()];
        boolean nested = false;
        for (int i = 0; i < elements.length; i++) {
            elements[i] = in(type.elements().get(i), settings);
            nested |= elements[i] != null;
        }
        boolean needed = switch (type.kind()) {
            case TIME -> true;
            case DATE_TIME, DATE_TIME64 -> !settings.bestEffort();
            case ARRAY, MAP, TUPLE -> nested;
            default -> false; // Variant and JSON values are cut out before they are parsed
        };
        return needed ? new JsonTimes(type, elements) : null;
    }

    void checkString(Input in, int from, int to) {
        Scan.require(
                elements.length == 0 && DateTimes.wellFormed(kind, false, in.bytes, from, to), FallbackReason.SYNTAX);
    }

    /** For the item at this place in an array. */
    @Nullable
    JsonTimes item(int index) {
        Scan.require(kind == Kind.ARRAY || (kind == Kind.TUPLE && index < elements.length), FallbackReason.SYNTAX);
        return elements[kind == Kind.ARRAY ? 0 : index];
    }

    /** For the member of an object whose name is at {@code [from, to)}. */
    @Nullable
    JsonTimes member(Input in, int from, int to) {
        if (kind != Kind.MAP) {
            int index = Escapes.JSON.find(labels, in, from, to);
            Scan.require(index != NameIndex.ABSENT, FallbackReason.SYNTAX);
            return elements[index];
        }
        JsonTimes key = elements[0];
        if (key != null) {
            key.checkString(in, from, to);
        }
        return elements[1];
    }
}
