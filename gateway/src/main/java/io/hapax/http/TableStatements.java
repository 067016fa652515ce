package io.hapax.http;

import static java.util.stream.Collectors.joining;

import io.hapax.api.BatchSink;
import io.hapax.api.InsertResult;
import io.hapax.auth.Accounts;
import io.hapax.auth.ClientContext;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.ingest.Ingest;
import io.hapax.ingest.Insert;
import io.hapax.ingest.InsertSettings;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.upsert.StorageTable;
import io.hapax.tables.PrimaryKeyTables;
import io.hapax.types.ColumnType;
import io.hapax.upsert.PrimaryKeyTable;
import io.hapax.upsert.ddl.TableStatement;
import io.hapax.upsert.ddl.UnsupportedStatements.Use;
import io.hapax.upsert.merge.Declaration;
import io.hapax.upsert.merge.Declaration.Field;
import io.hapax.upsert.merge.UpsertSchema;
import io.hapax.upsert.merge.Write;
import io.vertx.core.json.JsonArray;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/**
 * Carries out one statement, other than INSERT, about a primary-key table. The client's account must hold the grant that
 * ClickHouse would ask for, and is the only one under which the client's SQL runs.
 */
record TableStatements(
        ClickHouse clickHouse,
        PrimaryKeyTables tables,
        Ingest ingest,
        ClientRequest call,
        ClientContext context,
        TableName name) {

    /** Refuses a statement that ClickHouse would accept, and that would do nothing to a primary-key table or break it. */
    static void refuseIfUnsupported(ClientRequest call, PrimaryKeyTables tables, Accounts accounts) throws IOException {
        List<TableName> names = tables.names();
        List<Use> uses = names.isEmpty() ? List.of() : call.body().reader().unsupportedUses(call.queryParameters());
        if (uses.isEmpty()) {
            return;
        }
        ClientContext context = accounts.context(call.caller());
        for (Use use : uses) {
            if (context.isTemporary(use.target())) {
                continue;
            }
            for (TableName name : names) {
                boolean meant = use.target().mayBe(name, context.database())
                        || use.target().mayBe(StorageTable.changelogOf(name), context.database());
                if (meant && tables.find(name).isPresent()) {
                    throw ErrorCode.NOT_IMPLEMENTED.because("the primary-key table " + name + " " + use.reason());
                }
            }
        }
    }

    void run(TableStatement statement) throws IOException {
        if (statement instanceof TableStatement.ShowCreate show) {
            require("SHOW COLUMNS");
            show(table().rules().declaration.sql(name), show.tail());
            return;
        }
        if (!call.isPost() || !isSetTo("readonly", "0")) {
            throw ErrorCode.READONLY.because(
                    "the statement needs the method POST and an account that is not read-only");
        }
        InsertResult receipt = InsertResult.NONE;
        if (statement instanceof TableStatement.Update update) {
            receipt = update(update);
        } else if (statement instanceof TableStatement.Delete delete) {
            receipt = delete(delete);
        } else {
            define(statement);
        }
        call.exchange().succeed(GuardedInsert.summary(receipt, 0));
    }

    private void define(TableStatement statement) throws IOException {
        if (!isSetTo("allow_ddl", "1")) {
            throw ErrorCode.QUERY_IS_PROHIBITED.because("DDL is prohibited for this account");
        }
        if (statement instanceof TableStatement.Create create) {
            require("CREATE TABLE");
            create(create);
        } else if (statement instanceof TableStatement.AddColumn add) {
            require("ALTER ADD COLUMN");
            Field column = spelled(List.of(add.column())).get(0);
            tables.alter(
                    name,
                    rules -> add.ifNotExists() && rules.declaration.names().contains(column.name())
                            ? rules
                            : rules.withColumn(column, add.options()));
        } else if (statement instanceof TableStatement.ChangeOptions change) {
            require("ALTER SETTINGS, ALTER TTL");
            tables.alter(name, rules -> rules.withOptions(change.set(), change.reset()));
        } else if (statement instanceof TableStatement.Truncate) {
            require("TRUNCATE");
            table().truncate();
        } else if (statement instanceof TableStatement.Optimize) {
            require("OPTIMIZE");
            tables.optimize(name);
        } else {
            require("DROP TABLE");
            tables.drop(name);
        }
    }

    private void create(TableStatement.Create create) throws IOException {
        Declaration declared = create.declaration();
        var rules = new UpsertSchema(declared.with(spelled(declared.columns()), declared.options()));
        if (!tables.create(name, rules) && !create.ifNotExists()) {
            throw ErrorCode.TABLE_ALREADY_EXISTS.because("table " + name + " already exists");
        }
    }

    /** What ClickHouse makes of each type, so that none of the client's text reaches the service account as SQL. */
    private List<Field> spelled(List<Field> columns) throws IOException {
        if (columns.isEmpty()) {
            return columns;
        }
        String sql = columns.stream()
                .map(column -> "toTypeName(defaultValueOfTypeName(" + Sql.literal(column.type()) + "))")
                .collect(joining(", ", "SELECT [", "] FORMAT JSONCompactEachRow"));
        JsonArray types = new JsonArray(call.caller().query(sql)).getJsonArray(0);
        return IntStream.range(0, columns.size())
                .mapToObj(i -> new Field(
                        columns.get(i).name(),
                        types.getString(i).replaceAll("\\n *", " ").replace("( ", "("),
                        columns.get(i).comment()))
                .toList();
    }

    private InsertResult update(TableStatement.Update update) throws IOException {
        require("ALTER UPDATE(" + Sql.identifiers(update.assignments().keySet()) + ")");
        UpsertSchema rules = table().rules();
        Write write = Write.update(rules, List.copyOf(update.assignments().keySet()));
        return change(write, update.where(), column -> {
            String expression = update.assignments().get(column);
            ColumnType type = rules.typeOf(column);
            // A plain cast would wrap a result that is out of range.
            return expression == null
                    ? Sql.identifier(column)
                    : type.plain().name().matches("U?Int\\d+")
                            ? "accurateCast((%s), %s)".formatted(expression, Sql.literal(type.name()))
                            : "(" + expression + ")";
        });
    }

    private InsertResult delete(TableStatement.Delete delete) throws IOException {
        require("ALTER DELETE");
        Optional<Write> write = Write.delete(table().rules(), delete.columns());
        return write.isEmpty() ? InsertResult.NONE : change(write.get(), delete.where(), Sql::identifier);
    }

    /** Nobody else writes between the query and the changes that it yields, so no write is lost. */
    private InsertResult change(Write write, String where, UnaryOperator<String> valueOf) throws IOException {
        List<String> columns = write.columns();
        String query = IntStream.range(0, columns.size())
                .mapToObj(i -> valueOf.apply(columns.get(i)) + " AS _hapax_value_" + i)
                .collect(joining(", ", "SELECT ", " FROM " + name.quoted() + " WHERE (" + where + ")"));
        var sender = new ClientQueries(
                call.caller(), context, call.queryParameters(), call.body().form());
        InsertSettings settings = ingest.settings(context.settings()).refusingNulls();
        return table().exclusively(receivers -> {
            BatchSink receiver = receivers.apply(write);
            var insert = new Insert(receiver, receiver.arrive(), columns, settings, sender);
            return ingest.storeResult(insert, query, null, call.body().rowsFrom(0));
        });
    }

    /** ClickHouse writes the answer, in whatever form the client asks for. */
    private void show(String text, String tail) throws IOException {
        Exchange exchange = call.exchange();
        Request request = call.caller()
                .request("SELECT " + Sql.literal(text) + " AS statement " + tail)
                .with(exchange.parameters.matching(Set.of("default_format", "compress", "query_id")::contains));
        String format = exchange.request.getHeader("X-ClickHouse-Format");
        try (Reply reply = clickHouse.send(format == null ? request : request.header("X-ClickHouse-Format", format))) {
            exchange.succeed(Relay.endToEnd(reply.headers()), reply.body().readAllBytes());
        }
    }

    private PrimaryKeyTable table() throws IOException {
        return tables.existing(name);
    }

    private boolean isSetTo(String setting, String byDefault) {
        return context.settings().getOrDefault(setting, byDefault).equals(byDefault);
    }

    private void require(String privilege) throws IOException {
        call.caller().require(privilege, name);
    }
}
