package io.hapax.cli;

import static java.nio.charset.StandardCharsets.UTF_16LE;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.TestGateway;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.commons.lang3.ArrayUtils;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Files as spreadsheets and Windows save them. All columns are text, so ClickHouse would take any line for a row. */
class LoadSavedFilesTest {
    private static final String ROWS = "1\tZoë\n2\tname";

    private final TestGateway gateway = TestGateway.shared();
    private final String table = gateway.engine().newDatabase() + ".t";

    @TempDir
    Path directory;

    @BeforeEach
    void guard() {
        gateway.query("CREATE TABLE " + table + " (id String, name String) ENGINE = MergeTree ORDER BY id");
        gateway.guard(table, "id");
    }

    @AfterEach
    void release() {
        gateway.release(table);
    }

    private Path write(String extension, String escaped) throws IOException {
        return Files.writeString(
                directory.resolve("rows." + extension),
                escaped.translateEscapes().replace("<BOM>", "\uFEFF"));
    }

    private Run load(Path file, String... options) {
        return Run.at(gateway, ArrayUtils.addAll(new String[] {"load", file.toString(), "--table=" + table}, options));
    }

    private String stored() {
        return gateway.query("SELECT * FROM " + table + " ORDER BY id");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '~', textBlock = """
            csv | 1,Zoë\\n2,name
            csv | <BOM>"name", "id"\\r\\nZoë,1\\r\\nname,2\\r\\n
            csv | id,name\\r1,Zoë\\r2,name\\r
            tsv | <BOM>id\\tname\\r\\n1\\tZoë\\r\\n2\\tname\\r\\n
            tsv | id\\tname\\n1\\tZoë\\r\\n2\\tname\\r\\n
            """)
    void itLoadsAsTheCleanFileDoes(String extension, String text) throws IOException {
        Run run = load(write(extension, text));

        assertThat(stored()).as(run.err()).isEqualTo(ROWS);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '~', textBlock = """
            csv | March,\\n,\\nid,name\\n1,Zoë\\n2,name | header is on line 3  | --setting input_format_csv_skip_first_lines=2
            csv | ID,Name\\n1,Zoë\\n2,name             | has 'ID', 'Name'     | --setting input_format_csv_skip_first_lines=1
            tsv | id \\tname\\n1\\tZoë\\n2\\tname        | has 'id '            | --setting input_format_tsv_skip_first_lines=1
            csv | id,name,note\\n1,Zoë,a\\n2,name,b    | has 'note'           | --format CSVWithNames
            csv | id;name\\n1;Zoë\\n2;name             | CSV with ';'         | --format CSVWithNames --setting format_csv_delimiter=';'
            tsv | "id"\\t"name"\\n"1"\\t"Zoë"\\n2\\tname | is CSV with tabs     | --format CSVWithNames --setting format_csv_delimiter=$'\\t' --setting input_format_csv_allow_whitespace_or_tab_as_delimiter=1
            """)
    void aHeaderThatWouldBeStoredIsRefusedWithARemedyThatWorks(
            String extension, String text, String cause, String remedy) throws IOException {
        Path file = write(extension, text);

        Run refusal = load(file);

        assertThat(refusal.err()).contains(cause, remedy).doesNotContain("may have been stored");
        assertThat(refusal.status()).isEqualTo(Main.FAILED);
        assertThat(stored()).isEmpty();
        Run again = load(file, remedy.replaceAll("[$']", "").translateEscapes().split(" ", -1));
        assertThat(stored()).as(again.err()).isEqualTo(ROWS);
    }

    @Test
    void utf16IsNamed() throws IOException {
        Path file = Files.writeString(directory.resolve("rows.tsv"), "\uFEFFid\tname\r\n1\ta\r\n", UTF_16LE);

        assertThat(load(file).err()).contains("UTF-16");
    }
}
