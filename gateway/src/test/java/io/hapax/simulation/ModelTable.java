package io.hapax.simulation;

import io.hapax.parts.Definition;
import io.hapax.parts.Mutation;
import io.hapax.parts.Mutation.Effect;
import io.hapax.parts.Part;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Consumer;
import java.util.function.ObjLongConsumer;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * A MergeTree table with its views. {@code ModelAssumptionsTest} holds the real engine to each rule here for one server. A
 * replicated one is the table as Keeper has it, which each replica follows.
 */
final class ModelTable extends ShownParts {
    /** Hears of each change to the parts. */
    interface Observer {
        default void added(ModelPart part) {}

        default void derived(List<ModelPart> sources, ModelPart result) {}

        default void removed(BlockSpan span) {}
    }

    /**
     * An accepted DELETE or UPDATE.
     *
     * @param versions the block number that it drew in each series
     * @param change gives null for a row that it deletes
     */
    private record Command(
            Map<String, Long> versions, Effect effect, UnaryOperator<StoredRow> change, long acceptedAt) {}

    final TokenLog tokens;

    /** The keys that a mutation has taken from a row. One may have come and gone within a step. */
    final BitSet mutatedAway = new BitSet();

    final List<ModelView> views = new ArrayList<>();

    /** The last number drawn in each series. */
    final Map<String, Long> lastBlocks = new HashMap<>();

    /** What Keeper counts in {@code alter_partition_version}. */
    long partitionDrops;

    /** Parts that have their block number and may yet be committed. */
    final List<ModelPart> drafts = new ArrayList<>();

    Observer observer = new Observer() {};
    /** What a merge keeps of its rows. */
    UnaryOperator<List<StoredRow>> mergeRule = UnaryOperator.identity();

    /** For a table with other columns than a number as its key. */
    Optional<Definition> fixedDefinition = Optional.empty();

    private final String uuid;
    private final List<Command> mutations = new ArrayList<>();
    private String keyType = "UInt32";
    private final Map<String, Effect> patchEffects = new HashMap<>();

    /** Whether the next mutation keeps failing, which also holds up those after it. */
    boolean stuck;

    ModelTable(World world) {
        super(world, world.scenario.replicas() > 1);

        this.uuid = "table-" + world.timeline.tick();
        this.tokens = new TokenLog(world);
        for (int view = 0; view < world.scenario.views(); view++) {
            addView();
        }
    }

    void addView() {
        views.add(new ModelView(world, "view" + views.size()));
    }

    Definition definition() {
        var schema = new TableSchema(List.of(Column.ordinary("key", keyType)), List.of("key"), ZoneOffset.UTC);
        return fixedDefinition.orElseGet(() -> new Definition(
                uuid,
                schema,
                views.stream().map(view -> view.definition).toList(),
                world.scenario.ttl(),
                false,
                List.of()));
    }

    /** The visible rows that no accepted mutation is about to delete or give another key. */
    Stream<StoredRow> lastingRows(ModelPart part) {
        return part.visibleRows().filter(row -> removedAt(part, row).isEmpty());
    }

    /** When the first mutation was accepted that will remove the row's key. That may be before its insert ended. */
    private OptionalLong removedAt(ModelPart part, StoredRow row) {
        return mutations.stream()
                .filter(mutation -> mutation.effect.removesKeys()
                        && awaits(part, mutation)
                        && !row.equals(mutation.change.apply(row)))
                .mapToLong(Command::acceptedAt)
                .findFirst();
    }

    void forEachLastingRow(Consumer<StoredRow> action) {
        for (ModelPart part : parts) {
            (pendingFor(part) == 0 ? part.visibleRows() : lastingRows(part)).forEach(action);
        }
    }

    /** Each visible row that a mutation is about to remove, with the tick at which that was accepted. */
    void forEachDoomedRow(ObjLongConsumer<StoredRow> action) {
        parts.stream()
                .filter(part -> pendingFor(part) > 0)
                .forEach(part -> part.visibleRows()
                        .forEach(row -> removedAt(part, row).ifPresent(tick -> action.accept(row, tick))));
    }

    /** As {@code system.mutations} lists them on the server that shows these parts. */
    List<Mutation> mutations(ShownParts shown) {
        return IntStream.range(0, mutations.size())
                .mapToObj(number -> {
                    Command command = mutations.get(number);
                    boolean done = shown.parts.stream().noneMatch(part -> awaits(part, command));
                    return new Mutation(uuid + "-" + number, command.versions, command.effect, done);
                })
                .toList();
    }

