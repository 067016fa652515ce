package io.hapax.types;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import io.hapax.types.ColumnType.Kind;
import io.hapax.types.ColumnType.Parameters;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Reads the names of types. Clients spell them too, so spacing is free and nothing is taken on trust. */
final class TypeParser {
    /** ClickHouse sorts names by their bytes. */
    static final Comparator<String> BY_BYTES =
            Comparator.comparing(name -> name.getBytes(UTF_8), Arrays::compareUnsigned);

    private static final int MAX_FIXED_STRING_BYTES = 0xFFFFFF;
    private static final int MAX_VARIANTS = 255;
    private static final Map<String, ColumnType> WITHOUT_ARGUMENTS = new HashMap<>();

    static {
        for (int width = 1; width <= 32; width *= 2) {
            define(Kind.SIGNED, "Int" + 8 * width, width);
            define(Kind.UNSIGNED, "UInt" + 8 * width, width);
        }
        define(Kind.FLOAT, "BFloat16", 2);
        define(Kind.FLOAT, "Float32", 4);
        define(Kind.FLOAT, "Float64", 8);
        define(Kind.BOOL, "Bool", 1);
        define(Kind.STRING, "String", 0);
        define(Kind.UUID, "UUID", 16);
        define(Kind.IPV4, "IPv4", 4);
        define(Kind.IPV6, "IPv6", 16);
        define(Kind.DATE, "Date", 2);
        define(Kind.DATE32, "Date32", 4);
        define(Kind.DATE_TIME, "DateTime", 4);
        define(Kind.TIME, "Time", 4);
        define(Kind.NOTHING, "Nothing", 0);
        define(Kind.DYNAMIC, "Dynamic", 0);
        define(Kind.JSON, "JSON", 0);
        alias("Point", "Tuple(Float64, Float64)");
        alias("Ring", "Array(Point)");
        alias("LineString", "Array(Point)");
        alias("Polygon", "Array(Ring)");
        alias("MultiLineString", "Array(LineString)");
        alias("MultiPolygon", "Array(Polygon)");
        alias("Geometry", "Variant(LineString, MultiLineString, MultiPolygon, Point, Polygon, Ring)");
    }

    private TypeParser() {}

    private static void define(Kind kind, String name, int width) {
        WITHOUT_ARGUMENTS.put(name, ColumnType.scalar(kind, name, width));
    }

    private static void alias(String name, String meaning) {
        WITHOUT_ARGUMENTS.put(name, parse(meaning, 0).named(name));
    }

    static ColumnType parse(String spelling, int depth) {
        String text = spelling.trim();
        int open = text.indexOf('(');
        if (open < 0) {
            return WITHOUT_ARGUMENTS.getOrDefault(text, opaque(text));
        }
        try {
            require(depth < ColumnType.MAX_DEPTH && text.endsWith(")"));
            List<String> arguments = TypeText.split(text.substring(open + 1, text.length() - 1));
            return withArguments(text.substring(0, open).trim(), arguments, depth + 1);
        } catch (IllegalArgumentException unknown) {
            return opaque(text);
        }
    }

    private static ColumnType withArguments(String family, List<String> arguments, int depth) {
        return switch (family) {
            case "Nullable" -> wrapper(Kind.NULLABLE, family, exactly(1, arguments), depth);
            case "LowCardinality" -> wrapper(Kind.LOW_CARDINALITY, family, exactly(1, arguments), depth);
            case "Array" -> wrapper(Kind.ARRAY, family, exactly(1, arguments), depth);
            case "Map" -> wrapper(Kind.MAP, family, exactly(2, arguments), depth);
            case "Tuple" -> tuple(family, arguments, depth);
            case "Nested" -> {
                ColumnType row = tuple(family, arguments, depth);
                yield ColumnType.composite(Kind.ARRAY, row.name(), List.of(row));
            }
            case "Variant" -> variant(parseAll(arguments, depth));
            case "SimpleAggregateFunction" -> {
                ColumnType value = parse(exactly(2, arguments).get(1), depth);
                yield value.named(spell(family, List.of(arguments.get(0), value)));
            }
            case "Dynamic" -> ColumnType.scalar(Kind.DYNAMIC, spell(family, arguments), 0);
            case "JSON" -> json(arguments, depth);
            default -> scalar(family, arguments);
        };
    }

    private static ColumnType scalar(String family, List<String> arguments) {
        String first = arguments.get(0);
        return switch (family) {
            case "FixedString" -> {
                int width = number(exactly(1, arguments).get(0), 1, MAX_FIXED_STRING_BYTES);
                yield ColumnType.scalar(Kind.FIXED_STRING, spell(family, List.of(width)), width);
            }
            case "Decimal" ->
                decimal(number(first, 1, 76), exactly(2, arguments).get(1));
            case "Decimal32" -> decimal(9, first);
            case "Decimal64" -> decimal(18, first);
            case "Decimal128" -> decimal(38, first);
            case "Decimal256" -> decimal(76, first);
            case "DateTime" -> scalar(Kind.DATE_TIME, spell(family, arguments), 4, moment(0, TypeText.unquote(first)));
            case "DateTime64" -> {
                String zone = arguments.size() > 1 ? TypeText.unquote(arguments.get(1)) : "";
                yield scalar(Kind.DATE_TIME64, spell(family, arguments), 8, moment(number(first, 0, 9), zone));
            }
            case "Time64" -> scalar(Kind.TIME, spell(family, arguments), 8, moment(number(first, 0, 9), ""));
            case "Enum8" -> enumeration(family, 1, arguments);
            case "Enum16" -> enumeration(family, 2, arguments);
            default -> throw new IllegalArgumentException();
        };
    }

