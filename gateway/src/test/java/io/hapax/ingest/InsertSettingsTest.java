package io.hapax.ingest;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.hapax.scan.FallbackReason;
import io.hapax.scan.Scanners;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.time.ZoneId;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;

class InsertSettingsTest {
    private static InsertSettings sort(Map<String, String> sender, Map<String, String> service) throws IOException {
        var defaults = Map.of("format_csv_delimiter", ",", "session_timezone", "", "max_memory_usage", "0");
        return InsertSettings.of(sender, new ServiceSettings.Profile(service, defaults), Set.of("SQL_tenant"));
    }

    private static FallbackReason declined(InsertSettings settings) {
        var schema = new TableSchema(List.of(Column.ordinary("k", "UInt8")), List.of("k"), ZoneId.of("UTC"));
        return Scanners.open("CSV", schema, List.of(), settings.changed())
                .scan("1\n".getBytes(UTF_8), 0, 2, true)
                .declined();
    }

    @Test
    void requestsThatDifferOnlyInNoiseCanShareACommit() throws IOException {
        var noisy = Map.of(
                "log_comment", "a",
                "insert_deduplication_token", "b",
                "send_progress_in_http_headers", "1",
                "database", "d",
                "insert_quorum", "2");
        assertThat(sort(noisy, Map.of())).isEqualTo(sort(Map.of("insert_quorum", "2"), Map.of()));
    }

    @Test
    void theServiceAccountsProfileDoesNotDecideWhatASendersBytesMean() throws IOException {
        var service = Map.of("format_csv_delimiter", ";", "session_timezone", "Asia/Tokyo", "max_memory_usage", "1000");
        assertThat(sort(Map.of("session_timezone", "Asia/Tokyo"), service).overrides())
                .isEqualTo(Map.of("format_csv_delimiter", ","));
    }

    @Test
    void aSettingOfALaterReleaseIsRefusedOrConverted() throws IOException {
        var later = Map.of("insert_into_other_table", "1");
        assertThatThrownBy(() -> sort(later, Map.of())).hasMessageContaining("the setting insert_into_other_table");
        assertThat(declined(sort(later, later))).isEqualTo(FallbackReason.SETTING);
        assertThat(declined(sort(Map.of("input_format_json_later", "1"), Map.of())))
                .isEqualTo(FallbackReason.SETTING);
    }

    @Test
    void aCustomSettingReachesTheCommitOfScannedRows() throws IOException {
        InsertSettings settings = sort(Map.of("SQL_tenant", "7"), Map.of());
        assertThat(settings.overrides()).isEqualTo(Map.of("SQL_tenant", "7"));
        assertThat(declined(settings)).isNull();
    }
}