    Map<String, Effect> patchEffects() {
        return Map.copyOf(patchEffects);
    }

    boolean isMutating() {
        return isMutating(this);
    }

    boolean isMutating(ShownParts shown) {
        return shown.parts.stream().anyMatch(part -> pendingFor(part) > 0);
    }

    String partitionOf(Row row) {
        long number = world.scenario.partitionsByClock() ? world.seconds() : row.partition();
        return String.valueOf(number % world.scenario.partitions());
    }

    private long nextBlock(String partition) {
        return lastBlocks.merge(seriesOf(partition), blockBeforeFirst() + 1, (last, first) -> last + 1);
    }

    /** Returns false if the token makes the table discard the rows. They use up a block number all the same. */
    boolean insert(String token, String partition, List<Row> rows, boolean committed) {
        return commit(token, draft(partition, rows, committed));
    }

    ModelPart draft(String partition, List<Row> rows, boolean committed) {
        long block = nextBlock(partition);
        List<StoredRow> stored =
                rows.stream().map(row -> new StoredRow(row, committed)).toList();
        ModelPart part = ModelPart.of(partition, block, block, 0, 0, stored);
        drafts.add(part);
        return part;
    }

    boolean commit(String token, ModelPart draft) {
        if (!drafts.remove(draft) || !tokens.admit(token, draft.partition())) {
            return false;
        }
        boolean direct = draft.rows().stream().noneMatch(StoredRow::committed);
        add(direct ? draft.attached(draft.listed().minBlock(), world.timeline.tick()) : draft);
        return true;
    }

    private void add(ModelPart part) {
        world.timeline.note("the table takes %s", part);
        parts.add(part);
        observer.added(part);
    }

    /** Returns the parts, for a later ATTACH. */
    List<ModelPart> dropPartition(String partition) {

        tokens.drop(partition);
        return removeParts(partition);
    }

    void dropPart(ModelPart part) {
        drop(BlockSpan.of(part.listed()));
    }

    /** {@code OPTIMIZE ... DEDUPLICATE BY} another column: a merge that leaves rows out. */
    void deduplicate(String partition) {
        if (!partsOf(partition).isEmpty()) {
            merge(partsOf(partition), row -> row.row().id() % 3 != 0);
        }
    }

    void truncate() {
        parts.stream().map(ModelPart::partition).toList().forEach(this::dropPartition);
    }

    void attach(List<ModelPart> detached) {
        detached.forEach(part -> add(part.attached(nextBlock(part.partition()), world.timeline.tick())));
    }

    /** The replaced parts' tokens stay. */
    void replacePartition(String partition, List<ModelPart> others) {
        nextBlock(partition);
        removeParts(partition);
        attach(others);
    }

    private List<ModelPart> removeParts(String partition) {
        List<ModelPart> removed = partsOf(partition);
        drafts.removeIf(draft -> draft.partition().equals(partition));
        partitionDrops++;
        // Only a replicated table draws a number for this.
        drop(BlockSpan.upTo(partition, seriesOf(partition).isEmpty() ? lastBlock() : nextBlock(partition)));
        return removed;
    }

    private void drop(BlockSpan span) {
        remove(span);
        observer.removed(span);
    }

    /** Accepts a mutation, which {@link #work} applies part by part. */
    void mutate(Effect effect, UnaryOperator<StoredRow> change) {
        lastBlocks.replaceAll((series, last) -> last + 1);
        mutations.add(new Command(Map.copyOf(lastBlocks), effect, change, world.timeline.tick()));
    }

    void finishMutations() {
        stuck = false;
        while (isMutating()) {
            List.copyOf(parts).forEach(this::applyMutation);
        }
    }

    void retypeKey() {
        keyType = keyType.equals("UInt32") ? "UInt64" : "UInt32";
        mutate(Effect.CHANGES_KEYS, StoredRow::updated);
        finishMutations();
    }

    /** A lightweight UPDATE, or a DELETE done as one. */
    void patch(String partition, Effect effect, UnaryOperator<StoredRow> change) {
        finishMutations();
        long version = nextBlock(partition);
        long block = nextBlock(partition);
        parts.replaceAll(part -> part.partition().equals(partition)
                ? part.patched(part.rows().stream().map(change).toList())
                : part);
        String id = "patch-" + effect.name().charAt(0) + "-" + partition;
        patchEffects.put(id, effect);
        patches.add(new Part(
                id + "_" + block + "_" + block + "_0_" + version, id, block, block, version, 1, "", 0, 0, false, 0));
    }

