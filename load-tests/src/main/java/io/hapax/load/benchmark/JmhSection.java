package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.decimal;
import static io.hapax.load.report.Markdown.whole;

import io.hapax.load.micro.DictionaryBenchmark;
import io.hapax.load.micro.Sample;
import io.hapax.load.micro.ScannerBenchmark;
import io.hapax.load.rig.Tables;
import io.hapax.load.traffic.BillingTable;
import io.hapax.load.traffic.Workload;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.results.RunResult;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.RunnerException;
import org.openjdk.jmh.runner.options.ChainedOptionsBuilder;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;
import org.openjdk.jmh.runner.options.VerboseMode;

/** The scanners and the dictionary, each alone on one thread. */
final class JmhSection {
    private JmhSection() {}

    static void run(Bench bench) throws IOException, InterruptedException, RunnerException {
        Path directory = bench.rig().newDirectory("jmh");
        Sample.Table table = Sample.BILLING.create(BillingTable.withRows(bench.rig(), Workload.BATCH_ROWS), "sample");
        Tables.saveSchema(table.schema(), directory);

        bench.text().table("Scanner, billing rows", "Nanoseconds a row", "Nanoseconds a byte");
        for (String format : Sample.SCANNED_FORMATS) {
            byte[] body = table.body(format, Workload.BATCH_ROWS);
            Files.write(directory.resolve(format), body);
            RunResult result = new Runner(options(bench, ScannerBenchmark.class, directory)
                            .param("format", format)
                            .build())
                    .runSingle();
            double perByte = result.getPrimaryResult().getScore() * Workload.BATCH_ROWS / body.length;
            bench.text().add(format, score(result), decimal(perByte));
        }

        long stored = bench.scale().storedKeys();
        bench.text().table("Dictionary, " + whole((double) stored) + " keys stored", "Nanoseconds a key");
        var options = options(bench, DictionaryBenchmark.class, directory).param("stored", Long.toString(stored));
        for (RunResult result : new Runner(options.build()).run()) {
            String traffic = result.getParams().getParam("traffic").replace('_', ' ');
            bench.text().add(traffic.charAt(0) + traffic.substring(1).toLowerCase(Locale.ROOT), score(result));
        }
    }

    private static ChainedOptionsBuilder options(Bench bench, Class<?> benchmark, Path directory) {
        TimeValue iteration = TimeValue.milliseconds(bench.scale().moment().toMillis() / 4);
        return new OptionsBuilder()
                .include(benchmark.getName())
                .param("directory", directory.toString())
                .mode(Mode.AverageTime)
                .timeUnit(TimeUnit.NANOSECONDS)
                .forks(1)
                .jvmArgs("-Xms256m", "-Xmx256m", "-XX:+UseParallelGC", "-XX:+AlwaysPreTouch")
                .warmupIterations(4)
                .warmupTime(iteration)
                .measurementIterations(5)
                .measurementTime(iteration)
                .shouldFailOnError(true)
                .verbosity(VerboseMode.SILENT);
    }

    private static String score(RunResult result) {
        var statistics = result.getPrimaryResult().getStatistics();
        return whole(statistics.getMean()) + " ± " + whole(statistics.getStandardDeviation());
    }
}
