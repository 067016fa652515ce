package io.hapax.http;

import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.ingest.Sender;
import java.io.IOException;
import java.time.Duration;
import java.util.Map;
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
