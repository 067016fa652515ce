package io.hapax.sharding;

import io.hapax.api.DedupTable;
import io.hapax.api.GuardException;
import io.hapax.api.GuardFutures;
import io.hapax.api.GuardStatus;
import io.hapax.api.MovedException;
import io.hapax.api.RefusedException;
import io.hapax.api.StaleSchemaException;
import io.hapax.api.StoppedException;
import io.hapax.api.UnavailableException;
import io.hapax.concurrent.Scheduler;
import java.io.IOException;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;

/** Calls several shards in parallel, and adds the shard's name to errors. */
record Shards<G extends DedupTable>(List<G> all, Scheduler scheduler) {
    interface Question<G, T> {
        T of(G shard, int index) throws IOException;
    }

    BitSet every() {
        var every = new BitSet();
        every.set(0, all.size());
        return every;
    }

    <T> List<T> askAll(Question<G, T> question) throws GuardException {
        return ask(every(), question);
    }

    /** Returns, or throws the first failure, only when all have answered, since they may be reading the caller's buffers. */
    <T> List<T> ask(BitSet which, Question<G, T> question) throws GuardException {
        List<CompletableFuture<T>> asked = which.stream()
                .mapToObj(index -> GuardFutures.spawn(scheduler, () -> answer(index, question)))
                .toList();
        asked.forEach(scheduler::await);
        var answers = new ArrayList<T>();
        for (CompletableFuture<T> answer : asked) {
            answers.add(GuardFutures.get(scheduler, answer));
        }
        return answers;
    }

    private <T> T answer(int index, Question<G, T> question) throws IOException {
        try {
            return question.of(all.get(index), index);
        } catch (MovedException | RefusedException | StaleSchemaException asItIs) {
            throw asItIs;
        } catch (StoppedException stopped) {
            throw new StoppedException(name(index) + ": " + stopped.getMessage());
        } catch (IOException failure) {
            throw new UnavailableException(name(index), failure);
        }
    }

    private static String name(int index) {
        return "Shard " + (index + 1);
    }

    /** The state of the worst shard, and the sums of all figures. */
    GuardStatus status() {
        return IntStream.range(0, all.size())
                .mapToObj(index -> all.get(index).status().forShard(name(index)))
                .reduce(GuardStatus::plus)
                .orElseThrow();
    }
}
