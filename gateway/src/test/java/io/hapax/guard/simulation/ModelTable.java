package io.hapax.guard.simulation;

import io.hapax.guard.Definition;
import io.hapax.guard.Part;
import io.hapax.guard.Parts;
import io.hapax.guard.RowRange;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/** A MergeTree table with its views. {@code ModelAssumptionsTest} holds the real engine to each rule here. */
final class ModelTable {
    /** @param change gives null for a row that it deletes */
    private record Mutation(long version, UnaryOperator<StoredRow> change) {}

    final TokenLog tokens;
    final List<ModelView> views = new ArrayList<>();
    final List<ModelPart> parts = new ArrayList<>();
    private final World world;
    private final String uuid;
    private final List<Part> patches = new ArrayList<>();
    private final List<Mutation> mutations = new ArrayList<>();

    /** Inserted parts that a merge or mutation has replaced, and that are still listed as inactive. */
    private final List<Part> outdated = new ArrayList<>();

    private String keyType = "UInt32";
    private long lastBlock;

    ModelTable(World world) {
        this.world = world;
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
        return new Definition(
                uuid, schema, views.stream().map(view -> view.definition).toList());
    }

    Parts listed() {
        return new Parts(Stream.concat(parts.stream().map(ModelPart::listed), patches.stream())
                .toList());
    }

    List<Part> outdated() {
        return outdated;
    }

    List<StoredRow> rowsIn(RowRange range) {
        return parts.stream().flatMap(part -> part.rowsIn(range)).toList();
    }

    Stream<StoredRow> visibleRows() {
        return parts.stream().flatMap(part -> part.rows().stream()).filter(StoredRow::exists);
    }

    /** The visible rows that no accepted mutation is about to delete or give another key. */
    void forEachLastingRow(Consumer<StoredRow> action) {
        for (ModelPart part : parts) {
            for (StoredRow row : part.rows()) {
                boolean lasts = row.exists();
                for (Mutation mutation : mutations) {
                    lasts &= mutation.version <= part.version() || row.equals(mutation.change.apply(row));
                }
                if (lasts) {
                    action.accept(row);
                }
            }
        }
    }

    boolean isMutating() {
        return parts.stream().anyMatch(part -> pendingFor(part) > 0);
    }

    String partitionOf(Row row) {
        long number = world.scenario.partitionsByClock() ? world.seconds() : row.partition();
        return String.valueOf(number % world.scenario.partitions());
    }

    /** Returns false if the token makes the table discard the rows. They use up a block number all the same. */
    boolean insert(String token, String partition, List<Row> rows, boolean committed) {
        long block = ++lastBlock;
        if (!tokens.admit(token, partition)) {
            return false;
        }
        long tick = world.timeline.tick();
        List<StoredRow> stored = rows.stream()
                .map(row -> new StoredRow(row, row.key(), block, true, committed, tick))
                .toList();
        parts.add(ModelPart.of(partition, block, block, 0, 0, false, stored));
        return true;
    }

    /** Returns the parts, for a later ATTACH. Nothing in {@code system.parts} recalls them. */
    List<ModelPart> dropPartition(String partition) {
        tokens.drop(partition);
        return removeParts(partition);
    }

    void truncate() {
        parts.stream().map(ModelPart::partition).toList().forEach(this::dropPartition);
    }

    void attach(List<ModelPart> detached) {
        detached.forEach(part -> parts.add(part.attached(++lastBlock, world.timeline.tick())));
    }

    /** The replaced parts' tokens stay. */
    void replacePartition(String partition, List<ModelPart> others) {
        lastBlock++;
        removeParts(partition);
        attach(others);
    }

    private List<ModelPart> removeParts(String partition) {
        List<ModelPart> removed = partsOf(partition);
        parts.removeAll(removed);
        outdated.removeIf(part -> part.partition().equals(partition));
        return removed;
    }

    /** Accepts a mutation, which {@link #work} applies part by part. */
    void mutate(UnaryOperator<StoredRow> change) {
        mutations.add(new Mutation(++lastBlock, change));
    }

    void finishMutations() {
        while (isMutating()) {
            List.copyOf(parts).forEach(this::applyMutation);
        }
    }

