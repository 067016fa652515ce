package io.hapax.simulation;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.SortedSet;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** What each replica has yet to do. It does so late and in any order, and can fetch only from a replica that is up. */
final class ReplicationLog implements ModelTable.Observer {
    private static final Duration SYNC_PATIENCE = Duration.ofSeconds(10);
    private static final Duration SYNC_INTERVAL = Duration.ofMillis(400);

    /** The replicated tables. */
    enum Topic {
        TABLE,
        OWNERS,
        DICTIONARY,
        CHECKPOINTS
    }

    /**
     * The end of a sync.
     *
     * @param tick when it began
     * @param unfetched the replicas that were not waited for, and whose parts are still missing
     */
    record Synced(long tick, SortedSet<String> unfetched) {}

    private abstract class Entry {
        final Topic topic;
        final List<ModelServer> lacking = new ArrayList<>(replicas);

        /** Whether {@code SYSTEM SYNC REPLICA ... LIGHTWEIGHT} waits for it. */
        final boolean awaited;

        /** The replica that took the insert; absent for entries that need no particular one. */
        Optional<ModelServer> source = Optional.empty();

        Entry(Topic topic, boolean awaited) {
            this.topic = topic;
            this.awaited = awaited;
        }

        /** Returns false if it cannot be done yet. */
        abstract boolean runOn(ModelServer replica);
    }

    private final class StateRows extends Entry {
        final Consumer<ModelServer> write;

        StateRows(Topic topic, Consumer<ModelServer> write) {
            super(topic, true);
            this.write = write;
        }

        @Override
        boolean runOn(ModelServer replica) {
            boolean offered = replicas.stream().anyMatch(other -> other.isUp() && !lacking.contains(other));
            if (offered) {
                write.accept(replica);
            }
            return offered;
        }
    }

    private final class NewPart extends Entry {
        ModelPart part;

        /** The parts from which a replica can make it by itself; absent for one that it must fetch. */
        Optional<List<ModelPart>> sources;

        NewPart(ModelPart part, Optional<List<ModelPart>> sources) {
            super(Topic.TABLE, sources.isEmpty());
            this.part = part;
            this.sources = sources;
        }

        @Override
        boolean runOn(ModelServer replica) {
            if (coverOn(replica, part).isPresent()) {
                return true;
            }
            Optional<ModelPart> obtained = sources.filter(all -> all.stream()
                            .allMatch(source -> coverOn(replica, source).isPresent()))
                    .map(all -> part)
                    .or(() -> replicas.stream()
                            .filter(ModelServer::isUp)
                            .flatMap(other -> coverOn(other, part).stream())
                            .findFirst());
            obtained.ifPresent(got -> {
                world.timeline.note("%s gets %s", replica.name, got);
                replica.shown().activate(got);
            });
            return obtained.isPresent();
        }
    }

    private final World world;
    private final List<ModelServer> replicas;
    private final List<Entry> entries = new ArrayList<>();

    /** @param replicas those that have not been dropped */
    ReplicationLog(World world, List<ModelServer> replicas) {
        this.world = world;
        this.replicas = replicas;
    }

    private static Optional<ModelPart> coverOn(ModelServer replica, ModelPart part) {
        return replica.shown().parts.stream().filter(own -> own.covers(part)).findAny();
    }

    Stream<ModelServer> holdersOf(ModelPart part) {
        return replicas.stream().filter(replica -> coverOn(replica, part).isPresent());
    }

    /** Whether the part is still to be fetched by someone, and has not been dropped or lost. */
    boolean isQueued(ModelPart part) {
        return entries.stream().anyMatch(entry -> entry instanceof NewPart fresh && fresh.part.equals(part));
    }

    void fetch(ModelPart part, ModelServer replica) {
        List.copyOf(entries).stream()
                .filter(entry -> entry instanceof NewPart fresh && fresh.part.equals(part))
                .forEach(entry -> run(entry, replica));
    }

    /** Rows of the {@code hapax} database that one replica has stored. */
    void written(ModelServer origin, Topic topic, Consumer<ModelServer> write) {
        var entry = new StateRows(topic, write);
        entry.source = Optional.of(origin);
        entry.lacking.remove(origin);
        entries.add(entry);
    }

    /** One that no replica has came around the gateways, through any of them. */
    @Override
    public void added(ModelPart part) {
        if (replicas.stream().noneMatch(replica -> coverOn(replica, part).isPresent())) {
            world.dice.pick(replicas).shown().activate(part);
        }
        var entry = new NewPart(part, Optional.empty());
        entry.source = holdersOf(part).findFirst();
        entries.add(entry);
    }

