package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.decimal;
import static io.hapax.load.report.Markdown.times;
import static io.hapax.load.report.Markdown.whole;
import static io.hapax.load.traffic.Workload.BATCH_ROWS;

import io.hapax.compress.Compression;
import io.hapax.load.micro.Sample;
import io.hapax.load.report.Markdown;
import io.hapax.load.report.Target.Verdict;
import io.hapax.load.rig.Cpu;
import io.hapax.load.rig.Endpoint;
import io.hapax.load.rig.Gateway;
import io.hapax.load.rig.Sink;
import io.hapax.load.traffic.Billing;
import io.hapax.load.traffic.BillingTable;
import java.io.IOException;
import java.sql.Connection;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;

/** The gateway's CPU for every format, row width, key type, compression and client, against the sink. */
final class WideSection {
    private static final int SMALL_ROWS = 10;
    private static final int FEW_THOUSAND_ROWS = 2000;
    private static final int MAX_WARM_UP_SLICES = 5;
    private static final String BLOCKS = "ClickHouse blocks";
    private static final List<String> ENCODINGS =
            List.of("none", "lz4", "snappy", "zstd", "gzip", "deflate", "br", "xz", "bz2", BLOCKS);

    private record Gap(String where, double ratio) {}

    private final Bench bench;
    private final Markdown text;
    private final Sink sink;
    private final Gateway gateway;
    private final BillingTable source;
    private final List<Gap> gaps = new ArrayList<>();

    private WideSection(Bench bench, Sink sink, Gateway gateway) throws IOException, InterruptedException {
        this.bench = bench;
        this.text = bench.text();
        this.sink = sink;
        this.gateway = gateway;
        this.source = BillingTable.withRows(bench.rig(), BATCH_ROWS);
    }

    static void run(Bench bench) throws Exception {
        try (var sink = new Sink(bench.rig().engine());
                var gateway = bench.startGateway(sink.endpoint())) {
            new WideSection(bench, sink, gateway).run();
        }
    }

    private void run() throws Exception {
        Sample.Table billing = guarded(Sample.BILLING);
        for (int round = 0; round < 2; round++) {
            var unused = nanosPerRequest(billing, newKeys(billing, Billing.FORMAT, BATCH_ROWS));
        }
        compressions(billing);
        formats(Sample.BILLING, billing, BATCH_ROWS);
        clients(billing);
        smallInserts(billing);
        conversion(billing);
        gateway.release(billing.name());
        for (Sample sample : List.of(Sample.WIDE, Sample.NARROW)) {
            Sample.Table table = guarded(sample);
            formats(sample, table, sample == Sample.WIDE ? FEW_THOUSAND_ROWS : BATCH_ROWS);
            gateway.release(table.name());
        }
        keyTypes();
        Gap worst = gaps.stream().max(Comparator.comparingDouble(Gap::ratio)).orElseThrow();
        bench.target(
                "CPU per byte of the dearest scanned format",
                "at most 2x JSONEachRow's",
                times(worst.ratio) + " (" + worst.where + ")",
                Verdict.of(worst.ratio <= 2));
    }

    private void formats(Sample sample, Sample.Table table, int rows) throws Exception {
        text.table(
                "New keys, " + sample.title(),
                "Bytes a row",
                "Nanoseconds a row",
                "Nanoseconds a byte",
                "Against JSONEachRow");
        double jsonPerByte = Double.NaN;
        for (String format : Sample.SCANNED_FORMATS) {
            var body = new Body(table.body(format, rows));
            double nanos = nanosPerRequest(table, newKeys(table, format, body, rows));
            double perByte = nanos / body.size();
            jsonPerByte = format.equals(Billing.FORMAT) ? perByte : jsonPerByte;
            gaps.add(new Gap(format + ", " + sample.title(), perByte / jsonPerByte));
            text.add(
                    format,
                    whole(body.size() / (double) rows),
                    whole(nanos / rows),
                    decimal(perByte),
                    times(perByte / jsonPerByte));
        }
    }

    /** These are replays, since compressing a new body for each request would take most of the time. */
    private void compressions(Sample.Table table) throws Exception {
        text.table("Replayed JSONEachRow, compressed with", "Bytes a row", "Nanoseconds a row");
        var body = new Body(table.body(Billing.FORMAT, BATCH_ROWS));
        newKeys(table, Billing.FORMAT, body, BATCH_ROWS).send();
        byte[] plain = body.current();
        for (String encoding : ENCODINGS) {
            boolean blocks = encoding.equals(BLOCKS);
            byte[] packed = Compression.encode(plain, blocks ? null : encoding, blocks);
            String path = path(table, Billing.FORMAT) + (blocks ? "&decompress=1" : "");
            Map<String, String> headers =
                    blocks || encoding.equals("none") ? Map.of() : Map.of("Content-Encoding", encoding);
            double nanos = nanosPerRequest(table, () -> {
                gateway.endpoint().send("POST", path, headers, packed);
                return 0;
            });
            text.add(encoding, whole(packed.length / (double) BATCH_ROWS), whole(nanos / BATCH_ROWS));
        }
    }

