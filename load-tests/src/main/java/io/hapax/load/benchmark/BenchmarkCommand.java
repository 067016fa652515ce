package io.hapax.load.benchmark;

import static java.nio.file.StandardCopyOption.REPLACE_EXISTING;

import io.hapax.load.report.Markdown;
import io.hapax.load.report.Page;
import io.hapax.load.rig.Rig;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "benchmark",
        mixinStandardHelpOptions = true,
        description = "Measures Hapax beside its peers and writes the figures into docs/performance.md.")
public final class BenchmarkCommand implements Callable<Integer> {
    private static final Logger LOG = LoggerFactory.getLogger(BenchmarkCommand.class);

    enum Section {
        FORMATS,
        PEERS,
        SMALL,
        GROWTH,
        WIDE,
        UPSERT,
        RESTART,
        UPKEEP,
        WINDOW,
        SELECT,
        FUNCTIONS,
        JMH,
        KAFKA,
        REPLICAS,
        CLUSTER;

        void run(Bench bench) throws Exception {
            switch (this) {
                case FORMATS -> FormatSection.run(bench);
                case PEERS -> new PeerSection(bench).run();
                case KAFKA -> KafkaSection.run(bench);
                case SMALL -> SmallInsertSection.run(bench);
                case GROWTH -> GrowthSection.run(bench);
                case RESTART -> RestartSection.run(bench);
                case UPKEEP -> new UpkeepSection(bench).run();
                case WINDOW -> WindowSection.run(bench);
                case SELECT -> SelectSection.run(bench);
                case FUNCTIONS -> new FunctionSection(bench).run();
                case WIDE -> WideSection.run(bench);
                case UPSERT -> new UpsertSection(bench).run();
                case CLUSTER -> {
                    ForwardingSection.run(bench);
                    TakeoverSection.run(bench);
                }
                case REPLICAS -> ReplicaSection.run(bench);
                case JMH -> JmhSection.run(bench);
            }
        }

        @Override
        public String toString() {
            return name().toLowerCase(Locale.ROOT);
        }
    }

    @Option(names = "--smoke", description = "Run at a tiny scale, and write to load-tests/target/performance.md.")
    private boolean smoke;

    @Parameters(paramLabel = "SECTION", description = "Any of ${COMPLETION-CANDIDATES}. Default: all.")
    private List<Section> sections = List.of(Section.values());

    /** A section that fails keeps its earlier figures, and the others still run. */
    @Override
    public Integer call() throws IOException {
        Path file = Rig.home().resolve("docs/performance.md");
        if (smoke) {
            file = Files.copy(file, Rig.home().resolve("load-tests/target/performance.md"), REPLACE_EXISTING);
        }
        var failed = new ArrayList<Section>();
        for (Section section : sections) {
            long began = System.nanoTime();
            System.err.println(section + ":");
            try {
                run(section, new Page(file));
            } catch (Exception failure) {
                LOG.error("Section {} failed", section, failure);
                failed.add(section);
            }
            Bench.progress(Duration.ofNanos(System.nanoTime() - began).toSeconds() + " s");
        }
        System.err.println("Wrote " + file + (failed.isEmpty() ? "" : ", without " + failed));
        return failed.isEmpty() ? 0 : 1;
    }

    /** Each has an engine of its own, so that none pays for another's merges. */
    private void run(Section section, Page page) throws Exception {
        try (var rig = new Rig()) {
            if (rig.emulated() && !smoke) {
                throw new IllegalStateException(
                        "ClickHouse runs under emulation here, so its figures would mean nothing");
            }
            Scale scale = smoke ? Scale.SMOKE : Scale.FULL;
            var bench = new Bench(rig, scale, page, new Markdown(), new ArrayList<>());
            section.run(bench);
            page.replace(section.toString(), bench.text().toString());
            page.update(bench.targets());
            page.replace("machine", Machine.describe(rig));
            System.out.println(bench.text());
        }
    }
}
