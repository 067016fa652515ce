package io.hapax.ingest;

import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import java.io.IOException;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The account and session that rows came from. A sender's SQL runs only under that account. */
public interface Sender {
    /** The name by which a query reads {@link Data}. */
    String TABLE = "_hapax_input";

    /** Rows for a query to read. */
    record Data(String structure, String format, Request.Body rows) {}

    /**
     * Runs a query whose whole result comes back in the default form of its format.
     *
     * @param settings these override the sender's
     */
    Reply query(String sql, @Nullable Data data, Map<String, String> settings) throws IOException;
}
