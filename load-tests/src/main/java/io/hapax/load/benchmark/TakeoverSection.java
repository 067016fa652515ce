package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.decimal;
import static io.hapax.load.report.Markdown.whole;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.load.rig.Endpoint;
import io.hapax.load.rig.Gateway;
import io.hapax.load.rig.Lease;
import io.hapax.load.rig.QueryLog;
import io.hapax.load.rig.QueryLog.Query;
import io.hapax.sql.TableName;
import io.hapax.testing.Signal;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** The time from a signal to a table's owner until its warm standby has stored and answered an insert. */
final class TakeoverSection {
    private static final TableName TABLE = new TableName("default", "taken_over");
    private static final String INSERT = "INSERT INTO " + TABLE.quoted() + " FORMAT TabSeparated";
    private static final long MOST_KEYS = 300_000;

    /** In the query that every gateway sends once a second, take-over or not. */
    private static final String POLL = "sum(cityHash64(digest))";

    private record End(String title, Signal signal, int goalSeconds) {}

    private static final List<End> ENDS = List.of(
            new End("SIGTERM", Signal.TERM, 1),
            new End("`kill -9`", Signal.KILL, 10),
            new End("SIGSTOP", Signal.STOP, 10));

    /** A gateway that can be started again with its files, and what it has asked of ClickHouse. */
    private static final class Member implements AutoCloseable {
        final QueryLog log;
        private final Path data;
        Gateway gateway;

        Member(Bench bench) throws IOException, InterruptedException {
            log = new QueryLog(bench.rig().engine());
            data = bench.rig().newDirectory("gateway");
            gateway = new Gateway(data, log.endpoint());
        }

        void restart() throws IOException, InterruptedException {
            gateway.process().kill();
            gateway = new Gateway(data, log.endpoint());
        }

        @Override
        public void close() {
            gateway.process().kill();
            log.close();
        }
    }

    private final Bench bench;
    private long keys;

    private TakeoverSection(Bench bench) {
        this.bench = bench;
        this.keys = Math.min(MOST_KEYS, bench.scale().restartKeys());
    }

    static void run(Bench bench) throws IOException, InterruptedException {
        new TakeoverSection(bench).run();
    }

    private void run() throws IOException, InterruptedException {
        Endpoint engine = bench.rig().engine();
        engine.query("CREATE TABLE %s (key String) ENGINE = MergeTree ORDER BY ()".formatted(TABLE));
        engine.query("INSERT INTO %s SELECT concat('key-', number) FROM numbers(%d)".formatted(TABLE, keys));
        bench.text()
                .table(
                        "Take-over of " + whole((double) keys) + " keys",
                        "Seconds until an insert is answered",
                        "Queries",
                        "Seconds with a query running");
        try (var one = new Member(bench)) {
            one.gateway.guard(TABLE, List.of("key"));
            try (var other = new Member(bench)) {
                for (int round = 0; round < ENDS.size(); round++) {
                    Member owner = round % 2 == 0 ? one : other;
                    Member standby = round % 2 == 0 ? other : one;
                    if (round > 0) {
                        standby.restart();
                    }
                    measure(ENDS.get(round), owner, standby);
                }
            }
        }
        Bench.checkEqual(
                "The count of rows and keys",
                engine.query("SELECT count(), uniqExact(key) FROM " + TABLE),
                keys + "\t" + keys);
    }

    private void measure(End end, Member owner, Member standby) throws IOException, InterruptedException {
        var wanted = new Lease(
                Optional.of(owner.gateway.endpoint().url()),
                List.of(standby.gateway.endpoint().url()));
        standby.gateway.process().await(() -> {
            Bench.checkEqual("The lease", standby.gateway.leases(TABLE), List.of(wanted));
            return wanted;
        });
        insert(standby);

        long began = System.nanoTime();
        end.signal.sendTo(owner.gateway.process().pid());
        // An owner that has yet to act on SIGTERM may still serve one.
        do {
            insert(standby);
        } while (standby.log.since(began).stream().noneMatch(TakeoverSection::isCommit));
        long ended = System.nanoTime();

        List<Query> queries = Stream.of(owner, standby)
                .flatMap(member -> member.log.since(began).stream())
                .filter(query -> query.ended() <= ended && !query.sql().contains(POLL))
                .toList();
        queries.forEach(query -> Bench.progress(describe(query, began)));
        report(end, (ended - began) / 1e9, queries);
    }

    /** One new key, and one that the table had from the start. */
    private void insert(Member through) throws IOException, InterruptedException {
        byte[] rows = ("key-0\nkey-" + keys++ + "\n").getBytes(UTF_8);
        Gateway gateway = through.gateway;
        gateway.process().await(() -> gateway.endpoint().send("POST", Endpoint.pathOf(INSERT), Map.of(), rows));
    }

    private static boolean isCommit(Query query) {
        return query.sql().startsWith(INSERT);
    }

    private static String describe(Query query, long origin) {
        return "at %,6d ms, for %,5d ms: %.70s"
                .formatted(
                        (query.began() - origin) / 1_000_000,
                        (query.ended() - query.began()) / 1_000_000,
                        query.sql().replaceAll("\\s+", " "));
    }

    private void report(End end, double seconds, List<Query> queries) {
        bench.text()
                .add(end.title, decimal(seconds), whole(queries.size()), decimal(QueryLog.busyNanos(queries) / 1e9));
        boolean met = seconds <= end.goalSeconds;
        bench.target("Take-over after " + end.title, "at most " + end.goalSeconds + " s", decimal(seconds) + " s", met);
    }
}