    @Override
    public void derived(List<ModelPart> sources, ModelPart result) {
        entries.add(new NewPart(result, Optional.of(List.copyOf(sources))));
    }

    @Override
    public void removed(BlockSpan span) {
        entries.removeIf(entry -> entry instanceof NewPart fresh && span.contains(fresh.part.listed()));
        entries.add(new Entry(Topic.TABLE, true) {
            @Override
            boolean runOn(ModelServer replica) {
                world.timeline.note("%s drops %s", replica.name, span);
                replica.shown().remove(span);
                return true;
            }
        });
    }

    void work() {
        if (world.healed) {
            entries.forEach(entry -> List.copyOf(entry.lacking).forEach(replica -> run(entry, replica)));
        } else if (!entries.isEmpty()) {
            for (int tries = 0; tries < 4 && world.dice.chance(world.scenario.replicationRate()); tries++) {
                run(world.dice.pick(entries), world.dice.pick(replicas));
            }
        }
        entries.removeIf(entry -> entry.lacking.isEmpty());
    }

    private void run(Entry entry, ModelServer replica) {
        if (entry.lacking.contains(replica) && replica.isUp() && !replica.isReadOnly() && entry.runOn(replica)) {
            entry.lacking.remove(replica);
        }
    }

    /** Completes once the replica has done what was in the log, except for the inserts of replicas that are not waited for. */
    CompletableFuture<Synced> synchronize(ModelServer replica, Topic topic, Predicate<ModelServer> waitedFor) {
        List<Entry> due = entries.stream()
                .filter(entry -> entry.topic == topic && entry.awaited)
                .toList();
        long began = world.timeline.tick();
        Predicate<Entry> skipped = entry -> entry.source
                .filter(source -> source != replica && replicas.contains(source) && !waitedFor.test(source))
                .isPresent();
        var done = new CompletableFuture<List<Entry>>();
        pursue(replica, due, skipped, world.timeline.nanos() + SYNC_PATIENCE.toNanos(), done);
        return done.thenApply(left -> new Synced(
                began,
                left.stream()
                        .filter(any -> world.keeps(Safeguard.UNFETCHED_PARTS))
                        .map(entry -> entry.source.orElseThrow().name)
                        .collect(Collectors.toCollection(TreeSet::new))));
    }

    private void pursue(
            ModelServer replica,
            List<Entry> due,
            Predicate<Entry> skipped,
            long deadline,
            CompletableFuture<List<Entry>> done) {
        due.stream().filter(entries::contains).filter(skipped.negate()).forEach(entry -> run(entry, replica));
        List<Entry> left = due.stream()
                .filter(entry -> entries.contains(entry) && entry.lacking.contains(replica))
                .toList();
        if (!replica.isUp() || replica.isReadOnly() || world.timeline.nanos() > deadline) {
            done.completeExceptionally(new IOException("The replica cannot catch up with the others"));
        } else if (left.stream().allMatch(skipped)) {
            done.complete(left);
        } else {
            world.timeline.after(SYNC_INTERVAL, () -> pursue(replica, left, skipped, deadline, done));
        }
    }

    /** After a replica was dropped, gives up what it alone had. An empty part takes the place of each that is lost. */
    void writeOff(ModelServer dropped, ModelTable table, InsertListener listener) {
        entries.forEach(entry -> entry.lacking.remove(dropped));
        if (entries.removeIf(entry -> entry instanceof StateRows && entry.lacking.containsAll(replicas))) {
            listener.archiveDamaged(replicas.stream().anyMatch(replica -> replica.checkpoints.isEmpty()));
        }
        for (NewPart entry : newParts()) {
            if (entry.awaited && holdersOf(entry.part).findAny().isEmpty()) {
                lose(entry.part, table, listener);
            }
        }
    }

    private List<NewPart> newParts() {
        return entries.stream()
                .filter(NewPart.class::isInstance)
                .map(NewPart.class::cast)
                .toList();
    }

    void lose(ModelPart part, ModelTable table, InsertListener listener) {
        for (NewPart entry : newParts()) {
            if (entry.part.equals(part)) {
                entry.sources = Optional.of(List.of());
                entry.source = Optional.empty();
            }
            entry.part = entry.part.without(part);
        }
        table.parts.replaceAll(other -> other.without(part));
        replicas.forEach(replica -> replica.shown().parts.replaceAll(other -> other.without(part)));
        listener.lostByServer(part.rows());
    }
}