    boolean hasPatches() {
        return !patches.isEmpty();
    }

    /** One piece of background work. */
    void work() {
        for (Part patch : List.copyOf(patches)) {
            if (world.dice.chance(0.3) && parts.stream().noneMatch(part -> applies(patch, part))) {
                patches.remove(patch);
                deactivate(patch);
            }
        }
        if (parts.isEmpty()) {
            return;
        }
        ModelPart chosen = world.dice.pick(parts);
        if (chosen.rows().isEmpty()) {

            drop(BlockSpan.of(chosen.listed()));
        } else if (isMutating() && !stuck && world.dice.chance(0.8)) {
            applyMutation(world.dice.pick(
                    parts.stream().filter(part -> pendingFor(part) > 0).toList()));
        } else {
            List<ModelPart> partition = partsOf(chosen.partition());
            int first = partition.indexOf(chosen);
            merge(partition.subList(first, world.dice.between(first + 1, partition.size())), any -> true);
        }
    }

    private void applyMutation(ModelPart part) {
        int pending = pendingFor(part);
        if (pending > 0) {
            Command next = mutations.get(mutations.size() - pending);
            List<StoredRow> after = part.rows().stream()
                    .map(next.change)
                    .filter(Objects::nonNull)
                    .toList();
            part.visibleRows()
                    .filter(row -> after.stream().noneMatch(kept -> kept.key() == row.key()))
                    .forEach(row -> mutatedAway.set(row.key()));
            replace(List.of(part), part.mutated(versionFor(part, next), after));
        }
    }

    /** Joins neighbours that await the same mutations. Hidden and expired rows are left behind. */
    private void merge(List<ModelPart> sources, Predicate<StoredRow> kept) {
        ModelPart first = sources.get(0);
        long now = world.seconds();
        List<StoredRow> rows = mergeRule.apply(sources.stream()
                .flatMap(part -> part.rows().stream())
                .filter(row -> row.exists() && !row.row().isExpiredAt(now) && kept.test(row))
                .toList());
        long mutation = Stream.concat(
                        sources.stream().map(ModelPart::mutation),
                        patches.stream().filter(patch -> applies(patch, first)).map(Part::version))
                .max(Long::compare)
                .orElseThrow();
        long max = sources.get(sources.size() - 1).listed().maxBlock();
        var span = new BlockSpan(first.partition(), first.listed().minBlock(), max);
        if (sources.stream().allMatch(part -> pendingFor(part) == pendingFor(first))
                && drafts.stream().noneMatch(draft -> span.contains(draft.listed()))
                && (sources.size() > 1 || rows.size() < first.rows().size())) {
            int level = 1 + sources.stream().mapToInt(ModelPart::level).max().orElseThrow();
            replace(sources, ModelPart.of(first.partition(), first.listed().minBlock(), max, level, mutation, rows));
        }
    }

    private void replace(List<ModelPart> sources, ModelPart result) {
        world.timeline.note("%s becomes %s", sources, result);
        activate(result);
        observer.derived(sources, result);
    }

    /** Block numbers go on from the highest that is left, so those of lost parts come round again. */
    void restart(List<ModelPart> lost) {
        parts.removeAll(lost);
        inactive.clear();
        long highest = Stream.concat(
                        listed().all().stream().map(part -> Math.max(part.maxBlock(), part.version())),
                        mutations.stream().flatMap(mutation -> mutation.versions.values().stream()))
                .reduce(0L, Math::max);
        lastBlocks.put("", highest);
    }

    /** Of a table that is not replicated. */
    long lastBlock() {
        return lastBlocks.getOrDefault("", 0L);
    }

    private List<ModelPart> partsOf(String partition) {
        return parts.stream()
                .filter(part -> part.partition().equals(partition))
                .sorted(Comparator.comparingLong(part -> part.listed().minBlock()))
                .toList();
    }

    private int pendingFor(ModelPart part) {
        int pending = 0;
        for (Command mutation : mutations) {
            pending += awaits(part, mutation) ? 1 : 0;
        }
        return pending;
    }

    private long versionFor(ModelPart part, Command mutation) {
        return mutation.versions.getOrDefault(seriesOf(part.partition()), blockBeforeFirst());
    }

    private boolean awaits(ModelPart part, Command mutation) {
        return versionFor(part, mutation) > part.version();
    }

    private static boolean applies(Part patch, ModelPart part) {
        return patch.partition().endsWith("-" + part.partition()) && part.version() < patch.version();
    }
}
