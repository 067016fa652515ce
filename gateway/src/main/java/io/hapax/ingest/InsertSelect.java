package io.hapax.ingest;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Reply;
import io.hapax.sql.Sql;
import io.hapax.sql.Token;
import io.hapax.sql.Tokenizer;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import io.vertx.core.json.JsonArray;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.StringJoiner;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Runs the query of an INSERT ... SELECT under the sender's account, with its columns named and cast as the insert
 * would have, so that the result can be scanned as Native.
 */
final class InsertSelect {
    /** Small enough for a block of wide rows to fit the input buffer. */
    private static final String BLOCK_ROWS = "8192";

    private static final Pattern LOW_CARDINALITY = Pattern.compile("LowCardinality\\((.*)\\)", Pattern.DOTALL);
    private static final Pattern NEVER_NULLABLE = Pattern.compile(
            "Array|Map|Tuple|Nested|(Simple)?AggregateFunction|Point|Ring|(Multi)?(LineString|Polygon)");

    private final Insert insert;
    private final Sender sender;
    private final List<Column> targets;
    private final List<String> key;
    private String query;

    InsertSelect(Insert insert, String query) throws IOException {
        this.insert = insert;
        this.sender = Objects.requireNonNull(insert.sender());
        TableSchema schema = insert.freshSchema();
        this.targets = Insert.listed(insert.columns(), schema);
        this.key = insert.requiredKey(schema);
        this.query = query;
    }

    List<String> columns() {
        return Insert.names(targets);
    }

    Reply open(@Nullable String inputFormat, InputBuffer rows) throws IOException {
        Sender.Data data = inputFormat == null
                ? null
                : new Sender.Data(
                        replaceInput(), inputFormat, out -> rows.rest().transferTo(out));
        List<String> types = describe(data == null ? null : new Sender.Data(data.structure(), "RowBinary", out -> {}));
        if (types.size() != targets.size()) {
            throw ErrorCode.NUMBER_OF_COLUMNS_DOESNT_MATCH.because(
                    "the query gives " + types.size() + " columns, and the insert takes " + targets.size());
        }
        var names = new StringJoiner(", ");
        var results = new StringJoiner(", ");
        for (int index = 0; index < types.size(); index++) {
            Column target = targets.get(index);
            names.add("_hapax_" + index);
            results.add(cast("_hapax_" + index, types.get(index), target) + " AS " + Sql.identifier(target.name()));
        }
        var settings = new HashMap<String, String>();
        settings.put("max_block_size", insert.settings().changed().getOrDefault("max_block_size", BLOCK_ROWS));
        if (data != null) {
            settings.put("max_threads", "1");
        }
        String sql = "SELECT " + results + " FROM (" + query + "\n) AS _hapax(" + names + ") FORMAT Native";
        return sender.query(sql, data, settings);
    }

    private List<String> describe(Sender.@Nullable Data noRows) throws IOException {
        String sql = "DESCRIBE (" + query + "\n) FORMAT JSONCompactEachRow";
        // ClickHouse frees a query id only after the reply, so the sender's is kept for the query itself.
        try (Reply reply = sender.query(sql, noRows, Map.of("describe_include_subcolumns", "0", "query_id", ""))) {
            return new String(reply.body().readAllBytes(), UTF_8)
                    .lines()
                    .map(line -> new JsonArray(line).getString(1))
                    .toList();
        }
    }

    /** A NULL for a column that is not nullable means its default. It stays NULL for a computed default or a key, which the conversion handles. */
    private String cast(String value, String sourceType, Column target) {
        String type = target.type();
        if (sourceType.matches("(?s)(LowCardinality\\()?Nullable\\(.*")
                && !Insert.isNullable(type)
                && insert.settings().isOn("insert_null_as_default")) {
            String plain = LOW_CARDINALITY.matcher(type).replaceFirst("$1");
            if (NEVER_NULLABLE.matcher(plain).lookingAt()) {
                return value;
            }
            String nullable = cast(value, "Nullable(" + plain + ")");
            return target.expression().isEmpty() && !key.contains(target.name())
                    ? cast("ifNull(" + nullable + ", defaultValueOfTypeName(" + Sql.literal(plain) + "))", type)
                    : nullable;
        }
        return cast(value, type);
    }

    private static String cast(String value, String type) {
        return "CAST(" + value + ", " + Sql.literal(type) + ")";
    }

    /** Makes the query read the sender's data in place of {@code input()}, and returns the data's structure. */
    private String replaceInput() throws ClickHouseException {
        byte[] text = query.getBytes(UTF_8);
        var tokens = new Tokenizer(text, 0, text.length, true);
        do {
            tokens.next();
        } while (tokens.hasToken()
                && !(tokens.isName()
                        && tokens.text().equals("input")
                        && tokens.peek().is('(')));
        int start = tokens.start();
        tokens.next();
        tokens.next();
        String structure = Insert.structure(targets);
        if (tokens.token() == Token.STRING) {
            structure = tokens.text();
            tokens.next();
        }
        if (!tokens.is(')')) {
            throw ErrorCode.QUERY_IS_PROHIBITED.because(
                    "for a guarded table, input() takes its structure as one plain string");
        }
        query = new String(text, 0, start, UTF_8) + " " + Sender.TABLE + " "
                + new String(text, tokens.end(), text.length - tokens.end(), UTF_8);
        return structure;
    }
}
