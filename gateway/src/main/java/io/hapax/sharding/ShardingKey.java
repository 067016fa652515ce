package io.hapax.sharding;

import io.hapax.rows.Keys;
import io.hapax.sql.Tokenizer;
import io.hapax.types.BinaryValues;
import io.hapax.types.ColumnType;
import io.hapax.types.ColumnType.Kind;
import io.hapax.types.TableSchema;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A sharding key that the gateway can compute itself: an integer column, {@code rand()}, or a {@link HashFunction} of plain
 * columns. Any other costs a query for each batch.
 */
public final class ShardingKey {
    private static final Set<Kind> INTEGERS = Set.of(Kind.SIGNED, Kind.UNSIGNED);
    private static final Set<Kind> NUMBERS =
            Set.of(Kind.SIGNED, Kind.UNSIGNED, Kind.DATE, Kind.DATE32, Kind.DATE_TIME, Kind.ENUM, Kind.BOOL);
    private static final Set<Kind> BYTES = Set.of(Kind.STRING, Kind.FIXED_STRING, Kind.UUID);

    private final ColumnType[] types;
    private final boolean[] isNumber;
    private final @Nullable HashFunction function;

    /** Positions among the key's columns; none for a random key. */
    private final int[] arguments;

    private ShardingKey(ColumnType[] types, @Nullable HashFunction function, int[] arguments) {
        this.types = types;
        this.function = function;
        this.arguments = arguments;
        this.isNumber = new boolean[types.length];
        for (int column = 0; column < types.length; column++) {
            isNumber[column] = NUMBERS.contains(types[column].plain().kind())
                    && types[column].plain().width() <= Long.BYTES;
        }
    }

    /** Empty if only ClickHouse can compute it. The schema's key has all the columns that the expression reads. */
    public static Optional<ShardingKey> parse(String sql, TableSchema schema) {
        ColumnType[] types = schema.keyColumns().stream()
                .map(column -> ColumnType.parse(column.type()))
                .toArray(ColumnType[]::new);
        if (sql.equals("rand()") || sql.equals("rand64()")) {
            return Optional.of(new ShardingKey(types, null, new int[0]));
        }
        Tokenizer tokens = Tokenizer.of(sql);
        HashFunction function = null;
        if (tokens.isName() && tokens.peek().is('(')) {
            function = HashFunction.named(tokens.text()).orElse(null);
            if (function == null) {
                return Optional.empty();
            }
            tokens.next();
            tokens.next();
        }
        var arguments = IntStream.builder();
        do {
            int column = tokens.isName() ? schema.key().indexOf(tokens.text()) : -1;
            if (column < 0 || !supports(function, types[column])) {
                return Optional.empty();
            }
            arguments.add(column);
            tokens.next();
        } while (function != null && tokens.accept(','));
        boolean complete = (function == null || tokens.accept(')')) && !tokens.hasToken();
        return complete
                ? Optional.of(new ShardingKey(types, function, arguments.build().toArray()))
                : Optional.empty();
    }

    private static boolean supports(@Nullable HashFunction function, ColumnType type) {
        ColumnType plain = type.plain();
        if (type.nullable() || (plain.width() > Long.BYTES && !BYTES.contains(plain.kind()))) {
            return false;
        }
        if (function == HashFunction.INT) {
            // Unlike the other functions, it widens a negative number with its sign.
            return plain.kind() == Kind.UNSIGNED || (plain.kind() == Kind.SIGNED && plain.width() == Long.BYTES);
        }
        return function == null
                ? INTEGERS.contains(plain.kind())
                : NUMBERS.contains(plain.kind()) || BYTES.contains(plain.kind());
    }

    public boolean isRandom() {
        return arguments.length == 0;
    }

    /** Each row's sharding key modulo the total weight of the shards. */
    public int[] remainders(Keys keys, long totalWeight) {
        var remainders = new int[keys.count()];
        var starts = new int[types.length + 1];
        for (int row = 0; row < remainders.length; row++) {
            long value = isRandom() ? ThreadLocalRandom.current().nextLong() : valueOf(keys, row, starts);
            remainders[row] = (int) Long.remainderUnsigned(value, totalWeight);
        }
        return remainders;
    }

    private long valueOf(Keys keys, int row, int[] starts) {
        byte[] bytes = keys.bytes();
        starts[0] = keys.start(row);
        starts[types.length] = keys.end(row);
        for (int column = 1; column < types.length; column++) {
            starts[column] = types[column - 1].skipBinary(bytes, starts[column - 1], keys.end(row));
        }
        long value = 0;
        for (int index = 0; index < arguments.length; index++) {
            int column = arguments[index];
            Kind kind = types[column].plain().kind();
            int from = kind == Kind.STRING ? BinaryValues.varintEnd(bytes, starts[column]) : starts[column];
            int to = starts[column + 1];
            if (function == null) {
                return widen(HashFunction.unsigned(bytes, from, to), kind == Kind.SIGNED ? to - from : Long.BYTES);
            }
            long hash = function.hash(bytes, from, to, isNumber[column]);
            value = index == 0 ? hash : function.combine(value, hash);
        }
        return value;
    }

    /** ClickHouse widens a signed key of fewer than 32 bits to 32, and then takes it as unsigned. */
    private static long widen(long value, int width) {
        int shift = Integer.SIZE - Byte.SIZE * width;
        return shift <= 0 ? value : Integer.toUnsignedLong((int) value << shift >> shift);
    }
}
