package io.hapax.api;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.api.InsertFailures.Recent;
import java.time.Duration;
import java.time.Instant;
import org.junit.jupiter.api.Test;

class InsertFailuresTest {
    private Instant now = Instant.EPOCH;
    private final InsertFailures failures = new InsertFailures(() -> now);

    @Test
    void threeFailuresInARowAreAllUntilAnInsertSucceeds() {
        failures.failed("first");
        failures.succeeded();
        now = now.plusSeconds(1);
        failures.failed("second");
        failures.failed("third");
        assertThat(failures.recent()).isEqualTo(new Recent(3, false, 0, "third"));

        failures.failed("fourth");
        assertThat(failures.recent()).isEqualTo(new Recent(3, true, 1000, "fourth"));

        failures.succeeded();
        assertThat(failures.recent()).isEqualTo(new Recent(4, false, 0, "fourth"));
    }

    @Test
    void failuresAreReportedForLongerWhileNoInsertSucceeds() {
        failures.failed("error");
        now = now.plus(Duration.ofMinutes(29));
        assertThat(failures.recent()).isNotNull();
        now = now.plus(Duration.ofMinutes(2));
        assertThat(failures.recent()).isNull();

        failures.failed("error");
        failures.succeeded();
        now = now.plus(Duration.ofMinutes(2));
        assertThat(failures.recent()).isNull();
        assertThat(failures.total()).isEqualTo(2);
    }
}