    void retypeKey() {
        keyType = keyType.equals("UInt32") ? "UInt64" : "UInt32";
        mutate(row -> row);
        finishMutations();
    }

    /** A lightweight UPDATE, or a DELETE done as one. */
    void patch(String partition, UnaryOperator<StoredRow> change) {
        finishMutations();
        long version = ++lastBlock;
        long block = ++lastBlock;
        parts.replaceAll(part -> part.partition().equals(partition)
                ? part.patched(part.rows().stream().map(change).toList())
                : part);
        String id = "patch-" + partition;
        patches.add(new Part(id + "_" + block + "_" + block + "_0_" + version, id, block, block, version, 1, "", 0, 0));
    }

    boolean hasPatches() {
        return !patches.isEmpty();
    }

    /** One piece of background work. */
    void work() {
        patches.removeIf(patch -> world.dice.chance(0.3) && parts.stream().noneMatch(part -> applies(patch, part)));
        if (parts.isEmpty()) {
            return;
        }
        ModelPart chosen = world.dice.pick(parts);
        if (chosen.rows().isEmpty()) {
            parts.remove(chosen);
        } else if (isMutating() && world.dice.chance(0.8)) {
            applyMutation(world.dice.pick(
                    parts.stream().filter(part -> pendingFor(part) > 0).toList()));
        } else {
            List<ModelPart> partition = partsOf(chosen.partition());
            int first = partition.indexOf(chosen);
            merge(partition.subList(first, world.dice.between(first + 1, partition.size())));
        }
    }

    private void applyMutation(ModelPart part) {
        int pending = pendingFor(part);
        if (pending > 0) {
            Mutation next = mutations.get(mutations.size() - pending);
            List<StoredRow> after = part.rows().stream()
                    .map(next.change)
                    .filter(Objects::nonNull)
                    .toList();
            replace(List.of(part), part.mutated(next.version, after));
        }
    }

    /** Joins neighbours that await the same mutations. Hidden and expired rows are left behind. */
    private void merge(List<ModelPart> sources) {
        ModelPart first = sources.get(0);
        long now = world.seconds();
        List<StoredRow> rows = sources.stream()
                .flatMap(part -> part.rows().stream())
                .filter(row -> row.exists() && !row.row().isExpiredAt(now))
                .toList();
        long mutation = Stream.concat(
                        sources.stream().map(ModelPart::mutation),
                        patches.stream().filter(patch -> applies(patch, first)).map(Part::version))
                .max(Long::compare)
                .orElseThrow();
        if (sources.stream().allMatch(part -> pendingFor(part) == pendingFor(first))
                && (sources.size() > 1 || rows.size() < first.rows().size())) {
            long max = sources.get(sources.size() - 1).listed().maxBlock();
            int level = 1 + sources.stream().mapToInt(ModelPart::level).max().orElseThrow();
            replace(
                    sources,
                    ModelPart.of(first.partition(), first.listed().minBlock(), max, level, mutation, true, rows));
        }
    }

    private void replace(List<ModelPart> sources, ModelPart result) {
        world.timeline.note("%s becomes %s", sources, result);
        sources.stream().filter(part -> part.level() == 0).forEach(part -> outdated.add(part.listed()));
        parts.removeAll(sources);
        parts.add(result);
    }

    /** Block numbers go on from the highest that is left, so those of lost parts come round again. */
    void restart(List<ModelPart> lost) {
        parts.removeAll(lost);
        outdated.clear();
        lastBlock = Stream.concat(
                        listed().all().stream().map(part -> Math.max(part.maxBlock(), part.version())),
                        mutations.stream().map(Mutation::version))
                .reduce(0L, Math::max);
    }

    long lastBlock() {
        return lastBlock;
    }

    private List<ModelPart> partsOf(String partition) {
        return parts.stream()
                .filter(part -> part.partition().equals(partition))
                .sorted(Comparator.comparingLong(part -> part.listed().minBlock()))
                .toList();
    }

    private int pendingFor(ModelPart part) {
        int pending = 0;
        for (Mutation mutation : mutations) {
            pending += mutation.version > part.version() ? 1 : 0;
        }
        return pending;
    }

    private static boolean applies(Part patch, ModelPart part) {
        return patch.partition().equals("patch-" + part.partition()) && part.version() < patch.version();
    }
}
