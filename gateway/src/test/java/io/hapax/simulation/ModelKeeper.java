package io.hapax.simulation;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/**
 * Makes servers replicas of each other. An insert draws a block number, and is part of the table once Keeper has taken it.
 * The rules come from ClickHouse's documentation and source; no test holds a real cluster to them.
 */
final class ModelKeeper {
    /** Those that have not been dropped. */
    final List<ModelServer> replicas;

    final ReplicationLog log;
    private final World world;
    private final ModelTable table;
    private final List<Unagreed> unagreed = new ArrayList<>();
    private final List<Unagreed> awaitingQuorum = new ArrayList<>();

    /** The replica whose session with Keeper holds each block number. */
    private final Map<ModelPart, ModelServer> holders = new HashMap<>();

    private boolean droppedOne;

    /** A part that a replica shows without knowing whether Keeper took it, and that Keeper has not. */
    private record Unagreed(ModelServer replica, ModelPart part) {
        boolean isShown() {
            return replica.shown().parts.contains(part);
        }
    }

    ModelKeeper(World world, ModelTable table, List<ModelServer> servers) {
        this.world = world;
        this.table = table;
        this.replicas = new ArrayList<>(servers);
        this.log = new ReplicationLog(world, replicas);
        table.observer = log;
        servers.forEach(server -> server.keeper = this);
    }

    /** Completes with whether the replica heard that the table has the rows. */
    CompletableFuture<Boolean> insert(
            ModelServer replica, SentCommit commit, String partition, List<Row> rows, InsertListener listener) {
        if (table.tokens.has(commit.token(), partition)) {
            return CompletableFuture.completedFuture(true);
        }
        ModelPart part = table.draft(partition, rows, true);
        var doubtful = new Unagreed(replica, part);
        Runnable agree = () -> {
            unagreed.remove(doubtful);
            replica.shown().parts.remove(part);
            replica.shown().activate(part);
            table.commit(commit.token(), part);
            listener.landed(table, commit, rows);
            if (world.scenario.quorum()) {
                awaitingQuorum.add(doubtful);
                pursueQuorum(doubtful, commit, listener);
            }
        };
        int restarts = replica.restarts;
        var heard = new CompletableFuture<Boolean>();
        int session = replica.expiredSessions;
        holders.put(part, replica);
        world.soon(() -> replica.whenAwake(() -> {
            if (replica.expiredSessions != session && !world.scenario.quorum() && replica.restarts == restarts) {
                // The insert starts again in a new session.
                table.drafts.remove(part);
                var unused = insert(replica, commit, partition, rows, listener).thenAccept(heard::complete);
                return;
            }
            boolean running = replica.restarts == restarts && mayCommit(replica, part);
            if (running && !world.strikes(Fault.LOST_KEEPER_ANSWER, 0.12)) {
                agree.run();
                awaitQuorum(doubtful, heard);
                return;
            }
            if (running) {
                unagreed.add(doubtful);
                replica.shown().activate(part);
                listener.shown(table, commit, rows);
                if (world.strikes(Fault.RESTARTED_SERVER, 0.4)) {
                    replica.suffer(Fault.RESTARTED_SERVER, listener);
                }
            }
            // The session of a replica that has restarted lasts until it times out.
            long latest = replica.restarts == restarts ? world.dice.oneOf(1, 200, 8_000) : 20_000;
            world.timeline.after(world.dice.upToMillis(latest), () -> settle(doubtful, agree));
            heard.complete(false);
        }));
        return heard;
    }

    /** A quorum fails, and the part and its token go, if only a replica without a session has the part. */
    private void pursueQuorum(Unagreed pending, SentCommit commit, InsertListener listener) {
        log.fetch(pending.part, world.dice.pick(replicas));
        if (!log.isQueued(pending.part) || log.holdersOf(pending.part).count() > 1 || replicas.size() == 1) {
            awaitingQuorum.remove(pending);
        } else if (pending.replica.isInactive()) {
            world.timeline.note("the quorum of %s fails", pending.part);
            awaitingQuorum.remove(pending);
            table.tokens.forget(commit.token(), pending.part.partition());
            log.lose(pending.part, table, listener);
        } else {
            world.timeline.after(world.dice.upToMillis(200), () -> pursueQuorum(pending, commit, listener));
        }
    }

    private void awaitQuorum(Unagreed pending, CompletableFuture<Boolean> heard) {
        int session = pending.replica.expiredSessions;
        if (awaitingQuorum.contains(pending)) {
            world.timeline.after(Duration.ofMillis(50), () -> {
                if (pending.replica.expiredSessions == session && !pending.replica.isInactive()) {
                    awaitQuorum(pending, heard);
                } else {
                    heard.complete(false);
                }
            });
        } else {
            heard.complete(true);
        }
    }

    /** A session that expires takes its block numbers with it, so its inserts can no longer commit. */
    void expire(ModelServer replica) {
        table.drafts.removeIf(part -> holders.get(part) == replica);
    }

    private boolean mayCommit(ModelServer replica, ModelPart part) {
        return replicas.contains(replica) && table.drafts.contains(part);
    }

    /** The request reaches Keeper after all, or the replica's session ends and it later finds the part unlisted. */
    private void settle(Unagreed doubtful, Runnable agree) {
        if (mayCommit(doubtful.replica, doubtful.part) && world.dice.chance(0.5)) {
            agree.run();
            return;
        }
        table.drafts.remove(doubtful.part);
        world.timeline.after(world.dice.upToMillis(world.dice.oneOf(500, 8_000)), () -> discard(doubtful));
    }

    private void discard(Unagreed doubtful) {
        world.timeline.note("%s discards %s", doubtful.replica.name, doubtful.part);
        doubtful.replica.shown().parts.remove(doubtful.part);
        unagreed.remove(doubtful);
    }

    boolean hasUnagreedPartOn(ModelServer replica) {
        return unagreed.stream().anyMatch(doubtful -> doubtful.replica == replica && doubtful.isShown())
                || awaitingQuorum.stream().anyMatch(pending -> pending.replica == replica);
    }

    Stream<StoredRow> unagreedRows() {
        return unagreed.stream().filter(Unagreed::isShown).flatMap(doubtful -> doubtful.part.visibleRows());
    }

    /** A replica that starts puts aside the parts that Keeper does not list. */
    void restarted(ModelServer replica) {
        unagreed.stream()
                .filter(doubtful -> doubtful.replica == replica)
                .toList()
                .forEach(this::discard);
        replica.shown().inactive.clear();
    }

    /** The machine is lost, and some seconds later someone runs {@code SYSTEM DROP REPLICA}. Once in a run. */
    void drop(ModelServer replica, InsertListener listener) {
        if (!droppedOne) {
            droppedOne = true;
            replica.stopForGood();
            restarted(replica);
            world.timeline.after(world.dice.upToMillis(8_000), () -> {
                world.timeline.note("%s is dropped", replica.name);
                replicas.remove(replica);
                log.writeOff(replica, table, listener);
            });
        }
    }
}
