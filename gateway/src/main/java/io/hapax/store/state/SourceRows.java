package io.hapax.store.state;

import io.hapax.sql.Sql;
import io.hapax.store.server.ServerConnection;
import java.io.IOException;
import java.util.List;

/** {@code hapax.sources}, whose specs are lines of JSON. Thread-safe. */
public final class SourceRows {
    private final ServerConnection server;

    public SourceRows(ServerConnection server) {
        this.server = server;
    }

    /** The last spec of every source that has ever been defined, on whichever replica. */
    public List<String> latest() throws IOException {
        server.synchronizeState("sources");
        return server.http()
                .text(server.read("SELECT spec FROM hapax.sources FINAL FORMAT TSVRaw"))
                .lines()
                .toList();
    }

    public void add(String name, long revision, String spec) throws IOException {
        server.writeState(
                "sources",
                server.write("INSERT INTO hapax.sources (name, revision, spec) VALUES (%s, %d, %s)"
                        .formatted(Sql.literal(name), revision, Sql.literal(spec))));
    }
}
