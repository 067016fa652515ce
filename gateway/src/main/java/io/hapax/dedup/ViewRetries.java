package io.hapax.dedup;

import static java.util.stream.Collectors.joining;

import io.hapax.api.Doubt;
import io.hapax.api.GuardException;
import io.hapax.api.GuardFutures;
import io.hapax.api.RefusedException;
import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.parts.Definition;
import io.hapax.parts.PartFilter;
import io.hapax.protocol.Backoff;
import io.hapax.protocol.CommitQueue;
import io.hapax.protocol.TableContext;
import io.hapax.protocol.ViewBackend.Fill;
import io.hapax.rows.Keys;
import io.hapax.sql.TableName;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;

/**
 * Fills the views that got none of a request's rows. Where a view still throws on them, the fill is tried again for five
 * minutes, and then becomes a doubt. Meanwhile the keys stay pending, and a request with any of them tries the fill first.
 * Other requests go on. Thread-safe.
 */
final class ViewRetries {
    private static final Duration RETRY_TIME = Duration.ofMinutes(5);

    /** Past this many, the view is broken for everyone, and further rows go into its doubt at once. */
    private static final int MAX_RETRIES = 64;

    private final DedupState state;
    private final TableContext context;
    private final List<Retry> retries = new CopyOnWriteArrayList<>();

    private static final class Retry {
        final List<Definition.View> views;
        final Keys keys;
        final Set<ByteBuffer> keySet;
        final Ids ids;
        final PartFilter parts;

        /** The try under way, and its failure. Guarded by the retry. */
        CompletableFuture<Optional<GuardException>> attempt = CompletableFuture.completedFuture(Optional.empty());

        Retry(List<Definition.View> views, Keys keys, Ids ids, PartFilter parts) {
            this.views = new CopyOnWriteArrayList<>(views);
            this.keys = keys;
            this.keySet = keys.toSet();
            this.ids = ids;
            this.parts = parts;
        }
    }

    ViewRetries(DedupState state) {
        this.state = state;
        this.context = state.context;
    }

    int size() {
        return retries.size();
    }

    /** Takes over the pending ids of one request's rows. Returns the error for its sender, unless the fill succeeds. */
    Optional<GuardException> fill(List<TableName> views, Keys keys, Ids ids, PartFilter parts) throws GuardException {
        var retry = new Retry(
                state.sync.status().definition().views().stream()
                        .filter(view -> views.contains(view.name()))
                        .toList(),
                keys,
                ids,
                parts);
        retries.add(retry);
        Optional<GuardException> failure = attempt(retry, retries.size() > MAX_RETRIES);
        if (retries.contains(retry)) {
            var unused = GuardFutures.spawn(context.scheduler, () -> keepTrying(retry))
                    .whenComplete((done, broken) -> {
                        if (broken != null) {
                            state.keys.giveUp(broken);
                        }
                    });
        }
        return failure;
    }

    private boolean keepTrying(Retry retry) throws GuardException {
        long began = context.scheduler.nanos();
        var backoff = new Backoff(Duration.ofSeconds(1), Duration.ofSeconds(30));
        while (retries.contains(retry)) {
            context.scheduler.await(state.closed, backoff.next());
            state.requireOpen();
            attempt(retry, context.scheduler.hasPassed(RETRY_TIME, began));
        }
        return true;
    }

    /** Tries the fills that wait with any of the rows' keys, and fails if one still does. */
    void completeFor(Keys keys, BitSet rows) throws GuardException {
        for (Retry retry : retries) {
            if (!keys.rowsIn(retry.keySet, rows).isEmpty()
                    && attempt(retry, false).isPresent()
                    && retries.contains(retry)) {
                // ClickHouse's message may quote the row of another sender.
                throw RefusedException.of(ErrorCode.UNFINISHED.because(
                        "the table holds an earlier row with one of these keys, on which the view %s keeps failing"
                                .formatted(retry.views.stream()
                                        .map(view -> view.name().toString())
                                        .collect(joining(", ")))));
            }
        }
    }

    /** Shares the try that is under way, if there is one. */
    private Optional<GuardException> attempt(Retry retry, boolean last) throws GuardException {
        var own = new CompletableFuture<Optional<GuardException>>();
        CompletableFuture<Optional<GuardException>> attempt;
        boolean leading;
        synchronized (retry) {
            leading = retry.attempt.isDone();
            retry.attempt = leading ? own : retry.attempt;
            attempt = retry.attempt;
        }
        if (leading) {
            try {
                own.complete(fillAll(retry, last));
            } catch (GuardException | RuntimeException | OutOfMemoryError failure) {
                own.completeExceptionally(context.explain(failure));
            }
        }
        return GuardFutures.get(context.scheduler, attempt);
    }

    private Optional<GuardException> fillAll(Retry retry, boolean last) throws GuardException {
        Optional<GuardException> failure = Optional.empty();
        // A view that was dropped needs no rows, and one that took its name must not get them.
        retry.views.retainAll(state.sync.status().definition().views());
        for (Definition.View owed : List.copyOf(retry.views)) {
            TableName view = owed.name();
            Fill fill = fill(view, retry);
            if (fill instanceof Fill.Failed failed && !last) {
                String note =
                        "The table took %d rows that the view %s lacks, and the gateway is still trying to fill them in";
                failure = Optional.of(withNote(failed.error(), note.formatted(retry.keys.count(), view)));
                continue;
            }
            if (fill instanceof Fill.Failed failed) {
                failure = Optional.of(
                        doubt(view, retry, Doubt.Kind.LACKS_ROWS, "The view kept failing on them", failed.error()));
            } else if (fill instanceof Fill.Unknown unknown) {
                failure = Optional.of(
                        doubt(view, retry, Doubt.Kind.MAY_LACK_ROWS, "Filling them in was cut short", unknown.error()));
            }
            retry.views.remove(owed);
        }
        if (retry.views.isEmpty() && retries.remove(retry)) {
            state.keys.releaseClaims(retry.ids);
            state.keys.changed();
        }
        return failure;
    }

    private Fill fill(TableName view, Retry retry) throws GuardException {
        try {
            CommitQueue commits = state.servingAfter(0).commits();
            return commits.inSession(session -> {
                Fill fill = context.store.views().fill(session, view, retry.keys, retry.parts);
                if (fill instanceof Fill.Unknown unknown && unknown.running()) {
                    // It stays unanswered until the fence.
                    context.writes.begin(session);
                    commits.abort(true);
                }
                return fill;
            });
        } catch (GuardException unsent) {
            state.requireOpen();
            return new Fill.Failed(unsent);
        }
    }

    /** The views below it get their rows through it, and so share its doubt. */
    private GuardException doubt(TableName view, Retry retry, Doubt.Kind kind, String reason, GuardException cause)
            throws GuardException {
        List<TableName> below = state.sync.status().definition().views().stream()
                .filter(other -> other.isBelow(view))
                .map(Definition.View::name)
                .toList();
        List<Doubt> doubts = state.doubt(List.of(view), kind, retry.keys, reason);
        if (kind != Doubt.Kind.LACKS_ROWS) {
            state.doubt(below, kind, retry.keys, reason);
        }
        return withNote(cause, doubts.get(0).describe());
    }

    /** Never a 4xx, since some senders would discard the batch, of which the table may have only a part. */
    static GuardException withNote(GuardException error, String note) {
        String message = error.getMessage() + "\nHapax: " + note + ".";
        return error instanceof RefusedException refusal
                ? new RefusedException(refusal.code(), Math.max(500, refusal.status()), message)
                : new UnavailableException(message);
    }
}
