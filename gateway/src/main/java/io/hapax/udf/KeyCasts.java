package io.hapax.udf;

import static java.util.stream.Collectors.joining;

import io.hapax.api.RefusedException;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.clickhouse.TtlCache;
import io.hapax.rows.Keys;
import io.hapax.sql.Sql;
import io.hapax.types.BinaryValues;
import io.hapax.types.ColumnType;
import io.hapax.types.ColumnType.Kind;
import io.hapax.types.EncodedType;
import java.io.IOException;
import java.time.Duration;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Set;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/**
 * Turns a function's arguments into a table's keys, and keys into text. Arguments of the key's own type pass through.
 * ClickHouse casts all others, and one that does not come back unchanged from the cast is refused. Thread-safe.
 */
public final class KeyCasts {
    private static final List<ColumnType> TEXT = List.of(ColumnType.parse("String"));

    /** Types whose equal values mean the same. A number that survives a cast to Date is still no date. */
    private static final List<Set<Kind>> FAMILIES = List.of(
            Set.of(Kind.SIGNED, Kind.UNSIGNED, Kind.DECIMAL, Kind.BOOL),
            Set.of(Kind.DATE, Kind.DATE32),
            Set.of(Kind.DATE_TIME, Kind.DATE_TIME64));

    private final ClickHouse clickHouse;
    private final TtlCache<String, ColumnType> types = new TtlCache<>(Duration.ofDays(1));

    public KeyCasts(ClickHouse clickHouse) {
        this.clickHouse = clickHouse;
    }

    /**
     * The values as keys of these columns.
     *
     * @param encodedType the type of the values, in ClickHouse's binary encoding, as hex
     * @param values RowBinary; tuples for a key of several columns
     */
    public Keys toKeys(String encodedType, byte[] values, List<ColumnType> key) throws IOException {
        ColumnType type = types.get(encodedType, () -> decode(encodedType, values));
        List<ColumnType> given = type.kind() == Kind.TUPLE ? type.elements() : List.of(type);
        String mismatch = "The table's key is " + names(key) + ", and the argument of type " + type;
        if (given.size() != key.size() || !columns(key).allMatch(i -> mayBecome(given.get(i), key.get(i)))) {
            throw refused(mismatch + " cannot be one");
        }
        Keys arguments = split(values, given);
        if (columns(key).allMatch(i -> isSame(given.get(i), key.get(i)))) {
            return arguments;
        }
        IntFunction<String> cast =
                i -> "accurateCast(k" + i + ", " + Sql.literal(key.get(i).withoutLowCardinality()) + ")";
        String exact = columns(key)
                .mapToObj(i -> "(isNull(k%1$d) OR ifNull(accurateCast(%2$s, %3$s) = k%1$d, 0))"
                        .formatted(
                                i,
                                cast.apply(i),
                                Sql.literal("Nullable(" + given.get(i).plain() + ")")))
                .collect(joining(" AND "));
        String selected = columns(key).mapToObj(cast).collect(joining(", "));
        try {
            return select(selected, "NOT throwIf(NOT (" + exact + "), 'The cast changes it')", arguments, given, key);
        } catch (ClickHouseException failure) {
            throw refused(mismatch + " has a value that could not be cast to it exactly: " + failure.getMessage());
        }
    }

    /** Each key as a RowBinary String: its {@code toString}, that of a tuple if it has several columns. */
    public Keys toText(Keys keys, List<ColumnType> key) throws IOException {
        if (keys.count() == 0 || (key.size() == 1 && key.get(0).plain().kind() == Kind.STRING)) {
            return keys;
        }
        String selected = columns(key).mapToObj(i -> "k" + i).collect(joining(", ", "toString((", "))"));
        return select(selected, "1", keys, key, TEXT);
    }

