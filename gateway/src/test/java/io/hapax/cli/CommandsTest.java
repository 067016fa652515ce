package io.hapax.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Fault;
import io.hapax.testing.FaultyLink;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import io.hapax.testing.Usage;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.zip.GZIPOutputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class CommandsTest {
    private static final TestGateway GATEWAY = TestGateway.shared();
    private static final TestEngine ENGINE = GATEWAY.engine();

    @TempDir
    Path directory;

    private static Run hapax(Object... arguments) {
        return Run.at(GATEWAY, List.of(arguments).stream().map(String::valueOf).toArray(String[]::new));
    }

    @Test
    void aTableIsGuardedLoadedInspectedAndVerified() throws IOException {
        Usage usage = Usage.create(ENGINE);
        String table = usage.table();
        usage.storeDirectly(List.of(1));
        Path gzipped = directory.resolve("usage.JSONL.gz");
        try (OutputStream out = new GZIPOutputStream(Files.newOutputStream(gzipped))) {
            out.write(Usage.rows(List.of(1, 2, 3)).getBytes(UTF_8));
        }
        Path csv = Files.writeString(directory.resolve("usage.csv"), "amount;id;part\n3;m-3;0\n4;m-4;1\n");
        Path result = Files.write(
                directory.resolve("result.json"),
                ENGINE.http()
                        .post("SELECT 'm-5' AS id, toUInt8(2) AS part, toUInt64(5) AS amount FORMAT JSON")
                        .body());

        assertThat(hapax("load", csv, "--table", table).err()).contains("first run: hapax guard " + table);
        assertThat(hapax("guard", table, "--key", "id").out()).isEqualTo(table + " is guarded on id. Keys known: 1\n");
        assertThat(hapax("load", gzipped, "--table", table).out())
                .isEqualTo(table + ": 3 received, 2 written, 1 duplicates\n");
        assertThat(hapax("load", csv, "--table", table).err())
                .contains("format_csv_delimiter=';'")
                .doesNotContain("trying again");
        assertThat(hapax("load", csv, "--table", table, "--setting", "format_csv_delimiter=;")
                        .out())
                .contains("2 received, 1 written");
        assertThat(hapax("load", result, "--table", table).status()).isEqualTo(Main.OK);
        assertThat(usage.stored()).containsExactly(1, 2, 3, 4, 5);
        assertThat(hapax("status").out()).containsPattern(table + " +ready +enforce +\\d +6 +4 +2\n");
        assertThat(hapax("status", table).status()).isEqualTo(Main.OK);
        assertThat(hapax("verify", table).status()).isEqualTo(Main.OK);

        usage.storeDirectly(List.of(5));

        Run verdict = hapax("verify", table);
        assertThat(verdict.out()).containsPattern("Duplicate rows +1\n").contains("FAILED");
        assertThat(verdict.status()).isEqualTo(Main.NEEDS_ATTENTION);
        assertThat(hapax("status", table).status()).isEqualTo(Main.NEEDS_ATTENTION);
        assertThat(hapax("guard", table, "--key=part,id").err()).contains("hapax guard --rekey");
        assertThat(hapax("guard", table, "--key=part,id", "--rekey").out()).contains("is guarded on part, id");
        GATEWAY.release(table);
        assertThat(hapax("verify", table).status()).isEqualTo(Main.FAILED);
    }

    @Test
    void statusTellsOfATableThatRefusesEveryInsert() {
        Usage usage = Usage.create(ENGINE);
        hapax("guard", usage.table(), "--key=id");
        for (int attempt = 0; attempt < 3; attempt++) {
            GATEWAY.insert(usage.table(), "CSV", "m-1,1,many\n");
        }

        Run status = hapax("status", usage.table());

        assertThat(status.out()).contains("the last 3 inserts have all failed", "many");
        assertThat(status.status()).isEqualTo(Main.NEEDS_ATTENTION);
        GATEWAY.release(usage.table());
    }

    @Test
    void storedDuplicatesArePreviewedAndThenRemoved() {
        Usage usage = Usage.create(ENGINE);
        usage.storeDirectly(List.of(1, 20, 20, 300, 300));

        assertThat(hapax("deduplicate", usage.table()).err()).contains("is not guarded", "--dry-run --key");
        assertThat(hapax("deduplicate", usage.table(), "--dry-run", "--key=id").out())
                .containsPattern("Duplicate rows +2\n")
                .containsPattern("amount +-320\n")
                .contains("{\"id\":\"m-20\"} has 2 copies", usage.view());
        hapax("guard", usage.table(), "--key=id");
        assertThat(hapax("status", usage.table()).out()).contains("hapax deduplicate");

        assertThat(hapax("deduplicate", usage.table()).out())
                .contains("Removed 2 duplicate rows", usage.table() + "_removed", "/repair");
        assertThat(usage.stored()).containsExactly(1, 20, 300);
        assertThat(hapax("verify", usage.table()).status()).isEqualTo(Main.OK);
        GATEWAY.release(usage.table());
    }

    @Test
    void aLoadSaysHowManyDuplicatesDiffered() throws IOException {
        Usage usage = Usage.create(ENGINE);
        usage.storeDirectly(List.of(1, 2, 3));
        hapax("guard", usage.table(), "--key=id", "--audit-days=1");
        Path file = Files.writeString(directory.resolve("usage.csv"), "m-1,1,1\nm-2,2,20\nm-3,1,3\nm-4,1,4\n");

        String out = hapax("load", file, "--table", usage.table()).out();

        assertThat(out).contains("4 received, 1 written, 3 duplicates", "2 of the duplicates differ");
        assertThat(ENGINE.query(out.substring(out.indexOf("SELECT")))).hasLineCount(2);
        GATEWAY.release(usage.table());
    }

    @Test
    void removedRowsThatAViewStillCountsAreLoadedAgainOnlyOnPurpose() throws IOException {
        Usage usage = Usage.guardedBy(GATEWAY);
        usage.store(GATEWAY, List.of(1, 2));
        GATEWAY.query("DELETE FROM " + usage.table() + " WHERE amount = 1");
        Path file = Files.writeString(directory.resolve("usage.jsonl"), Usage.rows(List.of(1, 2, 3)));

        Run refused = hapax("load", file, "--table", usage.table());

        assertThat(refused.err()).contains("--reload").doesNotContain("trying again");
        assertThat(refused.status()).isEqualTo(Main.FAILED);
        assertThat(usage.stored()).containsExactly(2, 3);
        Run status = hapax("status", usage.table());
        assertThat(status.out()).contains("refused because their keys' rows had been removed");
        assertThat(status.status()).isEqualTo(Main.NEEDS_ATTENTION);

        assertThat(hapax("load", file, "--table", usage.table(), "--reload").out())
                .contains("1 written, 2 duplicates");
        assertThat(usage.stored()).containsExactly(1, 2, 3);
        assertThat(hapax("status", usage.table()).status()).isEqualTo(Main.OK);
        GATEWAY.release(usage.table());
    }

    @Test
    void aLoadIsRetriedOnlyWhileThatCannotDoubleARow() throws IOException {
        Usage usage = Usage.guardedBy(GATEWAY);
        Path file = Files.writeString(directory.resolve("usage.ndjson"), Usage.rows(List.of(1, 2)));
        try (var link = FaultyLink.to(GATEWAY.url())) {
            link.once("m-1", Fault.dropReply());
            Run retried = hapax("load", file, "--table", usage.table(), "--url", link.url());
            assertThat(retried.err()).contains("trying again");
            assertThat(retried.status()).isEqualTo(Main.OK);
            assertThat(usage.stored()).containsExactly(1, 2);

            assertThat(hapax("guard", usage.table(), "--key=id", "--mode=observe")
                            .out())
                    .contains("counted and stored");
            link.once("m-1", Fault.dropReply());
            Run failed = hapax("load", file, "--table", usage.table(), "--url", link.url());
            assertThat(failed.err()).contains("may have been stored").doesNotContain("trying again", "safe");
            assertThat(failed.status()).isEqualTo(Main.FAILED);
            assertThat(usage.stored()).containsExactly(1, 1, 2, 2);
        }
        GATEWAY.release(usage.table());
    }

    @Test
    void theDemoBillsTheTrueTotalOnlyThroughTheGuard() {
        Run demo = Run.of(Map.of(), "demo");

        assertThat(demo.out())
                .containsPattern("True +(10,000 +[\\d,.]+)\nGuarded table +\\1\nPlain table +22,400 .* off by \\+");
        assertThat(demo.status()).isEqualTo(Main.OK);
    }
}
