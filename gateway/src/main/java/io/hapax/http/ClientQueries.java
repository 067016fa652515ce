package io.hapax.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.auth.Caller;
import io.hapax.auth.ClientContext;
import io.hapax.clickhouse.Multipart;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.ingest.Sender;
import io.hapax.sql.Statement.Data;
import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Runs the SQL inside a client's statement: in its session, with its settings, parameters and external tables. */
record ClientQueries(Caller caller, ClientContext context, Map<String, String> parameters, MultipartForm form)
        implements Sender {
    /** A query may work for long before its first row. */
    private static final Duration TIMEOUT = Duration.ofHours(6);

    /** These would truncate a result or change its bytes, though they have no effect on an insert. Zero turns each off. */
    private static final Pattern RESULT_SETTING =
            Pattern.compile("max_result_(rows|bytes)|use_query_cache|output_format_(native|binary)_.*");

    /** With the request's own query parameters, query id and external tables. */
    static ClientQueries of(ClientRequest request, Caller caller, ClientContext context) {
        var parameters = new HashMap<>(request.queryParameters());
        parameters.put("query_id", request.exchange().queryId());
        if (request.body().form().hasFiles()) {
            parameters.putAll(request.exchange().parameters.matching(MultipartForm::describesExternalTable));
        }
        return new ClientQueries(caller, context, parameters, request.body().form());
    }

    @Override
    public Reply query(String sql, @Nullable Data data, Map<String, String> settings) throws IOException {
        Request request = caller.request(sql).with(parameters).with(settings).timeout(TIMEOUT);
        for (String changed : context.settings().keySet()) {
            request = RESULT_SETTING.matcher(changed).matches() ? request.with(changed, "0") : request;
        }
        Multipart tables = form.rewrite(false);
        if (data != null) {
            tables.field(TABLE + "_structure", data.structure().getBytes(UTF_8))
                    .field(TABLE + "_format", data.format().getBytes(UTF_8))
                    .file(TABLE, data.rows());
        }
        return caller.clickHouse().send(data != null || form.hasFiles() ? request.form(tables) : request);
    }
}
