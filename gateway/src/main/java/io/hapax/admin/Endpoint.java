package io.hapax.admin;

import io.vertx.core.http.HttpMethod;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;

/** One admin call. In its path, a segment such as {@code {table}} stands for any. */
record Endpoint(HttpMethod method, String path, Action action) {
    /** Runs on a worker thread. */
    interface Action {
        Answer run(AdminCall call) throws IOException;
    }

    Endpoint with(Action other) {
        return new Endpoint(method, path, other);
    }

    /** The variable segments by name, still percent-encoded; empty if the path is another's. */
    Optional<Map<String, String>> match(String requestPath) {
        String[] expected = path.split("/", -1);
        String[] given = requestPath.split("/", -1);
        if (expected.length != given.length) {
            return Optional.empty();
        }
        var variables = new HashMap<String, String>();
        for (int i = 0; i < given.length; i++) {
            if (expected[i].startsWith("{") && !given[i].isEmpty()) {
                variables.put(expected[i].substring(1, expected[i].length() - 1), given[i]);
            } else if (!expected[i].equals(given[i])) {
                return Optional.empty();
            }
        }
        return Optional.of(variables);
    }
}
