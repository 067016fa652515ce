package io.hapax.load.benchmark;

import static io.hapax.load.benchmark.Bench.median;
import static io.hapax.load.report.Markdown.times;
import static io.hapax.load.report.Markdown.whole;

import io.hapax.load.rig.Endpoint;
import java.io.IOException;

/** A large SELECT, straight from ClickHouse and through the gateway, turn by turn. */
final class SelectSection {
    private static final int ROUNDS = 5;

    private SelectSection() {}

    static void run(Bench bench) throws IOException, InterruptedException {
        long rows = 20_000L * bench.scale().batches();
        String sql = "SELECT number, repeat(toString(number), 20) FROM numbers(" + rows + ") FORMAT RowBinary";
        Endpoint engine = bench.rig().engine();
        var direct = new double[ROUNDS];
        var relayed = new double[ROUNDS];
        try (var gateway = bench.startGateway(engine)) {
            long bytes = engine.drain(sql);
            for (int round = 0; round < ROUNDS; round++) {
                gateway.endpoint().drain(sql);
            }
            long cpu = gateway.cpu().nanosWhenIdle();
            for (int round = 0; round < ROUNDS; round++) {
                direct[round] = megabytesPerSecond(engine, sql, bytes);
                relayed[round] = megabytesPerSecond(gateway.endpoint(), sql, bytes);
            }
            double cpuMicrosPerMegabyte = (gateway.cpu().nanos() - cpu) * 1e3 / (ROUNDS * bytes);
            bench.text().table(whole(bytes / 1e6) + " MB", "MB a second", "Gateway CPU a MB");
            bench.text().add("Direct", whole(median(direct)), "");
            bench.text().add("Through Hapax", whole(median(relayed)), whole(cpuMicrosPerMegabyte) + " µs");
        }
        double ratio = median(relayed) / median(direct);
        bench.target("Pass-through of a large SELECT", "0.9x direct", times(ratio), ratio >= 0.9);
    }

    private static double megabytesPerSecond(Endpoint source, String sql, long bytes)
            throws IOException, InterruptedException {
        long began = System.nanoTime();
        Bench.checkEqual("The answer's size", source.drain(sql), bytes);
        return bytes * 1e3 / (System.nanoTime() - began);
    }
}
