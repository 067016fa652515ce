package io.hapax.upsert;

import io.hapax.api.RefusedException;
import io.hapax.upsert.merge.Changes;
import java.util.BitSet;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One sender's part in a {@link UpsertBatch}. */
final class RequestSlice {
    final Changes changes;
    final BitSet rows;
    final KeyState[] states;

    /** The slot of each row's event id; none if the rows have no ids. */
    final long[] events;

    /** The rows that the commit had room for. */
    final BitSet taken = new BitSet();

    final BitSet changed = new BitSet();

    /** The rows whose event had been folded already. */
    final BitSet repeated = new BitSet();

    @Nullable
    RefusedException refusal;

    RequestSlice(Changes changes, BitSet rows, long[] events) {
        this.changes = changes;
        this.rows = rows;
        this.events = events;
        states = new KeyState[changes.rows.count()];
    }

    void reset() {
        Stream.of(taken, changed, repeated).forEach(BitSet::clear);
    }
}
