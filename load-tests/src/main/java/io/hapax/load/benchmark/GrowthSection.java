package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.decimal;
import static io.hapax.load.report.Markdown.times;
import static io.hapax.load.report.Markdown.whole;

import io.hapax.load.micro.Growth;
import io.hapax.load.report.Target.Verdict;
import io.hapax.load.rig.Tables;
import io.hapax.load.traffic.BillingTable;
import java.io.IOException;
import java.nio.file.Path;

/** The scanner, the dictionary and the bitmap, without HTTP or ClickHouse, up to 100 million keys. */
final class GrowthSection {
    private GrowthSection() {}

    static void run(Bench bench) throws IOException, InterruptedException {
        Path directory = bench.rig().newDirectory("growth");
        Tables.saveSchema(BillingTable.create(bench.rig()).schema(), directory);
        Growth.Result result = Growth.measure(directory, bench.scale().largestDictionary());

        bench.text()
                .table("On the way to", "Nanoseconds a new row", "Of those, in the dictionary", "Index bytes a key");
        for (Growth.Step step : result.steps()) {
            bench.text()
                    .add(
                            whole((double) step.keys()) + " keys",
                            whole(step.rowNanos()),
                            whole(step.dictionaryNanos()),
                            decimal(step.indexBytesPerKey()));
        }
        Growth.Eviction eviction = result.eviction();
        bench.text().paragraph("""
                With the index evicted from memory before each batch, %s keys took %s ms and read %s MB from disk,
                and just the new keys were taken for new.""".formatted(
                        whole(eviction.batchKeys()), whole(eviction.millis()), whole(eviction.megabytesRead())));
        judge(bench, result);
    }

    private static void judge(Bench bench, Growth.Result result) {
        // The second step is the one that starts at a hundredth of the keys.
        Growth.Step small = result.steps().get(1);
        Growth.Step large = result.steps().get(result.steps().size() - 1);
        double growth = large.rowNanos() / small.rowNanos();
        bench.target(
                "Cost per new row, from 1 to 100 million keys",
                "grows at most 1.5x",
                times(growth) + "; the dictionary's share " + times(large.dictionaryNanos() / small.dictionaryNanos()),
                Verdict.of(growth <= 1.5));
        bench.target(
                "Index at 100 million keys",
                "at most 12 bytes a key, under a " + Growth.HEAP_MEGABYTES + " MB heap",
                decimal(large.indexBytesPerKey()) + " bytes",
                Verdict.of(large.indexBytesPerKey() <= 12));
        bench.target(
                "Opening 100 million keys from their files",
                "at most 5 s",
                decimal(result.reopenSeconds()) + " s (dictionary alone)",
                Verdict.of(result.reopenSeconds() <= 5));
        bench.target(
                "Loading keys without their files",
                "3 million a second",
                decimal(result.loadedKeysPerSecond() / 1e6) + " million (dictionary alone)",
                Verdict.of(result.loadedKeysPerSecond() >= 3e6));
        bench.target(
                "Two threads against one, scanner and dictionary",
                "at least 1.7x",
                times(result.twoThreadSpeedup()),
                Verdict.of(result.twoThreadSpeedup() >= 1.7));
    }
}
