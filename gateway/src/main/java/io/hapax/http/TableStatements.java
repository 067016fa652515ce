package io.hapax.http;

import static java.util.stream.Collectors.joining;

import io.hapax.api.BatchSink;
import io.hapax.api.InsertResult;
import io.hapax.auth.ClientContext;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.ingest.Ingest;
import io.hapax.ingest.Insert;
import io.hapax.ingest.InsertSettings;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.tables.PrimaryKeyTables;
import io.hapax.types.ColumnType;
import io.hapax.upsert.PrimaryKeyTable;
import io.hapax.upsert.ddl.TableStatement;
import io.hapax.upsert.merge.Declaration;
import io.hapax.upsert.merge.Declaration.Field;
import io.hapax.upsert.merge.StorageOptions;
import io.hapax.upsert.merge.UpsertSchema;
import io.hapax.upsert.merge.Write;
import io.vertx.core.json.JsonArray;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/**
 * Runs one statement, other than INSERT, about a primary-key table. The client's account must hold the grant that
 * ClickHouse would ask for, and is the only one under which the client's SQL runs.
 */
record TableStatements(
        ClickHouse clickHouse,
        PrimaryKeyTables tables,
        Ingest ingest,
        ClientRequest call,
        ClientContext context,
        TableName name) {

    void run(TableStatement statement) throws IOException {
        if (statement instanceof TableStatement.ShowCreate show) {
            require("SHOW COLUMNS");
            show(Sql.literal(table().upsertSchema().declaration.sql(name)) + " AS statement", show.tail());
            return;
        }
        if (statement instanceof TableStatement.ShowPartitions show) {
            showPartitions(show);
            return;
        }
        requireWrites(call, context);
        InsertResult result = InsertResult.NONE;
        if (statement instanceof TableStatement.Update update) {
            result = update(update);
        } else if (statement instanceof TableStatement.Delete delete) {
            result = delete(delete);
        } else {
            requireDdl(call, context);
            define(statement);
        }
        call.exchange().succeed(GuardedInsert.summary(result, 0));
    }

    private static void requireWrites(ClientRequest call, ClientContext context) throws ClickHouseException {
        if (!call.isPost() || !context.settings().getOrDefault("readonly", "0").equals("0")) {
            throw ErrorCode.READONLY.because(
                    "the statement needs the method POST and an account that is not read-only");
        }
    }

    static void requireDdl(ClientRequest call, ClientContext context) throws ClickHouseException {
        requireWrites(call, context);
        if (!context.settings().getOrDefault("allow_ddl", "1").equals("1")) {
            throw ErrorCode.QUERY_IS_PROHIBITED.because("DDL is prohibited for this account");
        }
    }

    private void define(TableStatement statement) throws IOException {
        if (statement instanceof TableStatement.Create create) {
            require("CREATE TABLE");
            create(create);
        } else if (statement instanceof TableStatement.CreateLike like) {
            require("CREATE TABLE");
            create(new TableStatement.Create(copyOf(like), like.ifNotExists()));
        } else if (statement instanceof TableStatement.AddColumn add) {
            require("ALTER ADD COLUMN");
            Field column = spelled(List.of(add.column())).get(0);
            tables.alter(
                    name,
                    schema -> add.ifNotExists() && schema.declaration.names().contains(column.name())
                            ? schema
                            : schema.withColumn(column, add.options()));
        } else if (statement instanceof TableStatement.ChangeOptions change) {
            require("ALTER SETTINGS, ALTER TTL");
            tables.alter(name, schema -> schema.withOptions(change.set(), change.reset()));
        } else if (statement instanceof TableStatement.AddElement add) {
            require("ALTER ADD " + kindOf(add.option()));
            tables.alter(
                    name,
                    schema -> isDone(
                                    schema.declaration.options().containsKey(add.option()),
                                    add.ifNotExists(),
                                    add.option() + " exists")
                            ? schema
                            : schema.withOptions(Map.of(add.option(), add.definition()), List.of()));
        } else if (statement instanceof TableStatement.DropElement drop) {
            require("ALTER DROP " + kindOf(drop.option()));
            tables.alter(
                    name,
                    schema -> isDone(
                                    !schema.declaration.options().containsKey(drop.option()),
                                    drop.ifExists(),
                                    drop.option() + " does not exist")
                            ? schema
                            : schema.withOptions(Map.of(), List.of(drop.option())));
        } else if (statement instanceof TableStatement.AddPartition add) {
            require("INSERT");
            var unused = isDone(
                    !table().addPartition(partition(add.values(), true)), add.ifNotExists(), "the partition exists");
        } else if (statement instanceof TableStatement.DropPartition drop) {
            require("ALTER DELETE");
            var unused = isDone(
                    !table().dropPartition(partition(drop.values(), true)),
                    drop.ifExists(),
                    "the partition does not exist");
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

    private static String kindOf(String option) {
        return option.startsWith(StorageOptions.INDEX) ? "INDEX" : "PROJECTION";
    }

    /** Returns whether the statement finds its work done, which is an error unless it has IF EXISTS or IF NOT EXISTS. */
    private static boolean isDone(boolean done, boolean conditional, String problem) throws ClickHouseException {
        if (done && !conditional) {
            throw ErrorCode.BAD_ARGUMENTS.because(problem);
        }
        return done;
    }

    /** @param whole whether every partition column needs a value */
    private Map<String, String> partition(Map<String, String> values, boolean whole) throws IOException {
        List<String> columns = table().upsertSchema().declaration.partitionedBy();
        if (columns.isEmpty()) {
            throw ErrorCode.BAD_ARGUMENTS.because("table " + name + " is not partitioned");
        }
        if (!columns.containsAll(values.keySet()) || (whole && values.size() < columns.size())) {
            throw ErrorCode.BAD_ARGUMENTS.because(
                    "a partition of " + name + " is named by the columns " + columns + ", not " + values.keySet());
        }
        return values;
    }

    /** Names each partition as Flink does: {@code dt=20250305/nation=US}. */
    private void showPartitions(TableStatement.ShowPartitions show) throws IOException {
        List<String> columns = table().upsertSchema().declaration.partitionedBy();
        require(columns.isEmpty() ? "SELECT" : "SELECT(" + Sql.identifiers(columns) + ")");
        List<String> names = table().partitions(partition(show.values(), false)).stream()
                .map(partition -> IntStream.range(0, columns.size())
                        .mapToObj(i -> columns.get(i) + "=" + partition.values().get(i))
                        .collect(joining("/")))
                .toList();
        show("arrayJoin(CAST(" + Sql.literals(names) + ", 'Array(String)')) AS `partition name`", show.tail());
    }

    private Declaration copyOf(TableStatement.CreateLike like) throws IOException {
        TableName source = like.source().resolve(context.database());
        call.caller().require("SHOW COLUMNS", source);
        Declaration original = tables.find(source)
                .orElseThrow(() -> ErrorCode.BAD_ARGUMENTS.because(
                        "LIKE copies a primary-key table, and " + source + " is none; for other tables, write AS"))
                .upsertSchema()
                .declaration;
        var options = new HashMap<>(like.copiesOptions() ? original.options() : Map.<String, String>of());
        options.putAll(like.options());
        return original.with(original.columns(), options);
    }

    private void create(TableStatement.Create create) throws IOException {
        Declaration declared = create.declaration();
        var schema = new UpsertSchema(declared.with(spelled(declared.columns()), declared.options()));
        if (!tables.create(name, schema) && !create.ifNotExists()) {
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
        JsonArray types = new JsonArray(
                        clickHouse.text(call.caller().withoutVolatileSettings().request(sql)))
                .getJsonArray(0);
        return IntStream.range(0, columns.size())
                .mapToObj(i -> new Field(
                        columns.get(i).name(),
                        types.getString(i).replaceAll("\\n *", " ").replace("( ", "("),
                        columns.get(i).comment()))
                .toList();
    }

    private InsertResult update(TableStatement.Update update) throws IOException {
        require("ALTER UPDATE(" + Sql.identifiers(update.assignments().keySet()) + ")");
        UpsertSchema schema = table().upsertSchema();
        Write write = Write.update(schema, List.copyOf(update.assignments().keySet()));
        return change(write, update.where(), column -> {
            String expression = update.assignments().get(column);
            ColumnType type = schema.typeOf(column);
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
        Optional<Write> write = Write.delete(table().upsertSchema(), delete.columns());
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
        return table().exclusively(sinks -> {
            tables.awaitReplica(name);
            BatchSink sink = sinks.apply(write);
            var insert = new Insert(sink, sink.arrive(), columns, settings, sender);
            return ingest.storeResult(insert, query, null, call.body().rowsFrom(0));
        });
    }

    /** ClickHouse writes the answer, in whatever form the client asks for. */
    private void show(String column, String tail) throws IOException {
        Exchange exchange = call.exchange();
        Request request = call.caller()
                .request("SELECT " + column + " " + tail)
                .with(exchange.parameters.matching(Set.of("default_format", "compress", "query_id")::contains));
        String format = exchange.request.getHeader("X-ClickHouse-Format");
        try (Reply reply = clickHouse.send(format == null ? request : request.header("X-ClickHouse-Format", format))) {
            exchange.succeed(Relay.endToEnd(reply.headers()), reply.body().readAllBytes());
        }
    }

    private PrimaryKeyTable table() throws IOException {
        return tables.existing(name);
    }

    private void require(String privilege) throws IOException {
        call.caller().require(privilege, name);
    }
}
