package io.hapax.load.soak;

import static io.hapax.load.soak.SoakFault.any;

import io.hapax.testing.Fault;
import io.hapax.testing.FaultyLink;
import io.hapax.testing.FaultyLink.Trap;
import io.hapax.testing.Signal;
import io.hapax.testing.TestEngine;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;

/** The faults of a cluster. While only one gateway is at fault, the others must go on serving every table. */
enum ClusterFault implements SoakFault<Cluster> {
    OWNER_KILLED,
    STANDBY_KILLED,
    OWNER_FROZEN,
    OWNER_CUT_FROM_CLICKHOUSE,
    OWNER_CUT_FROM_GATEWAYS,
    ALL_GATEWAYS_CUT_APART,
    ROLLING_RESTART,
    SHARD_KILLED,
    SHARD_ADDED;

    /** Long enough for gateways that cannot reach each other to take a table back and forth a few times. */
    private static final Duration APART = Duration.ofSeconds(15);

    private static final Duration COMMIT_PATIENCE = Duration.ofSeconds(5);

    /** Each round has every fault once, in random order, since a run has time for few. Only the first round adds a shard. */
    static Supplier<SoakFault<Cluster>> rounds(Random order) {
        var round = new ArrayList<>(List.of(values()));
        return () -> {
            if (round.isEmpty()) {
                round.addAll(EnumSet.complementOf(EnumSet.of(SHARD_ADDED)));
            }
            return round.remove(order.nextInt(round.size()));
        };
    }

    @Override
    public boolean mayHideOutcome() {
        return this == OWNER_KILLED || this == SHARD_KILLED;
    }

    @Override
    public void inject(Cluster cluster, Clients clients) throws IOException {
        switch (this) {
            case STANDBY_KILLED -> kill(cluster.anyAssignment().standby(), clients);
            case ALL_GATEWAYS_CUT_APART -> cutApart(cluster);
            case ROLLING_RESTART -> restartAll(cluster, clients);
            case SHARD_KILLED -> killShard(cluster, clients);
            case SHARD_ADDED -> cluster.addShard();
            default -> failOwner(cluster, clients);
        }
        cluster.awaitAgreement();
    }

    /**
     * If the owner writes through its faulty link, one of its commits or the reply is first held back, until another gateway
     * has taken over. Commits to a shard bypass that link, so the fault hits them at a random point.
     */
    private void failOwner(Cluster cluster, Clients clients) throws IOException {
        ClusterGateway owner = cluster.anyAssignment().owner();
        Fault halt = any(List.of(Fault.hold(), Fault.forward().then(Fault.hold())), cluster.random);
        boolean silently = cluster.random.nextBoolean();
        var caught = new CompletableFuture<Boolean>();
        Trap commit = owner.toClickHouse.once(
                request -> request.line().contains("INSERT INTO `")
                        && request.line().contains("session_check"),
                Fault.beforeForwarding(() -> caught.complete(true)).then(halt));
        boolean halted = caught.completeOnTimeout(false, COMMIT_PATIENCE.toMillis(), TimeUnit.MILLISECONDS)
                .join();
        owner.toClickHouse.heal();
        if (halted) {
            commit.awaitSprung();
        }
        switch (this) {
            case OWNER_KILLED -> kill(owner, clients);
            case OWNER_FROZEN -> freeze(owner, clients);
            case OWNER_CUT_FROM_CLICKHOUSE -> cut(owner.toClickHouse, silently, clients);
            default -> cut(owner.fromPeers, silently, clients);
        }
        if (commit.isSprung()) {
            System.out.println(
                    "        its held commit got: " + commit.release().line());
        }
    }

    private static void kill(ClusterGateway node, Clients clients) {
        node.kill();
        clients.awaitProgress();
        node.start();
    }

    /** When it resumes, it processes old requests that the clients have already retried elsewhere. */
    private static void freeze(ClusterGateway owner, Clients clients) throws IOException {
        owner.signal(Signal.STOP);
        try {
            clients.awaitProgress();
        } finally {
            owner.signal(Signal.CONT);
        }
    }

    /** A silent link keeps the requests, and delivers them all when it recovers. */
    private static void cut(FaultyLink link, boolean silently, Clients clients) {
        System.out.println("        the link " + (silently ? "is silent" : "refuses connections"));
        Optional<Trap> held = silently ? Optional.of(link.always(request -> true, Fault.hold())) : Optional.empty();
        held.ifPresentOrElse(Trap::awaitSprung, link::refuseConnections);
        try {
            clients.awaitProgress();
        } finally {
            link.heal();
            held.ifPresent(Trap::release);
        }
    }

    private static void cutApart(Cluster cluster) {
        cluster.nodes.forEach(node -> node.fromPeers.refuseConnections());
        LockSupport.parkNanos(APART.toNanos());
        cluster.nodes.forEach(node -> node.fromPeers.heal());
    }

    private static void restartAll(Cluster cluster, Clients clients) throws IOException {
        for (ClusterGateway node : cluster.nodes) {
            node.stop();
            clients.awaitProgress();
            node.start();
        }
    }

    /** The first shard also holds the list of gateways. */
    private static void killShard(Cluster cluster, Clients clients) {
        boolean first = cluster.random.nextBoolean();
        System.out.println("        the " + (first ? "first" : "second"));
        TestEngine shard = first ? cluster.shards.first() : cluster.shards.second();
        shard.kill();
        try {
            clients.awaitFailure();
        } finally {
            cluster.shards.restart(shard);
        }
    }
}