    /** The encoding gives the layout of a value, and ClickHouse, given one, the name of its type. */
    private ColumnType decode(String hex, byte[] values) throws IOException {
        byte[] encoded = hex.length() % 2 == 0 && hex.chars().allMatch(HexFormat::isHexDigit)
                ? HexFormat.of().parseHex(hex)
                : new byte[0];
        var reader = new EncodedType(encoded, 0, encoded.length);
        int firstEnd = reader.read(0).skipBinary(values, 0, values.length);
        if (reader.end() != encoded.length || firstEnd < 0) {
            throw refused("Parameter 'type' must be a binary-encoded type in hex, and the body its RowBinary values");
        }
        byte[] first = Arrays.copyOf(encoded, encoded.length + firstEnd);
        System.arraycopy(values, 0, first, encoded.length, firstEnd);
        String sql = "SELECT dynamicType(k) FROM " + Request.KEYS + " FORMAT TSVRaw";
        return ColumnType.parse(clickHouse.text(Request.of(sql).withKeys("k Dynamic", first, first.length)));
    }

    private static boolean mayBecome(ColumnType given, ColumnType key) {
        Kind from = given.plain().kind();
        Kind to = key.plain().kind();
        return given.plain().name().equals(key.plain().name())
                || from == Kind.STRING
                || (to == Kind.STRING && (from == Kind.FIXED_STRING || from == Kind.ENUM))
                || FAMILIES.stream().anyMatch(family -> family.contains(from) && family.contains(to));
    }

    private static boolean isSame(ColumnType given, ColumnType key) {
        return !key.nullable() && given.withoutLowCardinality().equals(key.withoutLowCardinality());
    }

    private Keys select(String selected, String condition, Keys rows, List<ColumnType> given, List<ColumnType> result)
            throws IOException {
        String structure = columns(given)
                .mapToObj(i -> "k" + i + " " + given.get(i).withoutLowCardinality())
                .collect(joining(", "));
        Request request = Request.of(
                        "SELECT %s FROM %s WHERE %s FORMAT RowBinary".formatted(selected, Request.KEYS, condition))
                .with("max_threads", "1")
                .with("use_query_cache", "0")
                .with("wait_end_of_query", "1")
                .withKeys(structure, rows.bytes(), rows.start(rows.count()));
        try (Reply reply = clickHouse.send(request)) {
            Keys answer = split(reply.body().readAllBytes(), result);
            if (answer.count() != rows.count()) {
                throw new IOException("ClickHouse answered " + rows.count() + " keys with " + answer.count());
            }
            return answer;
        }
    }

    private static Keys split(byte[] bytes, List<ColumnType> columns) throws RefusedException {
        ColumnType[] types = columns.stream()
                .map(type -> type.nullable() ? type : type.plain())
                .toArray(ColumnType[]::new);
        var ends = new int[Math.min(bytes.length, SqlFunction.MAX_ROWS)];
        int count = 0;
        int at = 0;
        while (at < bytes.length) {
            for (ColumnType type : types) {
                int end = type.skipBinary(bytes, at, bytes.length);
                if (end < 0 || (type.kind() == Kind.STRING && hasPaddedLength(bytes, at))) {
                    throw refused("The body is not RowBinary of " + names(columns));
                }
                at = end;
            }
            if (count == ends.length) {
                throw refused("A call takes at most " + SqlFunction.MAX_ROWS + " rows");
            }
            ends[count++] = at;
        }
        return new Keys(bytes, ends, count);
    }

    /** ClickHouse would read such a string as the usual one, and the dictionary as another key. */
    private static boolean hasPaddedLength(byte[] bytes, int at) {
        return bytes[at] < 0 && bytes[BinaryValues.varintEnd(bytes, at) - 1] == 0;
    }

    private static IntStream columns(List<ColumnType> types) {
        return IntStream.range(0, types.size());
    }

    private static String names(List<ColumnType> types) {
        return types.size() == 1
                ? types.get(0).name()
                : types.stream().map(ColumnType::name).collect(joining(", ", "(", ")"));
    }

    private static RefusedException refused(String reason) {
        return RefusedException.badArguments(400, reason);
    }
}
