package io.hapax.simulation;

import io.hapax.api.DedupTable;
import io.hapax.api.GuardFutures;
import io.hapax.api.InsertResult;
import io.hapax.types.TableSchema;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;

/** Makes up rows and sends them: new keys, recent ones, old ones, and what failed before in another order. */
final class Clients {
    static final int MAX_KEYS = 256;
    private static final int COMMON_KEYS = MAX_KEYS - 16;

    private final World world;
    private final Dice dice;
    private final Site site;
    private final Promises promises;
    private final List<Request> unanswered = new ArrayList<>();
    private final List<Integer> toSendAgain = new ArrayList<>();
    private TableSchema schema;
    private int keysUsed;
    private int spareKeysUsed;
    private int rowsMade;

    Clients(World world, Site site, Promises promises) {
        this.world = world;
        this.dice = world.dice;
        this.site = site;
        this.promises = promises;
        this.schema = site.table().definition().schema();
    }

    TableSchema schema() {
        if (site.table() != null) {
            schema = site.table().definition().schema();
        }
        return schema;
    }

    /** One that nobody has used, for the checks at the end. */
    int unusedKey() {
        return COMMON_KEYS + spareKeysUsed++;
    }

    int newKey() {
        return keysUsed < COMMON_KEYS ? keysUsed++ : dice.below(keysUsed);
    }

    /** A key that has been sent, or is about to be. */
    int nearbyKey() {
        int key = dice.chance(0.6) ? keysUsed + dice.between(-5, 1) : dice.below(keysUsed + 1);
        return Math.max(0, Math.min(key, COMMON_KEYS - 1));
    }

    List<Integer> allKeys() {
        return IntStream.range(0, Math.min(keysUsed + 2, COMMON_KEYS)).boxed().toList();
    }

    Row row(int key, Row.Flaw flaw) {
        long expiry = 0;
        // Rows from before the guard and from after the faults stay.
        if (world.scenario.ttl()) {
            expiry = world.seconds()
                    + (world.healed || world.timeline.nanos() == 0
                            ? 100_000
                            : dice.oneOf(-5, 1, 3, 10, 100_000, 100_000));
        }
        return new Row(rowsMade++, key, dice.below(3), expiry, flaw);
    }

    void sendSomething(Gateway gateway) {
        var keys = new ArrayList<Integer>();
        double novelty = dice.oneOf(1.0, 1.0, 0.5, 0.0);
        for (int left = dice.between(1, 4); left > 0; left--) {
            if (!toSendAgain.isEmpty() && novelty < 1) {
                keys.add(toSendAgain.remove(dice.below(toSendAgain.size())));
            } else {
                keys.add(dice.chance(novelty) ? newKey() : nearbyKey());
            }
        }
        var unused = send(gateway, keys);
    }

    CompletableFuture<InsertResult> send(Gateway gateway, List<Integer> keys) {
        var request = new Request(
                world, gateway, keys.stream().map(key -> row(key, flaw())).toList(), schema());
        world.timeline.note("%s gets %s", gateway.name, request);
        promises.arrived(request);
        unanswered.add(request);
        long arrival = gateway.guard().arrive();
        DedupTable guard = gateway.guard();
        return GuardFutures.spawn(gateway.process, () -> guard.submit(request, request.schema, arrival))
                .whenComplete((receipt, failure) -> {
                    if (gateway.process.isAlive()) {
                        answered(request, receipt, failure);
                    }
                });
    }

    private Row.Flaw flaw() {
        if (world.strikes(Fault.BAD_ROW, 0.04)) {
            return Row.Flaw.UNPARSABLE;
        }
        return world.strikes(Fault.POISON_ROW, 0.015) ? Row.Flaw.POISONS_VIEW : Row.Flaw.NONE;
    }

    private void answered(Request request, InsertResult receipt, Throwable failure) {
        world.timeline.note("%s is answered: %s", request, failure == null ? receipt : failure.getMessage());
        request.answered = true;
        unanswered.remove(request);
        if (failure == null) {
            promises.acknowledged(request, receipt);
        } else {
            promises.refused(request, failure);
            request.rows.forEach(row -> toSendAgain.add(row.key()));
        }
    }

    List<Request> waitingFor(Gateway gateway) {
        return unanswered.stream().filter(request -> request.gateway == gateway).toList();
    }
}
