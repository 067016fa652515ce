package io.hapax.dictionary;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;

class KeyIdsTest {
    private static final long A = KeyIds.of(0, 5);
    private static final long B = KeyIds.of(1, 5);
    private static final long C = KeyIds.of(1, Integer.MAX_VALUE);

    @Test
    void bucketsTakeTurnsAtRangesOfIds() {
        int range = KeyIds.DEFAULT_RANGE_SIZE;
        assertThat(KeyIds.id(KeyIds.of(0, 0), 2, range)).isEqualTo(1);
        assertThat(KeyIds.id(KeyIds.of(0, 99_999), 2, range)).isEqualTo(100_000);
        assertThat(KeyIds.id(KeyIds.of(1, 0), 2, range)).isEqualTo(100_001);
        assertThat(KeyIds.id(KeyIds.of(0, 100_000), 2, range)).isEqualTo(200_001);
    }

    @Test
    void anIdLeadsBackToItsId() {
        for (long id = 1; id < 200; id++) {
            assertThat(KeyIds.id(KeyIds.fromId(id, 3, 7), 3, 7)).isEqualTo(id);
        }
        assertThat(KeyIds.fromId(KeyIds.id(C, 64, 1000), 64, 1000)).isEqualTo(C);
        assertThat(KeyIds.fromId(0, 3, 7)).isEqualTo(KeyIds.NONE);
        assertThat(KeyIds.fromId(Long.MAX_VALUE, 3, 7)).isEqualTo(KeyIds.NONE);
    }

    @Test
    void setsKeepBucketsApart() {
        KeyIdSet set = setOf(C, A);
        assertThat(set.contains(A)).isTrue();
        assertThat(set.contains(B)).isFalse();
        assertThat(set.contains(KeyIds.NONE)).isFalse();
        assertThat(set.and(setOf(B)).isEmpty()).isTrue();
        assertThat(set.and(setOf(B, C)).isEmpty()).isFalse();
        assertThat(set.and(setOf(B, C))).isEqualTo(setOf(C));

        KeyIdSet copy = set.copy();
        set.addAll(setOf(B));
        assertThat(members(set)).containsExactly(A, B, C);
        set.removeAll(copy);
        assertThat(members(set)).containsExactly(B);
        assertThat(set.add(B)).isFalse();
        assertThat(set.remove(B)).isTrue();
        assertThat(set.isEmpty()).isTrue();
        assertThat(copy.size()).isEqualTo(2);
        copy.clear();
        assertThat(copy).isEqualTo(set);
    }

    @Test
    void everyWayToMakeASetFindsItsMembers() throws IOException {
        KeyIdSet set = setOf(KeyIds.of(0, 0), C, A, B);
        KeyIdSet union = setOf();
        union.addAll(set);
        for (KeyIdSet made : List.of(set, union, set.copy(), set.and(set), KeyIdSet.deserialize(set.serialize()))) {
            assertThat(members(made)).hasSize(4).allMatch(made::contains).noneMatch(made::add);
        }
    }

    @Test
    void aDenseSetIsStoredInAFewBytes() throws IOException {
        KeyIdSet set = setOf(C);
        for (int ordinal = 0; ordinal < 1_000_000; ordinal++) {
            set.add(KeyIds.of(0, ordinal));
        }
        KeyIdSet before = set.copy();
        byte[] stored = set.serialize();
        assertThat(stored).hasSizeLessThan(300);
        assertThat(KeyIdSet.deserialize(stored)).isEqualTo(before).hasSameHashCodeAs(before);
    }

    @Test
    void aStoredSetOfTheWrongLengthIsRefused() {
        byte[] stored = setOf(A, B, C).serialize();
        for (int length = 0; length < stored.length + 3; length++) {
            byte[] damaged = Arrays.copyOf(stored, length);
            if (length != stored.length) {
                assertThatIOException().isThrownBy(() -> KeyIdSet.deserialize(damaged));
            }
        }
    }

    private static KeyIdSet setOf(long... ids) {
        var set = new KeyIdSet(2);
        Arrays.stream(ids).forEach(set::add);
        return set;
    }

    private static List<Long> members(KeyIdSet set) {
        var members = new ArrayList<Long>();
        set.forEach(members::add);
        return members;
    }
}
