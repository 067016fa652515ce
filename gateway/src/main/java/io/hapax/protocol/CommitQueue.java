package io.hapax.protocol;

import io.hapax.api.GuardException;
import io.hapax.api.GuardFutures;
import io.hapax.api.RefusedException;
import io.hapax.api.UnavailableException;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Group commit over one epoch's sessions. A lone entry is written at once. Small ones gather behind the commit in flight
 * and linger briefly for its senders, and a large backlog takes another session. The thread of a group's first entry
 * writes the whole group while the others wait. Once closed, it never opens again. Thread-safe.
 */
public final class CommitQueue {
    /** ClickHouse holds a commit in memory as one block. */
    private static final long MAX_COMMIT_BYTES = 32 << 20;

    /** A backlog of this size gets its own session. A smaller one waits, since fewer parts cost ClickHouse fewer merges. */
    private static final long PARALLEL_BYTES = 8 << 20;

    /** A commit lingers for at most as long as the one before it took, and never longer than this. */
    private static final Duration MAX_LINGER = Duration.ofMillis(50);

    private final TableContext context;
    private final WriterEpoch epoch;
    private final int sessions;
    private final Deque<Integer> freeSessions = new ArrayDeque<>();
    private final Deque<Entry<?>> waiting = new ArrayDeque<>();
    private final List<Object> groupsInFlight = new ArrayList<>();
    private CompletableFuture<Void> drained = CompletableFuture.completedFuture(null);
    private @Nullable Linger linger;
    private int busyLanes;
    private boolean held;
    private boolean exclusive;
    private volatile boolean closed;
    private volatile boolean needsFence;
    private volatile long lastWriteNanos;

    /** Writes a group, and leaves each member's result in it. It must not throw. */
    public interface Writer<T> {
        void write(List<T> group, Session session);
    }

    public interface Task<T> {
        T run(Session session) throws IOException;
    }

    /** Holds a group's next commit back until it has that many entries. */
    private static final class Linger {
        final Object group;
        final long entries;

        Linger(Object group, long entries) {
            this.group = group;
            this.entries = entries;
        }
    }

    private static final class Entry<T> {
        final T item;
        final Object group;
        final int lanes;
        final long bytes;
        final boolean exclusive;

        /** Completes when this entry's thread is to write its group, another thread has written it, or the queue closes. */
        final CompletableFuture<Void> turn = new CompletableFuture<>();

        final List<Entry<?>> members = new ArrayList<>();
        int session;
        boolean written;

        Entry(T item, Object group, int lanes, long bytes, boolean exclusive) {
            this.lanes = lanes;
            this.item = item;
            this.group = group;
            this.bytes = bytes;
            this.exclusive = exclusive;
        }
    }

    CommitQueue(TableContext context, WriterEpoch epoch, int sessions) {
        this.context = context;
        this.epoch = epoch;
        this.sessions = sessions;
        IntStream.range(0, sessions).forEach(freeSessions::add);
    }

    /**
     * Blocks until the item has been written, perhaps together with others of an equal group, by one of their threads.
     *
     * @return false if the queue was closed first, so that the item must be decided again
     */
    public <T> boolean write(T item, Object group, long bytes, Writer<T> writer) throws UnavailableException {
        return write(item, group, 0, bytes, writer);
    }

    /** The same, for commits of which those that share a bit of their lanes must not overlap. A group's lanes are all equal. */
    public <T> boolean write(T item, Object group, int lanes, long bytes, Writer<T> writer)
            throws UnavailableException {
        return submit(new Entry<>(item, group, lanes, bytes, false), writer);
    }

    /** Runs a write other than a commit in one of the sessions. Any failure but a refusal leads to a fence. */
    public <T> T inSession(Task<T> task) throws GuardException {
        return run(task, false);
    }

    /** The same, with no commit in flight meanwhile. */
    public <T> T exclusively(Task<T> task) throws GuardException {
        return run(task, true);
    }

    private <T> T run(Task<T> task, boolean alone) throws GuardException {
        var result = new CompletableFuture<T>();
        Writer<Task<T>> runner = (group, session) -> {
            try {
                result.complete(context.writes.run(session, () -> task.run(session)));
            } catch (IOException | RuntimeException | OutOfMemoryError failure) {
                if (!(failure instanceof RefusedException)) {
                    abort(true);
                }
                result.completeExceptionally(context.explain(failure));
            }
        };
        if (!submit(new Entry<>(task, new Object(), 0, 0, alone), runner)) {
            throw new UnavailableException("The gateway is recovering " + context.table + "; try again");
        }
        return GuardFutures.get(context.scheduler, result);
    }

    @SuppressWarnings("unchecked") // Entries of one group have items of one type.
    private <T> boolean submit(Entry<T> entry, Writer<T> writer) throws UnavailableException {
        update(() -> waiting.add(entry));
        awaitTurn(entry);
        if (entry.members.isEmpty()) {
            return entry.written;
        }
        long began = context.scheduler.nanos();
        try {
            writer.write(
                    entry.members.stream().map(member -> (T) member.item).toList(), new Session(epoch, entry.session));
            entry.members.forEach(member -> member.written = true);
        } finally {
            if (!entry.written) {
                abort(true);
            }
            lastWriteNanos = context.scheduler.nanos() - began;
            lingerAfter(entry);
            update(() -> {
                freeSessions.add(entry.session);
                groupsInFlight.remove(entry.group);
                busyLanes &= ~entry.lanes;
                exclusive = false;
            });
            entry.members.forEach(member -> member.turn.complete(null));
        }
        return true;
    }