    private static ColumnType scalar(Kind kind, String name, int width, Parameters parameters) {
        return new ColumnType(kind, name, width, parameters, List.of(), List.of());
    }

    private static Parameters moment(int scale, String zone) {
        return new Parameters(0, scale, zone, Map.of());
    }

    private static ColumnType decimal(int precision, String scaleText) {
        int scale = number(scaleText, 0, precision);
        int width = precision <= 9 ? 4 : precision <= 18 ? 8 : precision <= 38 ? 16 : 32;
        String name = spell("Decimal", List.of(precision, scale));
        return scalar(Kind.DECIMAL, name, width, new Parameters(precision, scale, "", Map.of()));
    }

    private static ColumnType enumeration(String family, int width, List<String> arguments) {
        int bound = 1 << (8 * width - 1);
        var values = new HashMap<String, Integer>();
        var spellings = new TreeMap<Integer, String>();
        for (String argument : arguments) {
            int equals = argument.lastIndexOf('=');
            require(equals > 0);
            String quoted = argument.substring(0, equals).trim();
            int value = number(argument.substring(equals + 1).trim(), -bound, bound - 1);
            values.put(TypeText.unquote(quoted), value);
            spellings.put(value, quoted + " = " + value);
        }
        String name = spell(family, List.copyOf(spellings.values()));
        return scalar(Kind.ENUM, name, width, new Parameters(0, 0, "", Map.copyOf(values)));
    }

    private static ColumnType wrapper(Kind kind, String family, List<String> arguments, int depth) {
        List<ColumnType> elements = parseAll(arguments, depth);
        return ColumnType.composite(kind, spell(family, elements), elements);
    }

    private static ColumnType tuple(String family, List<String> arguments, int depth) {
        var elements = new ArrayList<ColumnType>();
        var labels = new ArrayList<String>();
        var spellings = new ArrayList<String>();
        for (String argument : arguments) {
            int labelEnd = TypeText.labelEnd(argument);
            ColumnType element = parse(argument.substring(labelEnd), depth);
            elements.add(element);
            labels.add(TypeText.label(argument, labelEnd));
            spellings.add((argument.substring(0, labelEnd) + " " + element).trim());
        }
        return new ColumnType(
                Kind.TUPLE, spell(family, spellings), 0, Parameters.NONE, List.copyOf(elements), List.copyOf(labels));
    }

    static ColumnType variant(List<ColumnType> alternatives) {
        var sorted = new TreeMap<String, ColumnType>(BY_BYTES);
        alternatives.forEach(alternative -> sorted.put(alternative.name(), alternative));
        String name = spell("Variant", List.copyOf(sorted.keySet()));
        // ClickHouse drops repeats and Nothing, and the place of an unknown name in its order is unknown.
        boolean certain = sorted.size() == alternatives.size()
                && sorted.size() <= MAX_VARIANTS
                && alternatives.stream()
                        .noneMatch(type -> type.kind() == Kind.NOTHING || type.contains(t -> t.kind() == Kind.OPAQUE));
        return certain ? ColumnType.composite(Kind.VARIANT, name, List.copyOf(sorted.values())) : opaque(name);
    }

    private static ColumnType json(List<String> arguments, int depth) {
        var typed = new TreeMap<String, ColumnType>(BY_BYTES);
        for (String argument : arguments) {
            if (!argument.matches("(?is)max_dynamic_(paths|types)\\s*=.*|SKIP\\s.*")) {
                int labelEnd = TypeText.labelEnd(argument);
                require(labelEnd > 0);

                typed.put(TypeText.label(argument, labelEnd), parse(argument.substring(labelEnd), depth));
            }
        }
        return new ColumnType(
                Kind.JSON,
                spell("JSON", arguments),
                0,
                Parameters.NONE,
                List.copyOf(typed.values()),
                List.copyOf(typed.keySet()));
    }

    private static List<ColumnType> parseAll(List<String> arguments, int depth) {
        return arguments.stream().map(argument -> parse(argument, depth)).toList();
    }

    private static String spell(String family, List<?> arguments) {
        return arguments.stream().map(String::valueOf).collect(joining(", ", family + "(", ")"));
    }

    private static ColumnType opaque(String name) {
        return ColumnType.scalar(Kind.OPAQUE, name, 0);
    }

    private static List<String> exactly(int count, List<String> arguments) {
        require(arguments.size() == count);
        return arguments;
    }

    private static int number(String text, int least, int most) {
        int value = Integer.parseInt(text);
        require(value >= least && value <= most && text.equals(Integer.toString(value)));
        return value;
    }

    static void require(boolean condition) {
        if (!condition) {
            throw new IllegalArgumentException();
        }
    }
}
