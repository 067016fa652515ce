package io.hapax.scan;

import java.util.List;
import java.util.Random;

/**
 * A type, and SQL that makes varied values of it.
 *
 * @param expression has {@code #} wherever it needs the UInt64 that picks the value
 */
record RandomColumn(String type, String expression) {
    private static final String TEXT =
            "arrayStringConcat(arrayMap(i -> ['a', 'é', '😀', '\\'', '\"', '\\\\', '\\t', '\\n', '\\r', ' ', ',', ';', '\\0',"
                    + " '/', ')', ']', '}', '\\\\N', 'NULL', '7', '\\xE2\\x80\\xA8', '\\b', repeat('x', 70)]"
                    + "[cityHash64(#, i) % 23 + 1], range(# % 5)))";
    private static final String BITS = "reinterpret(toString(SHA256(toString(#))), '%s')";
    private static final String JSON = "['{}', '{\"a\":1,\"b\":{\"c\":\"x}\"}}', '{\"a\":2,\"d\":[1,null],\"e\":1.5}',"
            + " '{\"f\":[{\"g\":true}],\"d\":\"2024-01-02\",\"h\":[]}', '{\"i\":[1,\"a\"],\"j\":\"2024-01-02 03:04:05\"}'][# % 5 + 1]";

    static final List<RandomColumn> KEYS = List.of(
            new RandomColumn("String", TEXT),
            new RandomColumn("FixedString(5)", "substring(" + TEXT + ", 1, 5)"),
            bits("UUID"),
            bits("UInt8"),
            bits("UInt16"),
            bits("UInt32"),
            bits("UInt64"),
            bits("UInt128"),
            bits("UInt256"),
            bits("Int8"),
            bits("Int16"),
            bits("Int32"),
            bits("Int64"),
            bits("Int128"),
            new RandomColumn("Int256", "intDiv(" + BITS.formatted("Int256") + ", toInt256(exp2(# % 250)))"),
            new RandomColumn("Bool", "# % 2"),
            decimal(9, 2),
            decimal(18, 18),
            decimal(38, 10),
            decimal(76, 0),
            bits("Date"),
            new RandomColumn("Date32", "toDate32('1900-01-01') + toInt32(# % 146000)"),
            bits("DateTime"),
            new RandomColumn("DateTime('America/New_York')", "toUInt32(#)"),
            new RandomColumn("DateTime64(3)", "fromUnixTimestamp64Milli(toInt64(# % 9000000000000) - 2000000000000)"),
            new RandomColumn("DateTime64(9, 'Asia/Kolkata')", "fromUnixTimestamp64Nano(toInt64(intDiv(#, 3)))"),
            new RandomColumn("Enum8('a' = -128, 'it\\'s, \"b\"' = 0, '1' = 2)", "[-128, 0, 2][# % 3 + 1]"),
            new RandomColumn("Enum16('é\\t' = -300, '' = 300)", "[-300, 300][# % 2 + 1]"),
            new RandomColumn("IPv4", "toUInt32(#)"),
            new RandomColumn(
                    "IPv6",
                    "toFixedString(arrayStringConcat(arrayMap(i -> ['\\0\\0', '\\0\\0', '\\0\\0', '\\xFF\\xFF', '\\0\\x1A']"
                            + "[if(i < # % 7, 1, cityHash64(#, i) % 5 + 1)], range(8))), 16)"));

    private static final List<RandomColumn> OTHER_SCALARS = List.of(
            bits("Float32"),
            new RandomColumn("Float64", "[nan, inf, -inf, -0.0, 1e300, # / 7][# % 6 + 1]"),
            new RandomColumn("BFloat16", "# % 100 / 4"),
            new RandomColumn("Time", "toInt32(# % 7000000) - 3500000"),
            new RandomColumn("Time64(3)", "# % 86400000 / 1000"));

