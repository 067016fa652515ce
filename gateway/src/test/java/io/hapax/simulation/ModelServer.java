package io.hapax.simulation;

import io.hapax.parts.ServerClock;
import io.hapax.protocol.Checkpoint;
import io.hapax.protocol.Session;
import io.hapax.protocol.SessionBackend.Registration;
import io.hapax.simulation.ReplicationLog.Topic;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;

/** One ClickHouse server: the guarded table, the {@code hapax} tables, and what it keeps only in memory. */
final class ModelServer {
    /** A guard tells one start from another by their times, which are good to about two seconds. */
    private static final long LEAST_UPTIME_SECONDS = 3;

    static final Duration KEEPER_SESSION_TIMEOUT = Duration.ofSeconds(8);

    /** How long a gateway takes to notice that a replica is silent. */
    static final Duration DETECTION = Duration.ofSeconds(4);

    record DictionaryRow(int segment, long writer, int shard, int ordinal, String key) {}

    final String name;

    /** Null unless it is a replica. */
    ModelKeeper keeper;

    // The hapax tables, each in the order of its inserts.
    final List<Registration> owners = new ArrayList<>();
    final List<DictionaryRow> dictionary = new ArrayList<>();
    final List<Checkpoint> checkpoints = new ArrayList<>();

    final Map<String, Set<Integer>> doubts = new HashMap<>();

    final List<Session> sessions = new ArrayList<>();
    final Set<Session> locked = new HashSet<>();

    /** Null while it is dropped. */
    ModelTable table;

    /** The last second at which an insert failed in a way that can leave a view behind. */
    long lastInsertFailure;

    long readOnlyUntil;
    long unreachableUntil;
    int restarts;

    /** How many of its sessions with Keeper have expired while it was stopped. */
    int expiredSessions;

    private long stoppedNanos;
    private long wakeNanos;

    private final World world;
    private final ShownParts replicaParts;
    private long startedNanos = -Duration.ofHours(1).toNanos();

    ModelServer(World world, String name, ModelTable table) {
        this.world = world;
        this.name = name;
        this.replicaParts = new ShownParts(world, true);
        this.table = table;
    }

    /** The parts that its queries see. The table must exist. */
    ShownParts shown() {
        return keeper == null ? table : replicaParts;
    }

    boolean isUp() {
        return world.timeline.nanos() >= startedNanos && !isStopped();
    }

    boolean isStopped() {
        return world.timeline.nanos() < wakeNanos;
    }

    boolean isStoppedFor(Duration time) {
        return isStopped() && world.timeline.nanos() - stoppedNanos >= time.toNanos();
    }

    /** Whether Keeper has ended its session. */
    boolean isInactive() {
        return isStoppedFor(KEEPER_SESSION_TIMEOUT);
    }

    void stop(Duration time) {
        if (isUp()) {
            stoppedNanos = world.timeline.nanos();
            wakeNanos = stoppedNanos + time.toNanos();
            world.timeline.after(KEEPER_SESSION_TIMEOUT, () -> {
                if (isInactive()) {
                    expiredSessions++;
                    keeper.expire(this);
                }
            });
        }
    }

    /** Runs the step now, or when the server wakes. */
    void whenAwake(Runnable step) {
        if (isStopped()) {
            world.timeline.after(Duration.ofNanos(wakeNanos - world.timeline.nanos()), () -> whenAwake(step));
        } else {
            step.run();
        }
    }

    boolean isReadOnly() {
        return world.seconds() < readOnlyUntil;
    }

    /** A replica is read-only when it has no session with Keeper. */
    ModelKeeper requireKeeper() throws IOException {
        if (isReadOnly()) {
            throw new IOException("The replica is read-only");
        }
        return keeper;
    }

    /** Changes a {@code hapax} table here, and later on each other replica. */
    void write(Topic topic, Consumer<ModelServer> change) throws IOException {
        if (keeper != null) {
            requireKeeper().log.written(this, topic, change);
        }
        change.accept(this);
    }

    /** @param fault one of {@link Fault#OF_SERVER} */
    void suffer(Fault fault, InsertListener listener) {
        Dice dice = world.dice;
        switch (fault) {
            case RESTARTED_SERVER -> restart(listener);
            case EXPIRED_SESSION -> sessions.removeIf(session -> admits(session) && dice.chance(0.4));
            case OUTAGE -> unreachableUntil = world.seconds() + dice.between(1, 8);
            case STOPPED_REPLICA -> stop(dice.upToMillis(dice.oneOf(3_000, 15_000, 40_000)));
            case READ_ONLY -> readOnlyUntil = world.seconds() + dice.between(1, 8);
            default -> throw new IllegalArgumentException(fault + " is no fault of a server");
        }
    }

    void stopForGood() {
        restarts++;
        startedNanos = Long.MAX_VALUE / 2;
    }

    @Override
    public String toString() {
        return name;
    }

    boolean isReachable() {
        return isUp() && world.seconds() >= unreachableUntil;
    }

    ServerClock clock() {
        return new ServerClock(
                world.seconds(),
                Duration.ofNanos(world.timeline.nanos() - startedNanos).toSeconds(),
                keeper == null ? "" : name);
    }

    boolean admits(Session session) {
        return sessions.contains(session) && !locked.contains(session);
    }

    void enter(Session session) throws IOException {
        if (!admits(session)) {
            throw new IOException("The session is locked or gone");
        }
    }

    ModelTable existingTable() throws IOException {
        if (table == null) {
            throw new IOException("There is no such table");
        }
        return table;
    }

    /** Running statements stop where they are. What had not reached the disk may be gone. */
    private void restart(InsertListener listener) {
        if (clock().uptime() < LEAST_UPTIME_SECONDS || isStopped()) {
            return;
        }
        restarts++;
        startedNanos = world.timeline.nanos()
                + world.dice.upToMillis(keeper == null ? 3_000 : 9_000).toNanos()
                + 1;
        sessions.clear();
        locked.clear();
        lastInsertFailure = 0;
        if (keeper != null) {
            keeper.restarted(this);
        } else if (table != null) {
            restartTable(listener);
        }
        if (world.strikes(Fault.LOST_OWNERS, 0.5)) {
            world.dice.cutTail(owners, 4);
        }
        boolean lostKeys = world.strikes(Fault.LOST_DICTIONARY_ROWS, 0.5) && world.dice.cutTail(dictionary, 30);
        boolean lostCheckpoints = world.strikes(Fault.LOST_CHECKPOINTS, 0.5) && world.dice.cutTail(checkpoints, 3);
        if (lostKeys || lostCheckpoints) {
            listener.archiveDamaged(checkpoints.isEmpty());
        }
    }

    private void restartTable(InsertListener listener) {
        long safeBlock = table.lastBlock() - (world.strikes(Fault.LOST_PARTS, 0.5) ? world.dice.between(1, 4) : 0);
        List<ModelPart> lost = table.parts.stream()
                .filter(part -> part.listed().maxBlock() > safeBlock)
                .toList();
        table.restart(lost);
        lost.forEach(part -> listener.lostByServer(part.rows()));
        if (world.strikes(Fault.LOST_TOKENS, 0.5)) {
            table.tokens.clear();
            table.views.forEach(view -> view.tokens.clear());
        }
    }
}