    /**
     * Senders that are answered mostly come back at once. Were the next commit to leave without them, they would take
     * turns with the others for good, and ClickHouse would get twice the parts to write and merge.
     */
    private void lingerAfter(Entry<?> ended) {
        Linger started;
        synchronized (this) {
            long senders = ended.members.size()
                    + waiting.stream()
                            .filter(entry -> entry.group.equals(ended.group))
                            .count();
            if (senders == 1 || ended.bytes >= PARALLEL_BYTES) {
                return;
            }
            linger = started = new Linger(ended.group, senders);
        }
        var limit = Duration.ofNanos(Math.min(lastWriteNanos, MAX_LINGER.toNanos()));
        Runnable end = () -> update(() -> linger = started.equals(linger) ? null : linger);
        try {
            context.scheduler.spawn(() -> {
                context.scheduler.sleep(limit);
                end.run();
            });
        } catch (RuntimeException | OutOfMemoryError noThread) {
            end.run();
        }
    }

    /** Commits end within their timeout, so only an exclusive task can keep an entry waiting without bound. */
    private void awaitTurn(Entry<?> entry) throws UnavailableException {
        while (!entry.turn.isDone()) {
            context.scheduler.await(entry.turn, TableContext.TIMEOUT);
            synchronized (this) {
                if (exclusive && waiting.remove(entry)) {
                    throw new UnavailableException("A repair of " + context.table + " is still running");
                }
            }
        }
    }

    /**
     * Starts no more commits until {@link #release}, and waits at most that long for those in flight. If the last commit
     * took longer than that, it returns at once, since waiting would only delay the new ones.
     *
     * @return whether none is in flight
     */
    public boolean hold(Duration limit) {
        CompletableFuture<Void> idle;
        synchronized (this) {
            idle = drained;
            held = groupsInFlight.isEmpty() || lastWriteNanos < limit.toNanos();
            if (!held) {
                return false;
            }
        }
        context.scheduler.await(idle, limit);
        if (!idle.isDone()) {
            release();
        }
        return idle.isDone();
    }

    public void release() {
        update(() -> held = false);
    }

    /**
     * Closes the queue, and has the table recovered.
     *
     * @param fence whether a write may still land, or a session is lost
     */
    public void abort(boolean fence) {
        if (fence) {
            needsFence = true;
        }
        if (!closed) {
            context.barrier.invalidate();
        }
        update(() -> closed = true);
        context.coordinator.signal();
    }

    /** Closes the queue, and returns once no write is in flight. */
    void drain() {
        abort(false);
        CompletableFuture<Void> idle;
        synchronized (this) {
            idle = drained;
        }
        context.scheduler.await(idle);
    }

    public boolean isClosed() {
        return closed;
    }

    boolean needsFence() {
        return needsFence;
    }

    /** Makes a change under the lock, and then wakes the entries that may go on. */
    private void update(Runnable change) {
        var woken = new ArrayList<CompletableFuture<Void>>();
        synchronized (this) {
            change.run();
            while (closed && !waiting.isEmpty()) {
                woken.add(waiting.remove().turn);
            }
            for (var next = nextLeader(); next.isPresent(); next = nextLeader()) {
                woken.add(start(next.get()).turn);
            }
            if (groupsInFlight.isEmpty()) {
                woken.add(drained);
                drained = CompletableFuture.completedFuture(null);
            } else if (drained.isDone()) {
                drained = new CompletableFuture<>();
            }
        }
        woken.forEach(turn -> turn.complete(null));
    }

    private Optional<Entry<?>> nextLeader() {
        if (held || exclusive || freeSessions.isEmpty()) {
            return Optional.empty();
        }
        var leaders = new HashMap<Object, Entry<?>>();
        var backlogs = new HashMap<Object, Long>();
        int gathered = 0;
        int blockedLanes = busyLanes;
        for (Entry<?> entry : waiting) {
            if (entry.exclusive) {
                return freeSessions.size() == sessions ? Optional.of(entry) : Optional.empty();
            }
            if ((entry.lanes & blockedLanes) != 0) {
                // Later entries must not take its other lanes, or it might never get them all.
                blockedLanes |= entry.lanes;
                continue;
            }
            Entry<?> leader = leaders.computeIfAbsent(entry.group, group -> entry);
            boolean lingers = linger != null && linger.group.equals(entry.group) && ++gathered < linger.entries;
            if ((!lingers && !groupsInFlight.contains(entry.group))
                    || backlogs.merge(entry.group, entry.bytes, Long::sum) >= PARALLEL_BYTES) {
                return Optional.of(leader);
            }
        }
        return Optional.empty();
    }

    private Entry<?> start(Entry<?> leader) {
        long bytes = 0;
        for (var entries = waiting.iterator(); entries.hasNext(); ) {
            Entry<?> entry = entries.next();
            if (entry.group.equals(leader.group)) {
                bytes += entry.bytes;
                if (!leader.members.isEmpty() && bytes > MAX_COMMIT_BYTES) {
                    break;
                }
                leader.members.add(entry);
                entries.remove();
            }
        }
        linger = linger != null && linger.group.equals(leader.group) ? null : linger;
        leader.session = freeSessions.remove();
        groupsInFlight.add(leader.group);
        busyLanes |= leader.lanes;
        exclusive = leader.exclusive;
        return leader;
    }
}
