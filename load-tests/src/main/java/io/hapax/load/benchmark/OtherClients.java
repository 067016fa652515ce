package io.hapax.load.benchmark;

import io.hapax.load.rig.Child;
import io.hapax.load.rig.Endpoint;
import io.hapax.load.rig.Rig;
import io.hapax.sql.TableName;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;

/** Inserts JSON rows through clients that are not Java's. Each batch has a process, and so a connection, of its own. */
record OtherClients(Endpoint target, TableName table, Body body, int rows, Path directory) {
    private static final Path NODE_MODULES = Rig.home().resolve("load-tests/target/node/node_modules");

    static boolean hasNodeClient() {
        return Files.isDirectory(NODE_MODULES.resolve("@clickhouse/client"));
    }

    Sender node() {
        String script = Rig.home().resolve("load-tests/node-client.js").toString();
        return running("node", script, target.url().toString(), table.toString(), file().toString());
    }

    private Sender running(String... command) {
        var environment = new HashMap<>(target.environment());
        environment.put("NODE_PATH", NODE_MODULES.toString());
        return () -> {
            Files.write(file(), body.renewed());
            new Child(directory.resolve("client.log"), List.of(command), environment).join();
            return rows;
        };
    }

    private Path file() {
        return directory.resolve("rows.jsonl");
    }
}