    private void clients(Sample.Table table) throws Exception {
        text.table("Client, new keys", "Nanoseconds a row");
        var clients = new JavaClients(gateway.endpoint(), table.name());
        try (Connection values = clients.connect(false);
                Connection binary = clients.connect(true);
                var client = clients.compressingClient()) {
            perRow("JDBC batch, as Values", table, clients.preparedBatches(values, BATCH_ROWS), BATCH_ROWS);
            perRow("JDBC batch, as RowBinary", table, clients.preparedBatches(binary, BATCH_ROWS), BATCH_ROWS);
            perRow("Java client, compressed JSON stream", table, clients.jsonStreams(client, BATCH_ROWS), BATCH_ROWS);
        }
    }

    private void smallInserts(Sample.Table table) throws Exception {
        for (int round = 0; round < 3; round++) {
            var unused = nanosPerRequest(table, newKeys(table, Billing.FORMAT, SMALL_ROWS));
        }
        text.table("Ten new billing rows a request", "Microseconds a request");
        for (String format : Sample.SCANNED_FORMATS) {
            text.add(format, whole(nanosPerRequest(table, newKeys(table, format, SMALL_ROWS)) / 1e3));
        }
    }

    private void conversion(Sample.Table table) throws Exception {
        text.table("Parquet, which ClickHouse converts", "Nanoseconds a row");
        for (int rows : List.of(SMALL_ROWS, BATCH_ROWS)) {
            perRow(whole(rows) + " rows a request", table, newKeys(table, "Parquet", rows), rows);
        }
    }

    private void keyTypes() throws Exception {
        text.table("Key, in JSONEachRow billing rows", "Nanoseconds a row");
        for (Sample sample : List.of(Sample.UUID_KEY, Sample.NUMBER_KEY, Sample.VARYING_KEY, Sample.COMPOSITE_KEY)) {
            Sample.Table table = guarded(sample);
            perRow(sample.title(), table, newKeys(table, Billing.FORMAT, BATCH_ROWS), BATCH_ROWS);
            gateway.release(table.name());
        }
    }

    private void perRow(String title, Sample.Table table, Sender sender, int rows) throws Exception {
        text.add(title, whole(nanosPerRequest(table, sender) / rows));
    }

    private Sample.Table guarded(Sample sample) throws IOException, InterruptedException {
        Bench.progress(sample.title());
        Sample.Table table = sample.create(source);
        sink.discard(table.name(), table.schema());
        gateway.guard(table.name(), table.schema().key());
        return table;
    }

    private Sender newKeys(Sample.Table table, String format, int rows) throws IOException, InterruptedException {
        return newKeys(table, format, new Body(table.body(format, rows)), rows);
    }

    private Sender newKeys(Sample.Table table, String format, Body body, int rows) {
        return () -> {
            gateway.endpoint().send("POST", path(table, format), Map.of(), body.renewed());
            return rows;
        };
    }

    private static String path(Sample.Table table, String format) {
        return Endpoint.pathOf("INSERT INTO " + table.name().quoted() + " FORMAT " + format);
    }

    /** Sends until the gateway's JVM has little left to compile, and then measures for one moment. */
    private double nanosPerRequest(Sample.Table table, Sender sender) throws Exception {
        Cpu cpu = gateway.cpu();
        Duration slice = bench.scale().moment().dividedBy(3);
        for (int round = 0; round < MAX_WARM_UP_SLICES; round++) {
            long compiling = cpu.compilerNanos();
            long began = System.nanoTime();
            var unused = sendFor(slice, table, sender);
            boolean slow = System.nanoTime() - began > 2 * slice.toNanos();
            if (slow || cpu.compilerNanos() - compiling < slice.toNanos() / 5) {
                break;
            }
        }
        long before = cpu.nanos();
        int requests = sendFor(bench.scale().moment(), table, sender);
        return (cpu.nanos() - before) / (double) requests;
    }

    /** Returns the number of requests, once it has checked how many rows the sink got. */
    private int sendFor(Duration time, Sample.Table table, Sender sender) throws Exception {
        long rows = sink.contents(table.name()).rows();
        long began = System.nanoTime();
        int requests = 0;
        do {
            rows += sender.send();
            requests++;
        } while (System.nanoTime() - began < time.toNanos());
        Bench.checkEqual("The sink's row count", sink.contents(table.name()).rows(), rows);
        return requests;
    }
}
