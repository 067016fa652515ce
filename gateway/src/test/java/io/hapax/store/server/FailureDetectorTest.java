package io.hapax.store.server;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class FailureDetectorTest {
    private final FailureDetector reach = new FailureDetector(0);
    private long now;

    private void answerAfter(int seconds) {
        now += SECONDS.toNanos(seconds);
        reach.answered(now);
    }

    private boolean outlastsSilenceOf(int seconds) {
        return reach.holds(now + SECONDS.toNanos(seconds));
    }

    @Test
    void aServerThatGrowsSlowStaysWithinReach() {
        for (int gap : new int[] {1, 2, 4, 9, 3, 2, 12, 25}) {
            assertThat(outlastsSilenceOf(gap)).as("%d s", gap).isTrue();
            answerAfter(gap);
        }
        assertThat(outlastsSilenceOf(30)).isFalse();
    }

    @Test
    void onceItIsQuickAgainFiveSecondsOfSilenceLoseIt() {
        answerAfter(600);
        for (int poll = 0; poll < 20; poll++) {
            answerAfter(1);
        }
        assertThat(outlastsSilenceOf(4)).isTrue();
        assertThat(outlastsSilenceOf(5)).isFalse();
    }
}
