package io.hapax.upsert;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.hapax.api.BatchSink;
import io.hapax.api.GuardStatus;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Credentials;
import io.hapax.cluster.Peers;
import io.hapax.rows.Keys;
import io.hapax.scan.Scanners;
import io.hapax.sql.TableName;
import io.hapax.store.server.Catalog;
import io.hapax.store.upsert.StorageNames;
import io.hapax.tables.Tables;
import io.hapax.testing.Capability;
import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Needs;
import io.hapax.testing.TestEngine;
import io.hapax.upsert.merge.Declaration;
import io.hapax.upsert.merge.Declaration.Field;
import io.hapax.upsert.merge.UpsertSchema;
import io.hapax.upsert.merge.Write;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import io.vertx.core.Vertx;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The versions of captured changes and of erased keys, which outlast deletes, the gateway and its files. */
@Needs(Capability.EMBEDDED)
class KeyVersionsTest {
    private static final List<String> CHANGE = List.of("k", "a", "b", Write.DELETED, Write.VERSION, Write.UNCHANGED);

    @TempDir
    static Path directory;

    private static TestEngine engine;
    private static Vertx vertx;
    private static ClickHouse clickHouse;
    private static Catalog catalog;
    private static Tables tables;

    private TableName name;

    @BeforeAll
    static void start() throws IOException {
        engine = TestEngine.own(directory.resolve("engine"));
        vertx = Vertx.vertx();
        clickHouse = new ClickHouse(vertx, engine.url(), new Credentials(engine.user(), engine.password()));
        catalog = new Catalog(clickHouse, null);
        open();
    }

    private static void open() throws IOException {
        Path files = Files.createTempDirectory(directory, "gateway");
        var options = new Tables.Options(List.of(engine.url()), files.resolve("keys"), Duration.ofMinutes(1));
        tables = new Tables(vertx, clickHouse, catalog, new SimpleMeterRegistry(), options);
        tables.start(new Peers.Address(engine.url(), "", files.resolve("id")));
    }

    @AfterAll
    static void stop() throws IOException {
        tables.close();
        catalog.close();
        vertx.close().await();
        engine.close();
    }

    private void create(String image) throws IOException {
        name = new TableName(engine.newDatabase(), "t");
        List<Field> columns = List.of(
                new Field("k", "String", ""), new Field("a", "String", ""), new Field("b", "Nullable(String)", ""));
        var declaration = new Declaration(columns, List.of("k"), List.of(), Map.of("table.changelog.image", image), "");
        tables.primaryKeyTables().create(name, new UpsertSchema(declaration));
    }

    private PrimaryKeyTable table() throws IOException {
        return tables.primaryKeyTables().existing(name);
    }

    /** Each line has the key, both values, the delete flag, the version and the unchanged columns. */
    private long capture(String... lines) throws IOException {
        return write(
                Write.changes(table().upsertSchema(), CHANGE, (given, stored) -> Arrays.compare(given, stored) > 0),
                lines);
    }

    private long upsert(String... lines) throws IOException {
        return write(Write.upsert(table().upsertSchema(), List.of("k", "a", "b")), lines);
    }

    private long write(Write write, String... lines) throws IOException {
        BatchSink sink = table().sink(write, "");
        byte[] csv = String.join("\n", lines).replace('\'', '"').getBytes(UTF_8);
        var rows = Scanners.open("CSV", sink.schema(), write.columns(), Map.of())
                .scan(csv, 0, csv.length, true)
                .batch();
        return sink.submit(rows, sink.schema(), sink.arrive()).written();
    }

    private String select(String columns, TableName from) {
        return engine.query("SELECT " + columns + " FROM " + from.quoted() + " ORDER BY ALL FORMAT Values");
    }

    /** The next gateway has no files. It loads a checkpoint, or without one reads the whole storage. */
    private void restart(boolean withCheckpoint) throws IOException {
        tables.close();
        if (!withCheckpoint) {
            engine.query("TRUNCATE TABLE hapax.checkpoints");
        }
        open();
        // The test calls the writer itself, where a request would wait for the lease.
        GatewayCalls.patiently()
                .until(() -> tables.leasesOf(name).get(0).isHeld()
                        && table().writer().status().state() == GuardStatus.State.READY);
    }

    @ParameterizedTest
    @ValueSource(strings = {"FULL", "WAL"})
    void aReplayChangesNothingAndRevivesNoRow(String image) throws IOException {
        create(image);
        String[] history = {
            "kept,1,x,0,v1,''", "gone,1,x,0,v1,''", "kept,2,x,0,v2,''", "gone,-,-,1,v2,''", "never,-,-,1,v5,''"
        };
        assertThat(capture(history)).isEqualTo(4);
        assertThat(upsert("kept,3,y")).isOne();
        String changelog = select("*", StorageNames.changelogOf(name));

        assertThat(capture(history) + capture("never,1,x,0,v4,''")).isZero();
        for (boolean withCheckpoint : List.of(true, false)) {
            restart(withCheckpoint);
            assertThat(capture(history) + capture("never,1,x,0,v4,''")).isZero();
        }

        assertThat(select("*", StorageNames.changelogOf(name))).isEqualTo(changelog);
        assertThat(select("*", name)).isEqualTo("('kept','3','y')");
        assertThat(capture("gone,4,z,0,v3,''", "never,5,z,0,'',''")).isEqualTo(2);
        assertThat(table().rowCount()).isEqualTo(3);
        assertThat(table().lookUp(Keys.of("\4gone".getBytes(UTF_8)))[0]).isEqualTo("\4gone\0014\0\1z".getBytes(UTF_8));
    }

    @ParameterizedTest
    @ValueSource(strings = {"FULL", "WAL"})
    void anUnchangedColumnKeepsItsValueAndNeedsARow(String image) throws IOException {
        create(image);
        upsert("k,large,1");

        capture("k,-,2,0,v1,'1'", "k,-,-,0,v2,'1,2'");
        assertThatThrownBy(() -> capture("k,lost,3,0,v3,''", "new,-,3,0,v3,'1'"))
                .hasMessageContaining("leaves column 'a' as it was");
        assertThatThrownBy(() -> capture("k,-,3,0,v3,'0'")).hasMessageContaining("outside the key");

        assertThat(select("*", name)).isEqualTo("('k','large','2')");
    }

    @Test
    void anErasedKeyLeavesNoValueAndStaysErased() throws IOException {
        create("FULL");
        upsert("ann,secret,1", "bob,open,1", "cy,secret,1");
        upsert("ann,secret,2");
        capture("cy,-,-,1,v1,''");
        long rebuilds = table().writer().status().activity().rebuilds();
        Keys keys = Keys.of("\3ann".getBytes(UTF_8), "\2cy".getBytes(UTF_8), "\3dan".getBytes(UTF_8));

        assertThat(table().erase(keys)).isOne();

        assertThat(select("*", StorageNames.storageOf(name))).doesNotContain("secret");
        assertThat(select("_change_type, k, a", StorageNames.changelogOf(name)))
                .isEqualTo("('+I','bob','open'),('-D','ann','')");
        assertThat(table().erase(keys)).isZero();
        assertThat(upsert("ann,secret,3", "dan,secret,3", "bob,open,3")).isOne();
        assertThat(table().writer().status().activity().rebuilds()).isEqualTo(rebuilds);
        restart(false);
        assertThat(capture("ann,secret,4,0,v9,''", "cy,secret,4,0,'',''")).isZero();
        assertThat(select("*", name)).isEqualTo("('bob','open','3')");
    }
}
