package io.hapax.types;

import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;

/**
 * A ClickHouse type, reduced to what decides how its values are written. Types that only rename another, such as
 * {@code Point}, {@code Nested} and {@code SimpleAggregateFunction}, have the kind and the parts of that other.
 *
 * @param name the type as ClickHouse prints it
 * @param width the bytes of one binary value, or 0 if that varies
 * @param elements the types that this one is made of
 * @param labels the names of a Tuple's elements, or the sorted typed paths of JSON
 */
public record ColumnType(
        Kind kind, String name, int width, Parameters parameters, List<ColumnType> elements, List<String> labels) {
    /** How deep types and values may nest before they are left to ClickHouse. */
    public static final int MAX_DEPTH = 64;

    /** The families of types. */
    public enum Kind {
        SIGNED,
        UNSIGNED,
        FLOAT,
        DECIMAL,
        BOOL,
        STRING,
        FIXED_STRING,
        ENUM,
        UUID,
        IPV4,
        IPV6,
        DATE,
        DATE32,
        DATE_TIME,
        DATE_TIME64,
        TIME,
        NOTHING,
        NULLABLE,
        LOW_CARDINALITY,
        ARRAY,
        MAP,
        TUPLE,
        /** Its elements are in the order of their discriminators. */
        VARIANT,
        DYNAMIC,
        JSON,
        /** A type whose values only ClickHouse can read. */
        OPAQUE
    }

    /**
     * What a scalar type has in its brackets.
     *
     * @param zone empty if the type names none
     */
    public record Parameters(int precision, int scale, String zone, Map<String, Integer> enumValues) {
        static final Parameters NONE = new Parameters(0, 0, "", Map.of());
    }

    /** Never throws: what is unknown, malformed or nested too deep is {@link Kind#OPAQUE}. */
    public static ColumnType parse(String type) {
        return TypeParser.parse(type, 0);
    }

    /** Whether ClickHouse might take this text for the name of a type. A no is certain. */
    public static boolean mightBeOne(String text) {
        return TypeText.mightNameType(text);
    }

    /** A Variant of these types, which ClickHouse numbers in the order of their names. */
    public static ColumnType variantOf(List<ColumnType> alternatives) {
        return TypeParser.variant(alternatives);
    }

    static ColumnType scalar(Kind kind, String name, int width) {
        return new ColumnType(kind, name, width, Parameters.NONE, List.of(), List.of());
    }

    static ColumnType composite(Kind kind, String name, List<ColumnType> elements) {
        return new ColumnType(kind, name, 0, Parameters.NONE, List.copyOf(elements), List.of());
    }

    /** The same type under another name. */
    public ColumnType named(String other) {
        return new ColumnType(kind, other, width, parameters, elements, labels);
    }

    /** The first type that this one is made of. */
    public ColumnType element() {
        return elements.get(0);
    }

    /** The place of a typed path among the elements of JSON; negative for any other path. */
    int pathIndex(String path) {
        return Collections.binarySearch(labels, path, TypeParser.BY_BYTES);
    }

    /** This type without Nullable and LowCardinality around it. */
    public ColumnType plain() {
        return kind == Kind.NULLABLE || kind == Kind.LOW_CARDINALITY ? element().plain() : this;
    }

    /** The name without LowCardinality, which RowBinary does not show. */
    public String withoutLowCardinality() {
        return nullable() ? "Nullable(" + plain() + ")" : plain().name();
    }

    public boolean nullable() {
        return kind == Kind.NULLABLE
                || (kind == Kind.LOW_CARDINALITY && element().nullable());
    }

    /** Whether this type, or any that it is made of, passes the test. */
    public boolean contains(Predicate<ColumnType> test) {
        return test.test(this) || elements.stream().anyMatch(element -> element.contains(test));
    }

    /** The end of the RowBinary value at {@code from}, or one of the negative results of {@link BinaryValues}. */
    public int skipBinary(byte[] bytes, int from, int to) {
        return BinaryValues.DEFAULT.skip(this, bytes, from, to);
    }

    /** Why this type cannot be a key, or empty if it can. */
    public Optional<String> keyProblem() {
        return switch (plain().kind) {
            case FLOAT -> Optional.of(name + " is a floating-point type, whose equal values can be stored differently");
            case ARRAY, MAP, TUPLE, VARIANT, DYNAMIC, JSON -> Optional.of(name + " is not a scalar type");
            case TIME, NOTHING, OPAQUE -> Optional.of(name + " is not supported as a key type");
            default -> Optional.empty();
        };
    }

    @Override
    public String toString() {
        return name;
    }
}
