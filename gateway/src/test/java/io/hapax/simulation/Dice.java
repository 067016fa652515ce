package io.hapax.simulation;

import java.time.Duration;
import java.util.List;
import java.util.SplittableRandom;

/** A run's only source of chance. */
final class Dice {
    private final SplittableRandom random;

    Dice(long seed) {
        random = new SplittableRandom(seed);
    }

    boolean chance(double probability) {
        return random.nextDouble() < probability;
    }

    int below(int bound) {
        return random.nextInt(bound);
    }

    /** Both ends included. */
    int between(int least, int most) {
        return random.nextInt(least, most + 1);
    }

    long anyLong() {
        return random.nextLong();
    }

    Duration upToMillis(long millis) {
        return Duration.ofNanos(random.nextLong(millis * 1_000_000));
    }

    <T> T pick(List<T> choices) {
        return choices.get(below(choices.size()));
    }

    @SafeVarargs
    final <T> T oneOf(T... choices) {
        return choices[below(choices.length)];
    }

    /** Removes any number of the last elements. Returns whether it removed one. */
    boolean cutTail(List<?> list, int most) {
        int count = between(0, Math.min(most, list.size()));
        list.subList(list.size() - count, list.size()).clear();
        return count > 0;
    }
}
