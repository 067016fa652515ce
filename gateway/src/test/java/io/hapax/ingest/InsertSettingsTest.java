package io.hapax.ingest;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.util.Map;
import org.junit.jupiter.api.Test;

class InsertSettingsTest {
    @Test
    void requestsThatDifferOnlyInNoiseCanShareACommit() throws IOException {
        var noisy = Map.of(
                "log_comment",
                "a",
                "insert_deduplication_token",
                "b",
                "send_progress_in_http_headers",
                "1",
                "insert_quorum",
                "2");
        assertThat(InsertSettings.of(noisy, Map.of()))
                .isEqualTo(InsertSettings.of(Map.of("insert_quorum", "2"), Map.of()));
    }

    @Test
    void theServiceAccountsProfileDoesNotDecideWhatASendersBytesMean() throws IOException {
        var service = Map.of(
                "format_csv_delimiter", new InsertSettings.OfService(";", ","),
                "session_timezone", new InsertSettings.OfService("Asia/Tokyo", ""),
                "max_memory_usage", new InsertSettings.OfService("1000", "0"));
        assertThat(InsertSettings.of(Map.of("session_timezone", "Asia/Tokyo"), service)
                        .overrides())
                .isEqualTo(Map.of("format_csv_delimiter", ","));
    }
}
