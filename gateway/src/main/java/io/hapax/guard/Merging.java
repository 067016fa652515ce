package io.hapax.guard;

import static java.util.Objects.requireNonNull;

import io.hapax.dictionary.SlotSet;
import io.hapax.merge.Changes;
import io.hapax.merge.Rules;
import io.hapax.merge.Write;
import io.hapax.rows.Shape;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The policy of a primary-key table. Every row is claimed, and decided only when its commit is drafted. One commit is in
 * flight at a time, which keeps the offsets in order and lets each row see all before it.
 */
final class Merging implements Policy {
    /** A larger buffer is not kept from one commit to the next. */
    private static final int MAX_IDLE_BUFFER_BYTES = 8 << 20;

    private final GuardContext guard;
    private final Rules rules;
    private final Storage storage;
    private final RowCache cache;
    private final Shape shape;
    private ByteBuf buffer = Unpooled.buffer();

    /** Of the keeper's ledger. */
    volatile @Nullable Mirror mirror;

    /** The last commit, until its claims have ended. */
    private @Nullable Draft draft;

    /** Whether the table may hold rows of a commit that was not published. */
    private boolean unsure;

    Merging(GuardContext guard, Rules rules, Storage storage, RowCache cache) {
        this.guard = guard;
        this.rules = rules;
        this.storage = storage;
        this.cache = cache;
        List<String> columns = Stream.concat(Storage.HEAD.stream(), rules.declaration.names().stream())
                .toList();
        shape = new Shape(columns, "RowBinary", ByteBuffer.allocate(0), Map.of());
    }

    @Override
    public Reconciliation reconciliation(ViewRepair views, Tally tally) {
        return (ledger, session, unbroken, progress) -> {
            Mirror known = mirrorOf(ledger);
            Look look = guard.store().table().look(session);
            new Replay(known, look, storage, progress, draft).run(unbroken && !unsure, tally);
            unsure = false;
            return look;
        };
    }

    @SuppressWarnings("ReferenceEquality")
    private Mirror mirrorOf(Ledger ledger) {
        Mirror known = mirror;
        if (known == null || known.ledger != ledger) {
            retire();
            known = new Mirror(rules, ledger, cache.newSection(), known);
            mirror = known;
        }
        return known;
    }

    /** Gives the cached rows up. */
    void retire() {
        Mirror known = mirror;
        if (known != null) {
            known.change(() -> known.trusted = false);
            known.rows.clear();
        }
    }

    @Override
    public int lanes() {
        return 1;
    }

    /** A lookup is content with the look of the last second. */
    @Override
    public boolean needsLook(Submission submission) {
        Write.Operation operation = ((Changes) submission.batch).write.operation();
        return operation != Write.Operation.LOOKUP && operation != Write.Operation.INSERT_IF_ABSENT;
    }

    @Override
    public void prepare(Submission submission, Term term) throws GuardException {
        if (submission.refusal != null) {
            throw submission.refusal;
        }
    }

    @Override
    public Optional<Claim> decide(Submission submission, Ledger ledger) {
        var rows = (BitSet) submission.undecided.clone();
        submission.undecided.clear();
        return rows.isEmpty() ? Optional.empty() : Optional.of(new Claim(submission, rows, ledger.newSet()));
    }

    @Override
    public Attempt commit(List<Claim> group, Session session, Term term) {
        ByteBuf rows = buffer;
        var commit = new Commit(guard.newToken(), shape, 0, out -> {});
        draft = null;
        unsure = true;
        try {
            var drafted = new Draft(requireNonNull(mirror), group, rows);
            int rowCount = drafted.write(storage);
            draft = drafted;
            commit = new Commit(commit.token(), shape, rowCount, out -> rows.getBytes(0, out, rows.writerIndex()));
            Outcome outcome = rowCount == 0 ? new Outcome.Stored() : guard.insert(session, commit);
            if (outcome instanceof Outcome.Stored) {
                drafted.publish();
                unsure = false;
            }
            return new Attempt(commit, outcome);
        } catch (IOException | RuntimeException | OutOfMemoryError failure) {
            var error = new UnavailableException("Cannot merge rows into " + guard.table(), failure);
            return new Attempt(commit, new Outcome.InDoubt(error));
        } finally {
            buffer = unsure || rows.capacity() > MAX_IDLE_BUFFER_BYTES ? Unpooled.buffer() : rows;
        }
    }

    @Override
    public void confirm(Claim claim, Ledger ledger) {
        settle(claim, true);
    }

    @Override
    public void release(Claim claim, SlotSet live) {
        settle(claim, false);
    }

    private void settle(Claim claim, boolean stored) {
        withdraw(claim);
        if (draft != null && draft.settle(claim, stored)) {
            draft = null;
        }
    }

    @Override
    public void withdraw(Claim claim) {
        claim.submission().undecided.or(claim.rows());
    }

    /** Never: the rows that have landed would be folded a second time. */
    @Override
    public boolean shouldRescan(Submission submission, Look look) {
        return false;
    }
}
