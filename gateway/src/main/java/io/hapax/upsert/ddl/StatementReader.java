package io.hapax.upsert.ddl;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.sql.Destination;
import io.hapax.sql.Tokenizer;
import io.hapax.upsert.merge.Aggregation;
import io.hapax.upsert.merge.Bitmaps;
import io.hapax.upsert.merge.Declaration;
import io.hapax.upsert.merge.Declaration.Field;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Reads a {@link TableStatement} in two steps. The first finds the table and never fails, so that statements about other
 * tables pass untouched. Used once, by one thread.
 */
public final class StatementReader {
    private static final int MAX_COLUMNS = 1000;

    private record ColumnDefinition(String name, TypeReader.Type type, String comment) {}

    private final Cursor in;
    private final Tokenizer tokens;
    private final List<String> key = new ArrayList<>();

    /** Parses what follows the table's name. */
    private Cursor.Item<TableStatement> rest = TableStatement.Drop::new;

    private boolean creates;
    private boolean conditional;
    private boolean replaces;

    public StatementReader(byte[] bytes, int length) {
        in = new Cursor(bytes, length);
        tokens = in.tokens;
    }

    /** The table that the statement is about, if it is of a kind that matters here. */
    public Optional<Destination.Table> table() {
        try {
            if (!readVerb()) {
                return Optional.empty();
            }
            conditional = creates ? in.accept("IF", "NOT", "EXISTS") : in.accept("IF", "EXISTS");
            String first = in.name();
            var table =
                    tokens.accept('.') ? new Destination.Table(first, in.name()) : new Destination.Table(null, first);
            return Optional.of(table).filter(any -> !creates || declaresPrimaryKeyTable());
        } catch (ClickHouseException leftToClickHouse) {
            return Optional.empty();
        }
    }

    /**
     * What must be refused if its target is a primary-key table, unless the gateway carries the statement out itself.
     *
     * @param parameters the query parameters, named with {@code param_}
     */
    public List<UnsupportedStatements.Use> unsupportedUses(Map<String, String> parameters) {
        return new UnsupportedStatements(in.restarted(), parameters).find();
    }

    /** Whether the statement makes a primary-key table. Ask after {@link #table}. */
    public boolean creates() {
        return creates;
    }

    private boolean readVerb() throws ClickHouseException {
        replaces = in.accept("CREATE", "OR", "REPLACE", "TABLE");
        creates = replaces || in.accept("CREATE", "TABLE");
        if (creates) {
            rest = this::create;
        } else if (in.accept("DROP", "TABLE") || in.accept("DROP", "VIEW")) {
            rest = () -> synchronous(new TableStatement.Drop());
        } else if (in.accept("TRUNCATE", "TABLE") || in.accept("TRUNCATE")) {
            rest = () -> synchronous(new TableStatement.Truncate());
        } else if (in.accept("SHOW", "CREATE", "TABLE") || in.accept("SHOW", "CREATE")) {
            rest = () -> new TableStatement.ShowCreate(in.isAtEnd() ? "" : showTail());
        } else if (in.accept("ALTER", "TABLE")) {
            rest = this::alter;
        } else if (in.accept("UPDATE")) {
            rest = () -> {
                in.expect("SET");
                return update();
            };
        } else if (in.accept("DELETE")) {
            List<String> columns = tokens.is("FROM") ? List.of() : in.list(in::name);
            in.expect("FROM");
            rest = () -> new TableStatement.Delete(columns, where());
        } else if (in.accept("OPTIMIZE", "TABLE")) {
            rest = () -> {
                in.accept("FINAL");
                return new TableStatement.Optimize();
            };
        } else {
            return false;
        }
        return true;
    }

    /** ClickHouse knows neither NOT ENFORCED nor options after WITH. */
    private boolean declaresPrimaryKeyTable() {
        int depth = tokens.is('(') ? 1 : 0;
        for (Tokenizer at = tokens.peek(); tokens.is('(') && at.hasToken(); at.next()) {
            depth += at.is('(') ? 1 : at.is(')') ? -1 : 0;
            if (depth == 0 && at.isAny("ENGINE", "AS")) {
                return false;
            }
            boolean options = depth == 0 && at.is("WITH") && at.peek().is('(');
            boolean endsKey = depth == 1 && (at.is("KEY") || at.is(')'));
            if (options || (endsKey && at.peek().is("NOT") && at.peek().peek().is("ENFORCED"))) {
                return true;
            }
        }
        return false;
    }

