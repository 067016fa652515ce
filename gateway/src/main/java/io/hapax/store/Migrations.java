package io.hapax.store;

import io.hapax.guard.StoppedException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** Brings the {@code hapax} database to the version that this release reads and writes. */
final class Migrations {
    private Migrations() {}

    static void apply(Catalog catalog) throws IOException {
        List<List<String>> known = scripts();
        boolean installed =
                catalog.number("SELECT count() FROM system.tables WHERE database = 'hapax' AND name = 'migrations'")
                        > 0;
        int version = installed ? (int) catalog.number("SELECT max(version) FROM hapax.migrations") : 0;
        if (version > known.size()) {
            throw new StoppedException("The hapax database has version %d, and this release knows only %d; upgrade it"
                    .formatted(version, known.size()));
        }
        for (List<String> script : known.subList(version, known.size())) {
            for (String statement : script) {
                catalog.execute(statement);
            }
            catalog.execute("INSERT INTO hapax.migrations (version) SELECT " + ++version);
        }
    }

    private static List<List<String>> scripts() throws IOException {
        var scripts = new ArrayList<List<String>>();
        while (true) {
            var script = Scripts.read("migrations/" + (scripts.size() + 1) + ".sql");
            if (script.isEmpty()) {
                return scripts;
            }
            scripts.add(script.get());
        }
    }
}
