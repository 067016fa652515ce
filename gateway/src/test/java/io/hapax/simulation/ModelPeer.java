package io.hapax.simulation;

import io.hapax.api.GuardException;
import io.hapax.api.GuardFutures;
import io.hapax.api.MovedException;
import io.hapax.cluster.GatewayState;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import java.util.concurrent.CompletableFuture;

/** One gateway's line to another, with the timing of {@code cluster.Peer}. */
final class ModelPeer {
    private static final Duration LAPSE = Duration.ofSeconds(5);
    private static final Duration STALE = Duration.ofSeconds(7);
    private static final Duration RETRANSMISSION = Duration.ofMillis(300);

    /** What the other gateway does for a call, on a thread of its own. */
    interface Errand<T> {
        T runIn(Gateway other) throws GuardException;
    }

    /** Null once its leases have run out. */
    GatewayState view;

    boolean accountedFor;

    /** The second from which packets get through again. */
    long cutUntil;

    private final World world;
    private final Gateway self;
    private final Gateway other;
    private final List<CompletableFuture<?>> calls = new ArrayList<>();
    private OptionalLong failingSince = OptionalLong.empty();
    private long heardNanos;

    ModelPeer(World world, Gateway self, Gateway other) {
        this.world = world;
        this.self = self;
        this.other = other;
    }

    boolean isCurrent() {
        return view == null || !self.process.hasPassed(STALE, heardNanos);
    }

    boolean isGone() {
        return !other.process.isAlive();
    }

    private boolean isSilent() {
        return other.process.isFrozen() || (world.seconds() < cutUntil && !world.healed);
    }

    void ask() {
        long asked = world.timeline.nanos();
        if (isGone()) {
            lapse();
        } else if (isSilent() || world.strikes(Fault.LOST_VIEW, 0.4)) {
            failingSince = OptionalLong.of(failingSince.orElse(asked));
            if (self.process.hasPassed(LAPSE, failingSince.getAsLong())) {
                lapse();
            }
        } else if (world.strikes(Fault.LATE_VIEW, 0.5)) {
            GatewayState sent = other.leases.state();
            world.timeline.after(world.dice.upToMillis(2_500), () -> {
                if (!self.process.isFrozen()) {
                    take(sent, asked);
                }
            });
        } else {
            take(other.leases.state(), asked);
        }
    }

    private void take(GatewayState next, long asked) {
        if (view == null || view.version() != next.version()) {
            self.leases.wakeUp();
        }
        if (view == null || view.serial() < next.serial()) {
            view = next;
            heardNanos = asked;
        }
        accountedFor = true;
        failingSince = OptionalLong.empty();
    }

    /** The calls in progress fail, and may still be carried out. */
    void lapse() {
        if (view != null) {
            world.timeline.note("%s gives up on %s", self.name, other.name);
        }
        view = null;
        accountedFor = true;
        List.copyOf(calls).forEach(ModelPeer::breakOff);
        self.leases.wakeUp();
    }

    private static void breakOff(CompletableFuture<?> call) {
        call.completeExceptionally(new MovedException("The owner does not answer"));
    }

    <T> T call(Errand<T> errand) throws GuardException {
        var reply = new CompletableFuture<T>();
        calls.removeIf(CompletableFuture::isDone);
        calls.add(reply);
        carry(reply, () -> {
            var done = GuardFutures.spawn(other.process, () -> errand.runIn(other));
            var unused = done.whenComplete((result, failure) -> carry(reply, () -> {
                if (failure == null) {
                    reply.complete(result);
                } else {
                    reply.completeExceptionally(failure);
                }
            }));
        });
        return GuardFutures.get(self.process, reply);
    }

    private void carry(CompletableFuture<?> reply, Runnable arrival) {
        world.soon(() -> {
            if (isGone() || world.strikes(Fault.LOST_REPLY, 0.03)) {
                breakOff(reply);
            } else if (isSilent()) {
                world.timeline.after(RETRANSMISSION, () -> carry(reply, arrival));
            } else {
                arrival.run();
            }
        });
    }
}
