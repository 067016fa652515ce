package io.hapax.upsert.merge;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.types.ColumnType;
import io.hapax.types.ColumnType.Kind;
import io.netty.buffer.ByteBuf;
import java.util.Comparator;
import java.util.Optional;
import java.util.function.IntPredicate;

/** The merge engine that folds each column by a function of its own. Immutable. */
public final class Aggregation implements Merger {
    private static final Fold STORED = (stored, given, out) -> stored.writeTo(out);
    private static final Fold GIVEN = (stored, given, out) -> given.writeTo(out);

    enum Aggregate {
        SUM,
        PRODUCT,
        MAX,
        MIN,
        LAST_VALUE,
        LAST_VALUE_IGNORE_NULLS,
        FIRST_VALUE,
        FIRST_VALUE_IGNORE_NULLS,
        LISTAGG,
        STRING_AGG,
        BOOL_AND,
        BOOL_OR,
        RBM32,
        RBM64
    }

    private final RowLayout layout;
    private final Aggregate[] functions;
    private final Fold[] folds;

    Aggregation(Options options, RowLayout layout, IntPredicate isValue) {
        this.layout = layout;
        functions = new Aggregate[layout.size()];
        folds = new Fold[layout.size()];
        for (int column = 0; column < layout.size(); column++) {
            String name = layout.name(column);
            options.require(
                    isValue.test(column) || options.text(optionOf(name)).isEmpty(),
                    "option '" + optionOf(name) + "' cannot be set for a key or auto-increment column");
            Aggregate function = isValue.test(column)
                    ? options.choice(optionOf(name), Aggregate.LAST_VALUE_IGNORE_NULLS)
                    : Aggregate.FIRST_VALUE;
            Optional<Fold> fold = fold(function, layout.type(column).plain(), options, name);
            options.require(
                    fold.isPresent(),
                    "option '%s' cannot be '%s' for the type %s"
                            .formatted(
                                    optionOf(name),
                                    Options.spell(function),
                                    layout.type(column).plain()));
            functions[column] = function;
            folds[column] = fold.orElse(STORED);
        }
    }

    public boolean unites(int column) {
        return functions[column] == Aggregate.RBM32 || functions[column] == Aggregate.RBM64;
    }

    public static String optionOf(String column) {
        return "fields." + column + ".agg";
    }

    /** Empty if the function does not take the type. */
    private static Optional<Fold> fold(Aggregate function, ColumnType type, Options options, String column) {
        return switch (function) {
            case SUM -> Optional.of(type).filter(Scalars::isNumber).map(Scalars::sum);
            case PRODUCT -> Optional.of(type).filter(Scalars::isNumber).map(Scalars::product);
            case MAX -> Scalars.order(type).map(Aggregation::greatest);
            case MIN -> Scalars.order(type).map(order -> greatest(order.reversed()));
            case LAST_VALUE, LAST_VALUE_IGNORE_NULLS -> Optional.of(GIVEN);
            case FIRST_VALUE, FIRST_VALUE_IGNORE_NULLS -> Optional.of(STORED);
            case LISTAGG, STRING_AGG -> {
                String option = "fields." + column + "." + Options.spell(function) + ".delimiter";
                yield onlyIf(
                        type.kind() == Kind.STRING,
                        joined(options.text(option).orElse(",").getBytes(UTF_8)));
            }
            case BOOL_AND, BOOL_OR -> {
                Comparator<Value> order = Comparator.comparingLong(Scalars::bits);
                yield onlyIf(
                        type.kind() == Kind.BOOL, greatest(function == Aggregate.BOOL_OR ? order : order.reversed()));
            }
            // BitmapUnions keeps the stored value empty, and takes the members that come in its place.
            case RBM32 -> onlyIf(Bitmaps.idBytes(type) == Integer.BYTES, GIVEN);
            case RBM64 -> onlyIf(Bitmaps.idBytes(type) == Long.BYTES, GIVEN);
        };
    }

    private static Optional<Fold> onlyIf(boolean fits, Fold fold) {
        return fits ? Optional.of(fold) : Optional.empty();
    }

    private static Fold greatest(Comparator<Value> order) {
        return (stored, given, out) -> (order.compare(given, stored) > 0 ? given : stored).writeTo(out);
    }

    private static Fold joined(byte[] delimiter) {
        return (stored, given, out) -> {
            Scalars.writeVarint(
                    stored.content().length()
                            + delimiter.length
                            + given.content().length(),
                    out);
            stored.content().writeTo(out);
            given.content().writeTo(out.writeBytes(delimiter));
        };
    }

    @Override
    public boolean merge(Row stored, Row given, ByteBuf out) throws ClickHouseException {
        for (int column = 0; column < folds.length; column++) {
            Aggregate function = functions[column];
            if (!given.has(column) || function == Aggregate.FIRST_VALUE) {
                stored.copy(column, out);
            } else if (function == Aggregate.LAST_VALUE || stored.isBlank(column)) {
                given.copy(column, out);
            } else if (given.isBlank(column)) {
                stored.copy(column, out);
            } else {
                fold(column, stored, given, layout.isNullable(column) ? out.writeByte(0) : out);
            }
        }
        return true;
    }

    private void fold(int column, Row stored, Row given, ByteBuf out) throws ClickHouseException {
        try {
            folds[column].apply(stored.value(column), given.value(column), out);
        } catch (ArithmeticException overflow) {
            throw ErrorCode.VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE.because(
                    "the %s of column '%s' would overflow its type %s"
                            .formatted(
                                    Options.spell(functions[column]),
                                    layout.name(column),
                                    layout.type(column).plain()));
        }
    }
}
