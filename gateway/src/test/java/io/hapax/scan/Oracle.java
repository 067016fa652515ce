package io.hapax.scan;

import io.hapax.sql.Sql;
import io.hapax.testing.Http;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Collectors;
import org.assertj.core.api.SoftAssertions;

/**
 * A table on the real engine, against which scanners are held to their promise. Each insert is sent directly and as the
 * gateway would send it. Rows carry the number of their insert, so that one query, on closing, can compare them all.
 */
final class Oracle implements AutoCloseable {
    /** Multiplies the number of generated cases, for a longer search: {@code -Dscan.effort=20}. */
    static final int EFFORT = Integer.getInteger("scan.effort", 1);

    static final Http ENGINE = TestEngine.shared()
            .http()
            .parameter("database", TestEngine.shared().newDatabase())
            .parameter("allow_suspicious_low_cardinality_types", 1)
            .parameter("allow_suspicious_variant_types", 1)
            .parameter("enable_time_time64_type", 1)
            // What a scanner assumes unless it is told otherwise, as the gateway does for older releases.
            .parameter("date_time_input_format", "best_effort")
            .parameter("max_threads", 1);

    static final NumberParsing NUMBERS = new NumberParsing(
            TestEngine.shared().isAtLeast(26, 7),
            ENGINE.query(
                            "SELECT name FROM system.settings WHERE name = 'input_format_read_datetime_number_as_raw_value'")
                    .isEmpty());

    private static int tables;

    private final TableSchema schema;
    private final String table = "t" + tables++;
    private final Random random = new Random(1);
    private final SoftAssertions softly = new SoftAssertions();
    private final List<Runnable> comparisons = new ArrayList<>();
    private final Map<String, List<Row>> stored = new HashMap<>();
    private int inserts;

    private record Row(String key, String text) {}

    private record Sent(String tag, Reply reply) {
        boolean accepted() {
            return reply.status() == 200;
        }
    }

    Oracle(TableSchema schema) {
        this.schema = schema;
        String columns = schema.columns().stream()
                .map(column -> Sql.identifier(column.name()) + " " + column.type()
                        + (column.kind() == Column.Kind.ORDINARY
                                ? ""
                                : " " + column.kind() + " " + column.expression()))
                .collect(Collectors.joining(", "));
        ENGINE.parameter("flatten_nested", 0)
                .query("CREATE TABLE %s (%s, tag String MATERIALIZED getSetting('log_comment')) ENGINE = Memory"
                        .formatted(table, columns));
    }

    /** The scanner must take all of this insert, which ClickHouse must accept. */
    Scanned scans(Insert insert) {
        Scanned scanned = insert.scan(schema);
        softly.assertThat(scanned.declined()).as("%s in %s", insert, schema).isNull();
        Sent direct = compare(insert);
        softly.assertThat(direct == null || direct.accepted())
                .as("%s: %s", insert, direct)
                .isTrue();
        return scanned;
    }

    /** The scanner must take all of this insert, unless ClickHouse refuses it. */
    Scanned scansIfAccepted(Insert insert) {
        Scanned scanned = insert.scan(schema);
        if (scanned.declined() != null) {
            softly.assertThat(send(insert).accepted())
                    .as("%s declined for %s in %s", insert, scanned.declined(), schema)
                    .isFalse();
        }
        compare(insert);
        return scanned;
    }

    void agreesOrDeclines(Insert insert) {
        compare(insert);
    }

    /** Returns the direct insert, or null if the scanner left everything to ClickHouse. */
    private Sent compare(Insert insert) {
        Scanned scanned = insert.scanWithin(
                1 + random.nextInt(500),
                schema,
                random.ints(3, 0, insert.body().length + 1).sorted().toArray());
        if (scanned.declined() != null && scanned.consumed() == 0) {
            return null;
        }
        String what = insert + " in " + schema;
        Sent direct = send(insert);
        Sent all = scanned.batches().isEmpty() ? null : send(scanned.commit(insert, scanned.all()));
        Sent rest = scanned.declined() == null ? null : send(scanned.rest(insert));
        boolean accepted = (all == null || all.accepted()) && (rest == null || rest.accepted());
        softly.assertThat(accepted)
                .as("%s: direct %s, scanned %s, rest %s", what, direct, all, rest)
                .isEqualTo(direct.accepted());
        if (accepted && direct.accepted()) {
            comparisons.add(() -> softly.assertThat(rows(all, rest)).as(what).isEqualTo(rows(direct)));
        }
        if (all != null && all.accepted()) {
            comparisons.add(() -> softly.assertThat(scanned.keys())
                    .as(what)
                    .isEqualTo(rows(all).stream().map(Row::key).toList()));
            compareSubset(insert, scanned, all, what);
        }
        if (all != null) {
            compareEncoded(insert, scanned, all, what);
        }
        return direct;
    }

    /** Whatever the encoder takes, ClickHouse must take too, and store the same values. */
    private void compareEncoded(Insert insert, Scanned scanned, Sent all, String what) {
        scanned.encoded(insert, schema, NUMBERS).map(this::send).ifPresent(block -> {
            softly.assertThat(block.accepted())
                    .as("%s: as sent %s, encoded %s", what, all, block)
                    .isEqualTo(all.accepted());
            comparisons.add(
                    () -> softly.assertThat(rows(block)).as("encoded %s", what).isEqualTo(rows(all)));
        });
    }

    /** The encoder must take all of this insert too. */
    void encodes(Insert insert) {
        softly.assertThat(scans(insert).encoded(insert, schema, NUMBERS))
                .as("encoded %s in %s", insert, schema)
                .isPresent();
    }

    private void compareSubset(Insert insert, Scanned scanned, Sent all, String what) {
        int count = scanned.keys().size();
        var chosen = new BitSet();
        random.ints(count, 0, count).forEach(chosen::set);
        if (chosen.cardinality() < count) {
            Sent some = send(scanned.commit(insert, chosen));
            comparisons.add(() -> softly.assertThat(rows(some))
                    .as("rows %s of %s: %s", chosen, what, some)
                    .isEqualTo(chosen.stream()
                            .filter(row -> row < rows(all).size())
                            .mapToObj(rows(all)::get)
                            .toList()));
        }
    }

    private Sent send(Insert insert) {
        String tag = Integer.toString(inserts++);
        String columns = insert.columns().isEmpty() ? "" : " (" + Sql.identifiers(insert.columns()) + ")";
        Reply reply = ENGINE.parameters(insert.settings())
                .parameter("log_comment", tag)
                .parameter("async_insert", 0)
                .parameter("query", "INSERT INTO " + table + columns + " FORMAT " + insert.format())
                .post(insert.body());
        return new Sent(tag, reply);
    }

    private List<Row> rows(Sent... sent) {
        var rows = new ArrayList<Row>();
        for (Sent one : sent) {
            rows.addAll(one == null ? List.of() : stored.getOrDefault(one.tag(), List.of()));
        }
        return rows;
    }

    @Override
    public void close() {
        ENGINE.query("SELECT tag, hex(formatRow('RowBinary', %s)), formatRowNoNewline('Values', *) FROM %s"
                        .formatted(Sql.identifiers(schema.key()), table))
                .lines()
                .map(line -> line.split("\t", -1))
                .forEach(row ->
                        stored.computeIfAbsent(row[0], tag -> new ArrayList<>()).add(new Row(row[1], row[2])));
        comparisons.forEach(Runnable::run);
        softly.assertAll();
    }
}
