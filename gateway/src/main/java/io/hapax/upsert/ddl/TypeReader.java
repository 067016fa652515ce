package io.hapax.upsert.ddl;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.sql.Sql;
import io.hapax.sql.Token;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;

/** Reads a type as Flink or ClickHouse writes it, and gives ClickHouse's. Where both have a name, its case decides. */
record TypeReader(Cursor in) {
    private static final Set<String> OF_CLICKHOUSE = Set.of("String", "Date", "Time", "Decimal", "Array", "Map");
    private static final int MAX_DEPTH = 16;

    /** @param nullable whether it is to be wrapped in Nullable, unless it is a key's */
    record Type(String name, boolean nullable) {
        String spelled() {
            return nullable ? "Nullable(" + name + ")" : name;
        }
    }

    Type read(int depth) throws ClickHouseException {
        in.require(in.tokens.token() == Token.WORD && depth < MAX_DEPTH, "a type");
        String word = in.name();
        Optional<String> flink = OF_CLICKHOUSE.contains(word) && !in.tokens.is('<')
                ? Optional.empty()
                : flink(word.toUpperCase(Locale.ROOT), depth + 1);
        String name =
                flink.isPresent() ? flink.get() : word + (in.tokens.is('(') ? "(" + in.textInParentheses() + ")" : "");
        boolean nullable = !in.accept("NOT", "NULL") && (in.accept("NULL") || flink.isPresent());
        return new Type(name, nullable && !name.matches("(?s)(Array|Map|Tuple|Nullable)\\(.*"));
    }

    private Optional<String> flink(String name, int depth) throws ClickHouseException {
        return Optional.ofNullable(
                switch (name) {
                    case "BOOLEAN" -> "Bool";
                    case "TINYINT" -> "Int8";
                    case "SMALLINT" -> "Int16";
                    case "INT", "INTEGER" -> "Int32";
                    case "BIGINT" -> "Int64";
                    case "FLOAT" -> "Float32";
                    case "DOUBLE" -> {
                        in.accept("PRECISION");
                        yield "Float64";
                    }
                    case "DECIMAL", "DEC", "NUMERIC" -> {
                        List<Integer> digits = numbers(10);
                        yield "Decimal(" + digits.get(0) + ", " + (digits.size() > 1 ? digits.get(1) : 0) + ")";
                    }
                    case "STRING", "CHAR", "VARCHAR", "BYTES", "BINARY", "VARBINARY" -> {
                        var unused = numbers(1);
                        yield "String";
                    }
                    case "DATE" -> "Date32";
                    case "TIME" -> {
                        int scale = numbers(0).get(0);
                        yield scale == 0 ? "Time" : "Time64(" + scale + ")";
                    }
                    case "TIMESTAMP", "TIMESTAMP_LTZ" -> timestamp(name.endsWith("LTZ"));
                    case "ARRAY", "MAP", "ROW" -> container(name, depth);
                    default -> null;
                });
    }

    private List<Integer> numbers(int byDefault) throws ClickHouseException {
        return in.tokens.is('(') ? in.listInParentheses(in::number) : List.of(byDefault);
    }

    /** A timestamp without a zone is kept in UTC, where every wall-clock time exists exactly once. */
    private String timestamp(boolean local) throws ClickHouseException {
        int scale = numbers(6).get(0);
        in.accept("WITHOUT", "TIME", "ZONE");
        return "DateTime64(" + scale + (local || in.accept("WITH", "LOCAL", "TIME", "ZONE") ? ")" : ", 'UTC')");
    }

    private String container(String name, int depth) throws ClickHouseException {
        boolean angled = !in.tokens.accept('(');
        if (angled) {
            in.expect('<');
        }
        String type = switch (name) {
            case "ARRAY" -> "Array(" + read(depth).spelled();
            case "MAP" -> {
                String key = read(depth).name;
                in.expect(',');
                yield "Map(" + key + ", " + read(depth).spelled();
            }
            default ->
                "Tuple("
                        + String.join(
                                ", ",
                                in.list(() -> Sql.identifier(in.name()) + " "
                                        + read(depth).spelled()));
        };
        in.expect(angled ? '>' : ')');
        return type + ")";
    }
}
