package io.hapax.faults;

import io.hapax.testing.TestEngine;
import io.hapax.testing.Usage;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.apache.commons.io.file.PathUtils;

/** Variants of the {@link Usage} table, and ways to make it and its views fail. */
final class Tables {
    static final String COLUMNS = "id String, part UInt8, amount UInt64";
    static final String LAYOUT = "ENGINE = MergeTree PARTITION BY part ORDER BY amount";

    private Tables() {}

    static Usage withoutView(TestEngine engine) {
        return withoutView(engine, COLUMNS, LAYOUT);
    }

    static Usage withoutView(TestEngine engine, String columns, String layout) {
        var usage = new Usage(engine, engine.newDatabase());
        engine.query("CREATE TABLE %s (%s) %s".formatted(usage.table(), columns, layout));
        return usage;
    }

    /** Its view throws on the metrics given to {@link #poison}. */
    static Usage withFragileView(TestEngine engine, String columns, String layout) {
        Usage usage = withoutView(engine, columns, layout);
        addPoisonTable(usage);
        addView(usage, usage.view(), usage.table(), "count()", true);
        return usage;
    }

    static void addPoisonTable(Usage usage) {
        usage.engine().query("CREATE TABLE " + poisoned(usage) + " (amount UInt64) ENGINE = Memory");
    }

    /** Adds a view with the columns of {@link Usage#view}. */
    static void addView(Usage usage, String view, String source, String metrics, boolean fragile) {
        usage.engine()
                .query("CREATE MATERIALIZED VIEW %s ENGINE = SummingMergeTree ORDER BY part AS %s"
                        .formatted(view, totals(usage, source, metrics, fragile)));
    }

    static String totals(Usage usage, String source, String metrics, boolean fragile) {
        return "SELECT part, %s AS metrics, sum(source.amount) AS amount FROM %s AS source WHERE %s GROUP BY part"
                .formatted(metrics, source, fragile ? "NOT throwIf(source.amount IN " + poisoned(usage) + ")" : "1");
    }

    static void poison(Usage usage, int metric) {
        usage.engine().query("INSERT INTO " + poisoned(usage) + " VALUES (" + metric + ")");
    }

    static void cure(Usage usage) {
        usage.engine().query("TRUNCATE TABLE " + poisoned(usage));
    }

    static int metricsIn(TestEngine engine, String view) {
        return Integer.parseInt(engine.query("SELECT sum(metrics) FROM " + view));
    }

    /** The directories of the parts, replaced ones too, that meet a condition on {@code system.parts}. */
    static List<Path> parts(TestEngine engine, String condition) {
        return engine.query("SELECT path FROM system.parts WHERE " + condition)
                .lines()
                .map(Path::of)
                .toList();
    }

    /** What a power cut does to files that were never synced. The engine must be down. */
    static void lose(List<Path> directories) throws IOException {
        if (directories.isEmpty()) {
            throw new AssertionError("There is nothing to lose");
        }
        for (Path directory : directories) {
            PathUtils.deleteDirectory(directory);
        }
    }

    private static String poisoned(Usage usage) {
        return usage.database() + ".poisoned";
    }
}
