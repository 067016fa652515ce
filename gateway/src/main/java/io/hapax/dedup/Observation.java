package io.hapax.dedup;

import io.hapax.api.GuardException;
import io.hapax.api.InsertResult;
import io.hapax.api.StaleSchemaException;
import io.hapax.protocol.Serving;
import io.hapax.rows.Batch;
import io.hapax.rows.Keys;
import io.hapax.rows.RowSets;
import io.hapax.types.TableSchema;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** Stores all rows of a batch, and counts those whose key was known. */
record Observation(DedupWriter writer, Batch batch, TableSchema scannedUnder) {
    private static final int MAX_RETRIES = 2;

    /** @param duplicates gets the rows whose key was known */
    InsertResult run(BitSet duplicates) throws GuardException {
        Keys keys = batch.keys();
        BitSet all = RowSets.all(keys);
        for (int retries = 0; keys.count() > 0; ) {
            Serving<DedupState> serving = writer.serving();
            if (!serving.snapshot().definition().findsSameKeysAs(scannedUnder)) {
                throw new StaleSchemaException();
            }
            DedupState state = serving.state();
            BitSet known = DedupWriter.contains(state, keys);
            Decision decision = state.keys.decide(keys, all, Decision.Trust.ALL, true);
            // Alone, so that ClickHouse's answer is about these rows, as it would be without the gateway.
            Optional<Claim.Result> result = new Committer(serving, scannedUnder)
                    .commit(new Claim(batch, all, decision.claimedIds, () -> {}), true);
            Optional<GuardException> unsent = result.flatMap(Claim.Result::error);
            if (result.isPresent() && unsent.isEmpty()) {
                Stream.of(known, decision.deferred, decision.repeated).forEach(duplicates::or);
                break;
            }
            if (unsent.isPresent() && retries++ >= MAX_RETRIES) {
                throw unsent.get();
            }
        }
        return InsertResult.of(keys.count(), keys.count(), duplicates, new BitSet(), List.of());
    }
}
