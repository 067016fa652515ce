package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.decimal;
import static io.hapax.load.report.Markdown.times;
import static io.hapax.load.report.Markdown.whole;
import static io.hapax.load.traffic.Workload.BATCH_ROWS;
import static java.util.Objects.requireNonNull;

import io.hapax.compress.Compression;
import io.hapax.load.micro.Sample;
import io.hapax.load.report.Markdown;
import io.hapax.load.report.Target.Verdict;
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
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The gateway's CPU for every format, row width, key type, compression and client, against the sink. */
final class WideSection {
    private static final int SMALL_ROWS = 10;
    private static final int FEW_THOUSAND_ROWS = 2000;

    /** Long enough that reading the clock is not most of a small insert's turn. */
    private static final Duration TURN = Duration.ofMillis(5);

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
        // First, since it takes many requests before the JVM has compiled what runs once for each.
        smallInserts(billing);
        formats(Sample.BILLING, billing, BATCH_ROWS);
        compressions(billing);
        clients(billing);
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
        var bodies = new HashMap<String, Body>();
        var senders = new LinkedHashMap<String, Sender>();
        for (String format : Sample.SCANNED_FORMATS) {
            var body = new Body(table.body(format, rows));
            bodies.put(format, body);
            senders.put(format, newKeys(table, format, body, rows));
        }
        double jsonPerByte = Double.NaN;
        for (var cost : nanosPerRequest(List.of(table), senders, 4, 6).entrySet()) {
            String format = cost.getKey();
            Body body = requireNonNull(bodies.get(format));
            double nanos = cost.getValue();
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
        var sizes = new HashMap<String, Integer>();
        var senders = new LinkedHashMap<String, Sender>();
        for (String encoding : ENCODINGS) {
            boolean blocks = encoding.equals(BLOCKS);
            byte[] packed = Compression.encode(plain, blocks ? null : encoding, blocks);
            String path = path(table, Billing.FORMAT) + (blocks ? "&decompress=1" : "");
            Map<String, String> headers =
                    blocks || encoding.equals("none") ? Map.of() : Map.of("Content-Encoding", encoding);
            sizes.put(encoding, packed.length);
            senders.put(encoding, () -> {
                gateway.endpoint().send("POST", path, headers, packed);
                return 0;
            });
        }
        nanosPerRequest(List.of(table), senders, 4, 5)
                .forEach((encoding, nanos) -> text.add(
                        encoding,
                        whole(requireNonNull(sizes.get(encoding)) / (double) BATCH_ROWS),
                        whole(nanos / BATCH_ROWS)));
    }

    private void clients(Sample.Table table) throws Exception {
        text.table("Client, new keys", "Nanoseconds a row");
        var java = new JavaClients(gateway.endpoint(), table.name());
        var others = new OtherClients(
                gateway.endpoint(),
                table.name(),
                new Body(table.body(Billing.FORMAT, BATCH_ROWS)),
                BATCH_ROWS,
                bench.rig().newDirectory("clients"));
        try (Connection values = java.connect(false);
                Connection binary = java.connect(true);
                var client = java.compressingClient()) {
            var senders = new LinkedHashMap<String, Sender>();
            senders.put("JDBC batch, as Values", java.preparedBatches(values, BATCH_ROWS));
            senders.put("JDBC batch, as RowBinary", java.preparedBatches(binary, BATCH_ROWS));
            senders.put("Java client, compressed JSON stream", java.jsonStreams(client, BATCH_ROWS));
            senders.put("curl, a JSON file", others.curl());
            if (OtherClients.hasNodeClient()) {
                senders.put("Node client, an array of objects", others.node());
            }
            perRow(nanosPerRequest(List.of(table), senders, 3, 6), BATCH_ROWS);
        }
        if (!OtherClients.hasNodeClient()) {
            text.paragraph("Not installed on this machine: the Node client.");
        }
    }

    private void smallInserts(Sample.Table table) throws Exception {
        text.table("Ten new billing rows a request", "Microseconds a request");
        var senders = new LinkedHashMap<String, Sender>();
        for (String format : Sample.SCANNED_FORMATS) {
            senders.put(format, newKeys(table, format, SMALL_ROWS));
        }
        // RowBinary takes the longest way: a look at the table's columns, and then a commit.
        Sender warmUp = requireNonNull(senders.get("RowBinary"));
        for (int request = 0; request < bench.scale().warmUpRequests() / 2; request++) {
            warmUp.send();
        }
        nanosPerRequest(List.of(table), senders, 5, 3).forEach((format, nanos) -> text.add(format, whole(nanos / 1e3)));
    }

    private void conversion(Sample.Table table) throws Exception {
        text.table("Parquet, which ClickHouse converts", "Nanoseconds a row");
        for (int rows : List.of(SMALL_ROWS, BATCH_ROWS)) {
            var sender = Map.of(whole(rows) + " rows a request", newKeys(table, "Parquet", rows));
            perRow(nanosPerRequest(List.of(table), sender, 1, 1), rows);
        }
    }

    private void keyTypes() throws Exception {
        text.table("Key, in JSONEachRow billing rows", "Nanoseconds a row");
        var tables = new ArrayList<Sample.Table>();
        var senders = new LinkedHashMap<String, Sender>();
        for (Sample sample : List.of(Sample.UUID_KEY, Sample.NUMBER_KEY, Sample.VARYING_KEY, Sample.COMPOSITE_KEY)) {
            Sample.Table table = guarded(sample);
            tables.add(table);
            senders.put(sample.title(), newKeys(table, Billing.FORMAT, BATCH_ROWS));
        }
        perRow(nanosPerRequest(tables, senders, 3, 4), BATCH_ROWS);
    }

    private void perRow(Map<String, Double> nanosPerRequest, int rows) {
        nanosPerRequest.forEach((title, nanos) -> text.add(title, whole(nanos / rows)));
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

    /** Warms up and then measures, each for so many moments, and checks how many rows the sink got for the tables. */
    private Map<String, Double> nanosPerRequest(
            List<Sample.Table> tables, Map<String, Sender> senders, int warmUp, int measured) throws Exception {
        long rows = rowsInSink(tables);
        rows += new Turns(gateway, senders, TURN)
                .playFor(bench.scale().moments(warmUp))
                .newRows();
        Turns turns = new Turns(gateway, senders, TURN).playFor(bench.scale().moments(measured));
        Bench.checkEqual("The sink's row count", rowsInSink(tables), rows + turns.newRows());
        return turns.nanosPerRequest();
    }

    private long rowsInSink(List<Sample.Table> tables) {
        return tables.stream()
                .mapToLong(table -> sink.contents(table.name()).rows())
                .sum();
    }
}