    /** The rest of the statement, once its table is known to be a primary-key table. */
    public TableStatement statement() throws ClickHouseException {
        TableStatement statement = rest.read();
        in.expectEnd();
        return statement;
    }

    private String showTail() throws ClickHouseException {
        in.require(tokens.isAny("FORMAT", "SETTINGS"), "FORMAT");
        return in.textUntil(any -> false);
    }

    private TableStatement synchronous(TableStatement statement) {
        var unused = in.accept("SYNC") || in.accept("NO", "DELAY");
        return statement;
    }

    private TableStatement create() throws ClickHouseException {
        if (replaces) {
            throw ErrorCode.NOT_IMPLEMENTED.because("a primary-key table cannot replace another; drop that first");
        }
        var columns = new ArrayList<ColumnDefinition>();
        in.expect('(');
        do {
            in.require(columns.size() <= MAX_COLUMNS, "at most " + MAX_COLUMNS + " columns");
            if (in.accept("CONSTRAINT")) {
                in.name();
                in.require(tokens.is("PRIMARY"), "PRIMARY KEY");
            }
            if (!primaryKey(() -> in.listInParentheses(in::name))) {
                columns.add(column());
            }
        } while (tokens.accept(','));
        in.require(tokens.accept(')'), "',' or ')'; a column has only a type, NOT NULL and a COMMENT,");
        String comment = comment();
        List<String> partitionedBy = in.accept("PARTITIONED", "BY") ? in.listInParentheses(in::name) : List.of();
        Map<String, String> options = in.accept("WITH") ? options() : Map.of();
        List<Field> fields =
                columns.stream().map(column -> field(column, options)).toList();
        return new TableStatement.Create(new Declaration(fields, key, partitionedBy, options, comment), conditional);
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
        return new ColumnDefinition(name, type, comment());
    }

    /** Flink declares a bitmap as BYTES, which ClickHouse's bitmap functions could not read. */
    private Field field(ColumnDefinition column, Map<String, String> options) {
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

    private Map<String, String> options() throws ClickHouseException {
        in.expect('(');
        Map<String, String> options = tokens.is(')') ? Map.of() : pairs(in::string, in::string);
        in.expect(')');
        return options;
    }

    private Map<String, String> pairs(Cursor.Item<String> name, Cursor.Item<String> value) throws ClickHouseException {
        var pairs = new LinkedHashMap<String, String>();
        do {
            String named = name.read();
            in.expect('=');
            if (pairs.put(named, value.read()) != null) {
                throw ErrorCode.BAD_ARGUMENTS.because("'" + named + "' is set twice");
            }
        } while (tokens.accept(','));
        return pairs;
    }

    private TableStatement alter() throws ClickHouseException {
        if (in.accept("SET")) {
            return new TableStatement.ChangeOptions(options(), List.of());
        }
        if (in.accept("RESET")) {
            return new TableStatement.ChangeOptions(Map.of(), in.listInParentheses(in::string));
        }
        if (in.accept("UPDATE")) {
            return update();
        }
        if (in.accept("DELETE")) {
            return new TableStatement.Delete(List.of(), where());
        }
        in.require(in.accept("ADD", "COLUMN") || in.accept("ADD"), "ADD COLUMN, SET, RESET, UPDATE or DELETE");
        boolean ifNotExists = in.accept("IF", "NOT", "EXISTS");
        var column = new ColumnDefinition(in.name(), new TypeReader(in).read(0), comment());
        Map<String, String> options = in.accept("WITH") ? options() : Map.of();
        return new TableStatement.AddColumn(field(column, options), options, ifNotExists);
    }

    private TableStatement update() throws ClickHouseException {
        return new TableStatement.Update(
                pairs(in::name, () -> in.textUntil(at -> at.is(',') || at.is("WHERE"))), where());
    }

    /** SETTINGS such as {@code mutations_sync} say how to wait for a mutation, and there is none. */
    private String where() throws ClickHouseException {
        in.expect("WHERE");
        String condition = in.textUntil(at ->
                at.is("SETTINGS") && at.peek().isName() && at.peek().peek().is('='));
        if (in.accept("SETTINGS")) {
            in.require(tokens.text().endsWith("_sync"), "other settings in the URL, not");
            in.name();
            in.expect('=');
            in.number();
        }
        return condition;
    }
}
