package io.hapax.kafka.decode;

import static io.hapax.kafka.decode.ChangeVersion.Kind.DELETE;
import static io.hapax.kafka.decode.ChangeVersion.Kind.SNAPSHOT;
import static io.hapax.kafka.decode.ChangeVersion.Kind.TOMBSTONE;
import static io.hapax.kafka.decode.ChangeVersion.Kind.UPSERT;
import static io.hapax.kafka.decode.ChangeVersion.Log.BINLOG;
import static io.hapax.kafka.decode.ChangeVersion.Log.NONE;
import static io.hapax.kafka.decode.ChangeVersion.Log.WAL;
import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class ChangeVersionTest {
    /** At position 100, time 1000 and offset 10 of partition 0. */
    private static final ChangeVersion STORED = new ChangeVersion(WAL, UPSERT, 100, 1000, 0, 10, 1000);

    private static boolean applies(ChangeVersion incoming, ChangeVersion stored) {
        return ChangeVersion.supersedes(incoming.toBytes(), stored.toBytes());
    }

    @Test
    void aRewindAndAResendApplyNothing() {
        assertThat(applies(STORED, STORED)).isFalse();
        assertThat(applies(new ChangeVersion(WAL, SNAPSHOT, 200, 900, 0, 9, 900), STORED))
                .isFalse();
        assertThat(applies(new ChangeVersion(WAL, UPSERT, 90, 990, 0, 11, 5000), STORED))
                .isFalse();
        assertThat(applies(new ChangeVersion(WAL, SNAPSHOT, 90, 990, 0, 11, 5000), STORED))
                .isFalse();
    }

    @Test
    void aChangeThatWasInFlightDuringTheSnapshotApplies() {
        var snapshot = new ChangeVersion(WAL, SNAPSHOT, 100, 1000, 0, 10, 1000);
        assertThat(applies(new ChangeVersion(WAL, UPSERT, 90, 1001, 0, 11, 1001), snapshot))
                .isTrue();
    }

    @Test
    void aKeyThatMovedToAnAddedPartitionIsOrderedByPositionOrElseByTime() {
        for (var log : ChangeVersion.Log.values()) {
            var before = new ChangeVersion(log, UPSERT, log == NONE ? 0 : 100, 1000, 0, 10, 1000);
            var after = new ChangeVersion(log, UPSERT, log == NONE ? 0 : 101, 1001, 1, 0, 1001);
            assertThat(applies(after, before)).isTrue();
            assertThat(applies(before, after)).isFalse();
        }
    }

    @Test
    void aNewLogAndANewTopicApply() {
        assertThat(applies(new ChangeVersion(WAL, UPSERT, 5, 90_000, 0, 11, 90_000), STORED))
                .isTrue();
        assertThat(applies(new ChangeVersion(WAL, UPSERT, 101, 2000, 0, 0, 2000), STORED))
                .isTrue();
        var beforeFailover = new ChangeVersion(BINLOG, UPSERT, 100, 1000, 0, 10, 1000);
        assertThat(applies(new ChangeVersion(BINLOG, UPSERT, 5, 3000, 0, 11, 3000), beforeFailover))
                .isTrue();
    }

    @Test
    void aTombstoneDeletesARowAndLeavesADeleteItsPosition() {
        var tombstone = new ChangeVersion(NONE, TOMBSTONE, 0, 0, 0, 11, 1001);
        assertThat(applies(tombstone, STORED)).isTrue();
        assertThat(applies(tombstone, new ChangeVersion(WAL, DELETE, 100, 1000, 0, 10, 1000)))
                .isFalse();
    }
}
