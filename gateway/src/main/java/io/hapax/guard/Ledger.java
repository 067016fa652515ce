package io.hapax.guard;

import io.hapax.dictionary.Dictionary;
import io.hapax.dictionary.Extent;
import io.hapax.dictionary.Resolved;
import io.hapax.dictionary.SlotSet;
import io.hapax.dictionary.Slots;
import io.hapax.rows.Keys;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * What a guard knows of its table. The live keys are those of the rows in {@link #coverage}, and those committed
 * since. The {@link Committer} uses it under its lock, and the {@link Keeper} only while commits are paused. Others
 * read it through the {@link Peephole}.
 */
final class Ledger {
    /** A stamp since which no other gateway has written the table. A ledger is discarded once one may have. */
    final long since = Stamps.next();

    final Dictionary dictionary;
    final SlotSet live;

    /** The live keys that were committed since the last look. */
    final SlotSet recent;

    final List<Doubt> doubts = new ArrayList<>();
    long recentRows;
    long recentCommits;

    /** Null until the table has been read once. */
    @Nullable
    Coverage coverage;

    /** Whether this came from a checkpoint, and what its owner wrote afterwards is still to be accounted for. */
    boolean inherited;

    /** Whether the live keys may lack some of the covered rows, so that the whole table must be read. */
    boolean incomplete;

    /** Each series' last block that has been accounted for. If it expired whole, no later look shows its number. */
    final Map<String, Long> lastCountedBlocks = new HashMap<>();

    /** Whether the whole table has been read since the keeper last waited for a checkpoint. */
    boolean rebuiltSinceSave;

    /** Counts changes, so that an idle guard writes no checkpoints. The keeper also reads it between pauses. */
    final AtomicLong revision = new AtomicLong();

    /** Set by any thread that sees the dictionary's files fail. */
    volatile boolean broken;

    /** A ledger that knows nothing. */
    Ledger(Dictionary dictionary) {
        this(dictionary, new SlotSet(dictionary.shards()));
    }

    Ledger(Dictionary dictionary, Checkpoint checkpoint) {
        this(dictionary, checkpoint.live());
        coverage = checkpoint.coverage();
        doubts.addAll(checkpoint.doubts());
        inherited = true;
    }

    private Ledger(Dictionary dictionary, SlotSet live) {
        this.dictionary = dictionary;
        this.live = live;
        this.recent = newSet();
    }

    SlotSet newSet() {
        return new SlotSet(dictionary.shards());
    }

    Resolved resolve(Keys keys) throws UnavailableException {
        try {
            return dictionary.resolve(keys);
        } catch (IOException failure) {
            throw brokenBy(failure);
        }
    }

    UnavailableException brokenBy(IOException failure) {
        broken = true;
        return new UnavailableException("The gateway cannot use its key files", failure);
    }

    /** Which of the keys are live. It may run beside {@link #committed}, but no other change. */
    BitSet knows(Keys keys) throws UnavailableException {
        long[] slots = find(keys);
        var known = new BitSet();
        synchronized (this) {
            for (int row = 0; row < slots.length; row++) {
                known.set(row, live.contains(slots[row]));
            }
        }
        return known;
    }

    /** Whether any of the keys has ever been read from the table or claimed for it. */
    boolean hasMetAny(Keys keys) throws UnavailableException {
        return Arrays.stream(find(keys)).anyMatch(slot -> slot != Slots.NONE);
    }

    private long[] find(Keys keys) throws UnavailableException {
        try {
            return dictionary.find(keys);
        } catch (IOException failure) {
            throw brokenBy(failure);
        }
    }

    synchronized void committed(SlotSet slots, long rows) {
        live.addAll(slots);
        recent.addAll(slots);
        recentRows += rows;
        revision.incrementAndGet();
    }

    /** Declares that the live keys account for the table as that look saw it. */
    void cover(Look look, long duplicateRows) {
        if (coverage == null || !coverage.parts().equals(look.parts())) {
            revision.incrementAndGet();
        }
        coverage = Coverage.of(look, duplicateRows);
        recent.clear();
        recentRows = 0;
        recentCommits = 0;
        inherited = false;
        incomplete = false;
    }

    Coverage covered() {
        return Objects.requireNonNull(coverage, "The table has not been read");
    }

    /** Gives up the live keys that the dictionary has lost. Their slots will go to other keys. */
    void cutBackTo(List<Extent> extents) {
        SlotSet lost = newSet();
        live.forEach(slot -> {
            if (Slots.ordinal(slot) >= extents.get(Slots.shard(slot)).count()) {
                lost.add(slot);
            }
        });
        live.removeAll(lost);
        incomplete = true;
    }

    void doubt(List<Doubt> more) {
        doubts.addAll(more);
        revision.incrementAndGet();
    }
}
