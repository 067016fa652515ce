package io.hapax.upsert.ddl;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.sql.Destination;
import io.hapax.sql.Tokenizer;
import io.hapax.upsert.merge.StorageOptions;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Reads a {@link TableStatement} in two steps. The first finds the table and never fails, so that statements about other
 * tables pass untouched. Used once, by one thread.
 */
public final class StatementReader {

    private final Cursor in;
    private final Tokenizer tokens;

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
            return Optional.of(tableName()).filter(any -> !creates || copiesTable() || declaresPrimaryKeyTable());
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

    private Destination.Table tableName() throws ClickHouseException {
        String first = in.name();
        return tokens.accept('.') ? new Destination.Table(first, in.name()) : new Destination.Table(null, first);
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
            rest = () -> new TableStatement.ShowCreate(showTail());
        } else if (in.accept("SHOW", "PARTITIONS")) {
            rest = () -> new TableStatement.ShowPartitions(tokens.is("PARTITION") ? partition() : Map.of(), showTail());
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

    private boolean copiesTable() {
        return tokens.is("LIKE") || (tokens.is("WITH") && tokens.peek().is('('));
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
        in.require(in.isAtEnd() || tokens.isAny("FORMAT", "SETTINGS"), "FORMAT");
        return in.isAtEnd() ? "" : in.textUntil(any -> false);
    }

    private TableStatement synchronous(TableStatement statement) {
        var unused = in.accept("SYNC") || in.accept("NO", "DELAY");
        return statement;
    }

    private TableStatement create() throws ClickHouseException {
        if (replaces) {
            throw ErrorCode.NOT_IMPLEMENTED.because("a primary-key table cannot replace another; drop that first");
        }
        return copiesTable() ? createLike() : new TableStatement.Create(new DefinitionReader(in).table(), conditional);
    }

    private TableStatement createLike() throws ClickHouseException {
        Map<String, String> options = in.accept("WITH") ? in.pairsInParentheses(in::string, in::string) : Map.of();
        in.expect("LIKE");
        Destination.Table source = tableName();
        boolean copiesOptions = true;
        if (tokens.accept('(')) {
            copiesOptions = !in.accept("EXCLUDING");
            in.require(!copiesOptions || in.accept("INCLUDING") || in.accept("OVERWRITING"), "EXCLUDING OPTIONS");
            in.expect("OPTIONS");
            in.expect(')');
        }
        return new TableStatement.CreateLike(source, copiesOptions, options, conditional);
    }

    private TableStatement alter() throws ClickHouseException {
        if (in.accept("SET")) {
            return new TableStatement.ChangeOptions(in.pairsInParentheses(in::string, in::string), List.of());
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
        if (in.accept("MODIFY", "COLUMN")) {
            return modifyCodec(StorageOptions.codecOf(in.name()));
        }
        if (in.accept("DROP")) {
            return alterDrop();
        }
        in.require(in.accept("ADD"), "ADD, DROP, MODIFY COLUMN, SET, RESET, UPDATE or DELETE");
        return alterAdd();
    }

    private TableStatement modifyCodec(String option) throws ClickHouseException {
        if (in.accept("REMOVE", "CODEC")) {
            return new TableStatement.ChangeOptions(Map.of(), List.of(option));
        }
        in.require(in.accept("CODEC"), "CODEC or REMOVE CODEC, since a column keeps its type,");
        return new TableStatement.ChangeOptions(Map.of(option, in.textInParentheses()), List.of());
    }

    private TableStatement alterAdd() throws ClickHouseException {
        var definition = new DefinitionReader(in);
        if (DefinitionReader.startsElement(tokens)) {
            String kind = definition.elementKind();
            boolean ifNotExists = in.accept("IF", "NOT", "EXISTS");
            return new TableStatement.AddElement(kind + in.name(), definition.elementDefinition(), ifNotExists);
        }
        boolean column = in.accept("COLUMN");
        boolean ifNotExists = in.accept("IF", "NOT", "EXISTS");
        return !column && tokens.is("PARTITION") && tokens.peek().is('(')
                ? new TableStatement.AddPartition(partition(), ifNotExists)
                : definition.addColumn(ifNotExists);
    }

    private TableStatement alterDrop() throws ClickHouseException {
        if (tokens.isAny("INDEX", "PROJECTION")) {
            String kind = new DefinitionReader(in).elementKind();
            boolean ifExists = in.accept("IF", "EXISTS");
            return new TableStatement.DropElement(kind + in.name(), ifExists);
        }
        boolean ifExists = in.accept("IF", "EXISTS");
        in.require(tokens.is("PARTITION") && tokens.peek().is('('), "INDEX, PROJECTION or PARTITION (column = value)");
        return new TableStatement.DropPartition(partition(), ifExists);
    }

    private Map<String, String> partition() throws ClickHouseException {
        in.expect("PARTITION");
        return in.pairsInParentheses(in::name, in::constant);
    }

    private TableStatement update() throws ClickHouseException {
        return new TableStatement.Update(
                in.pairs(in::name, () -> in.textUntil(at -> at.is(',') || at.is("WHERE"))), where());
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
