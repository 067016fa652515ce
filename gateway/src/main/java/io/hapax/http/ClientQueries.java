package io.hapax.http;

import io.hapax.auth.Accounts;
import io.hapax.auth.Caller;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.clickhouse.UrlParameters;
import io.hapax.ingest.Sender;
import io.hapax.sql.Statement.Data;
import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.UUID;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Runs the SQL that a client's insert holds: in its session, with its settings, parameters and external tables. */
record ClientQueries(
        ClickHouse clickHouse, Caller caller, Accounts.Standing standing, Map<String, String> parameters, Form form)
        implements Sender {
    /** A query may work for long before its first row. */
    private static final Duration TIMEOUT = Duration.ofHours(6);

    /** These would cut a result short or change its bytes, though they do nothing to an insert. Zero turns each off. */
    private static final Pattern OF_RESULT =
            Pattern.compile("max_result_(rows|bytes)|use_query_cache|output_format_(native|binary)_.*");

    /** With the request's own query parameters, query id and external tables. */
    static ClientQueries of(ClickHouse clickHouse, Call call, Caller caller, Accounts.Standing standing) {
        var parameters = new HashMap<>(call.queryParameters());
        UrlParameters sent = call.exchange().parameters;
        parameters.put(
                "query_id",
                sent.get("query_id")
                        .filter(id -> !id.isEmpty())
                        .orElseGet(() -> UUID.randomUUID().toString()));
        if (call.payload().form().hasFiles()) {
            parameters.putAll(sent.matching(Form::describesExternalTable));
        }
        return new ClientQueries(
                clickHouse, caller, standing, parameters, call.payload().form());
    }

    String queryId() {
        return parameters.getOrDefault("query_id", "");
    }

    @Override
    public Reply query(String sql, @Nullable Data data, Map<String, String> settings) throws IOException {
        Request request = caller.request(sql).with(parameters).with(settings).timeout(TIMEOUT);
        for (String changed : standing.settings().keySet()) {
            request = OF_RESULT.matcher(changed).matches() ? request.with(changed, "0") : request;
        }
        if (data != null || form.hasFiles()) {
            request = request.header("Content-Type", form.contentType()).body(out -> form.writeTables(data, out));
        }
        return clickHouse.send(request);
    }
}