    static final List<RandomColumn> SPECIALS = List.of(
            new RandomColumn("Point", "(# % 9, 0.5)"),
            new RandomColumn("MultiPolygon", "arrayResize([[[(1., 2.), (3., 4.)], []]], # % 3)"),
            new RandomColumn(
                    "Geometry",
                    "if(# % 2, CAST((1., 2.)::Point, 'Geometry'), CAST([[(1., 2.)]]::Polygon, 'Geometry'))"),
            new RandomColumn("SimpleAggregateFunction(sum, UInt64)", "#"),
            new RandomColumn("Nested(a UInt8, `b c` Array(String))", "arrayResize([(1, ['x'])], # % 3)"),
            oneOf(
                    "Variant(Array(LowCardinality(String)), String, UInt64)",
                    "#",
                    "'x,y'",
                    "['a']::Array(LowCardinality(String))"),
            oneOf("Dynamic", "#", "'x'", "[1.5, NULL]", "map('a', toDate(1))", "toDecimal64(1.5, 3)", "true"),
            oneOf(
                    "Dynamic(max_types=1)",
                    "toUUID(repeat('1', 32))",
                    "toDateTime64(5, 3, 'UTC')",
                    "'a'::Enum8('a' = 1)",
                    "toIPv6('::1')",
                    "toFixedString('ab', 2)",
                    "[]",
                    "toDateTime(5, 'UTC')",
                    "[(1, 'a')]::Array(Tuple(a Int8, b String))"),
            new RandomColumn("JSON", JSON),
            new RandomColumn("JSON(max_dynamic_paths=1, a UInt8, `b.c` LowCardinality(String), SKIP e)", JSON));

    private static RandomColumn bits(String type) {
        return new RandomColumn(type, BITS.formatted(type));
    }

    private static RandomColumn decimal(int precision, int scale) {
        String digits = "substring(repeat(toString(#), 5), 1 + # %% 3, # %% %d)";
        return new RandomColumn(
                "Decimal(%d, %d)".formatted(precision, scale),
                "concat(if(# %% 2, '-0', '0'), %s, '.', %s, '0')"
                        .formatted(digits.formatted(precision - scale + 1), digits.formatted(scale + 1)));
    }

    private static RandomColumn oneOf(String type, String... values) {
        var cases = new StringBuilder();
        for (int i = 0; i < values.length; i++) {
            cases.append("# %% %d = %d, CAST(%s AS %s), ".formatted(values.length + 1, i, values[i], type));
        }
        return new RandomColumn(type, "multiIf(" + cases + "CAST(NULL AS " + type + "))");
    }

    static RandomColumn any(Random random, int depth) {
        return switch (random.nextInt(depth == 0 ? 4 : 9)) {
            case 0, 1 -> pick(KEYS, random).wrapped(random);
            case 2 -> KEYS.get(0).wrapped(random);
            case 3 -> pick(OTHER_SCALARS, random);
            case 4 -> pick(SPECIALS, random);
            case 5, 6 -> any(random, depth - 1).array(depth);
            case 7 -> {
                RandomColumn first = pick(KEYS, random);
                RandomColumn second = any(random, depth - 1);
                String type = random.nextBoolean() ? "Tuple(%s, %s)" : "Tuple(a %s, b %s)";
                yield new RandomColumn(
                        type.formatted(first.type, second.type), "(" + first.of("#") + ", " + second.of("#") + ")");
            }
            default -> map(KEYS.get(0), any(random, depth - 1), depth);
        };
    }

    private static RandomColumn pick(List<RandomColumn> columns, Random random) {
        return columns.get(random.nextInt(columns.size()));
    }

    /** This scalar, perhaps under Nullable and LowCardinality. */
    RandomColumn wrapped(Random random) {
        RandomColumn column = random.nextInt(3) > 0
                ? this
                : new RandomColumn("Nullable(" + type + ")", "if(# % 11 < 3, NULL, " + of("#") + ")");
        boolean dictionary = random.nextInt(3) == 0 && !type.matches("(Decimal|Enum|DateTime64).*");
        return dictionary ? new RandomColumn("LowCardinality(" + column.type + ")", column.of("#")) : column;
    }

    static RandomColumn map(RandomColumn key, RandomColumn value, int depth) {
        return new RandomColumn(
                "Map(" + key.type + ", " + value.type + ")",
                "mapFromArrays(" + key.array(depth).of("#") + ", "
                        + value.array(depth).of("#") + ")");
    }

    RandomColumn array(int depth) {
        String item = "x" + depth;
        return new RandomColumn(
                "Array(" + type + ")",
                "arrayMap(%s -> %s, arrayMap(j -> intHash64(# + j), range(# %% 3)))".formatted(item, of(item)));
    }

    /** SQL for the value that {@code seed} picks. */
    String of(String seed) {
        return "CAST(" + expression.replace("#", seed) + " AS " + type + ")";
    }
}
