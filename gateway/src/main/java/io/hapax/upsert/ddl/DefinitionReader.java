package io.hapax.upsert.ddl;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.sql.Tokenizer;
import io.hapax.upsert.merge.Aggregation;
import io.hapax.upsert.merge.Bitmaps;
import io.hapax.upsert.merge.Declaration;
import io.hapax.upsert.merge.Declaration.Field;
import io.hapax.upsert.merge.StorageOptions;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Reads the definition of a primary-key table, or of one of its columns. Used once, by one thread. */
final class DefinitionReader {
    private static final int MAX_COLUMNS = 1000;

    private record ColumnDefinition(String name, TypeReader.Type type, String comment) {}

    private final Cursor in;
    private final Tokenizer tokens;
    private final List<String> key = new ArrayList<>();

    /** Those after WITH, and the skip indexes, projections and codecs that stand among the columns. */
    private final Map<String, String> options = new HashMap<>();

    DefinitionReader(Cursor in) {
        this.in = in;
        this.tokens = in.tokens;
    }

    /** Reads what follows the table's name in CREATE TABLE. */
    Declaration table() throws ClickHouseException {
        var columns = new ArrayList<ColumnDefinition>();
        in.expect('(');
        do {
            in.require(columns.size() <= MAX_COLUMNS, "at most " + MAX_COLUMNS + " columns");
            if (in.accept("CONSTRAINT")) {
                in.name();
                in.require(tokens.is("PRIMARY"), "PRIMARY KEY");
            }
            if (startsElement(tokens)) {
                put(elementKind() + in.name(), elementDefinition());
            } else if (!primaryKey(() -> in.listInParentheses(in::name))) {
                columns.add(column());
            }
        } while (tokens.accept(','));
        in.require(tokens.accept(')'), "',' or ')'; a column has only a type, NOT NULL, a COMMENT and a CODEC,");
        String comment = comment();
        List<String> partitionedBy = in.accept("PARTITIONED", "BY") ? in.listInParentheses(in::name) : List.of();
        readOptions();
        return new Declaration(columns.stream().map(this::field).toList(), key, partitionedBy, options, comment);
    }

    TableStatement addColumn(boolean ifNotExists) throws ClickHouseException {
        ColumnDefinition column = column();
        in.require(key.isEmpty(), "a column outside the primary key");
        readOptions();
        return new TableStatement.AddColumn(field(column), options, ifNotExists);
    }

    /** Whether a skip index or a projection starts here, and not a column that is named so. */
    static boolean startsElement(Tokenizer start) {
        if (!start.isAny("INDEX", "PROJECTION")) {
            return false;
        }
        int depth = 0;
        for (Tokenizer at = start.peek(); at.hasToken() && depth >= 0 && !(depth == 0 && at.is(',')); at.next()) {
            if ((depth == 0 && at.is("TYPE")) || (depth == 1 && at.is("SELECT"))) {
                return true;
            }
            depth += at.is('(') ? 1 : at.is(')') ? -1 : 0;
        }
        return false;
    }

    /** Reads INDEX or PROJECTION, and returns how the names of such options start. */
    String elementKind() throws ClickHouseException {
        return in.name().equalsIgnoreCase("INDEX") ? StorageOptions.INDEX : StorageOptions.PROJECTION;
    }

    /** Reads what follows the name of a skip index or a projection. */
    String elementDefinition() throws ClickHouseException {
        return tokens.is('(') && tokens.peek().is("SELECT")
                ? in.textInParentheses()
                : in.textUntil(at -> at.is(',') || at.is(')'));
    }

    private boolean primaryKey(Cursor.Item<List<String>> names) throws ClickHouseException {
        in.require(key.isEmpty() || !(tokens.is("PRIMARY") && tokens.peek().is("KEY")), "only one PRIMARY KEY");
        if (!in.accept("PRIMARY", "KEY")) {
            return false;
        }
        key.addAll(names.read());
        in.expect("NOT", "ENFORCED");
        return true;
    }

    private ColumnDefinition column() throws ClickHouseException {
        String name = in.name();
        TypeReader.Type type = new TypeReader(in).read(0);
        primaryKey(() -> List.of(name));
        var column = new ColumnDefinition(name, type, comment());
        if (in.accept("CODEC")) {
            put(StorageOptions.codecOf(name), in.textInParentheses());
        }
        return column;
    }

    /** Flink declares a bitmap as BYTES, which ClickHouse's bitmap functions could not read. */
    private Field field(ColumnDefinition column) {
        String function =
                options.getOrDefault(Aggregation.optionOf(column.name), "").strip();
        String type = key.contains(column.name) ? column.type.name() : column.type.spelled();
        if (column.type.name().equals("String") && function.matches("(?i)rbm(32|64)")) {
            type = Bitmaps.type(function.endsWith("32") ? Integer.BYTES : Long.BYTES);
        }
        return new Field(column.name, type, column.comment);
    }

    private String comment() throws ClickHouseException {
        return in.accept("COMMENT") ? in.string() : "";
    }

    private void readOptions() throws ClickHouseException {
        if (in.accept("WITH")) {
            for (var option : in.pairsInParentheses(in::string, in::string).entrySet()) {
                put(option.getKey(), option.getValue());
            }
        }
    }

    private void put(String option, String value) throws ClickHouseException {
        Cursor.putOnce(options, option, value);
    }
}
