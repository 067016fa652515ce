package io.hapax.simulation;

import io.hapax.parts.Mutation.Effect;
import java.util.Comparator;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/** What people do to a guarded table. */
record TableChanges(World world, Site site, Clients clients) {
    /** The table must exist. */
    void make(Fault change) {
        Dice dice = world.dice;
        ModelTable table = site.table();
        String partition = String.valueOf(dice.below(world.scenario.partitions()));
        switch (change) {
            case TRUNCATE -> table.truncate();
            case RECREATE -> recreate();
            case DROP_PARTITION -> table.dropPartition(partition);
            case DETACH_PARTITION -> detachForAWhile(table, partition);
            case REPLACE_PARTITION -> table.replacePartition(partition, List.of(foreignPart(partition)));
            case DELETE -> mutate(table, Effect.DELETES, onSomeRows(row -> null));
            case LIGHTWEIGHT_DELETE -> mutate(table, Effect.DELETES, onSomeRows(StoredRow::hidden));
            case PATCH -> table.patch(partition, Effect.DELETES, onSomeRows(StoredRow::hidden));
            case PATCH_KEY -> table.patch(partition, Effect.CHANGES_KEYS, onSomeRows(rekeying()));
            case DROP_PART ->
                table.parts.stream()
                        .skip(dice.below(table.parts.size() + 1))
                        .findFirst()
                        .ifPresent(table::dropPart);
            case DEDUPLICATE -> table.deduplicate(partition);
            case TRUNCATE_ALL -> {
                table.truncate();
                table.views.forEach(ModelView::truncate);
            }
            case DELETE_NOTHING -> mutate(table, Effect.DELETES, row -> row);
            case UPDATE_OTHER_COLUMN -> mutate(table, Effect.NONE, onSomeRows(StoredRow::updated));
            case STUCK_MUTATION -> {
                table.mutate(Effect.NONE, StoredRow::updated);
                table.stuck = true;
            }
            case UPDATE_KEY -> mutate(table, Effect.CHANGES_KEYS, onSomeRows(rekeying()));
            case RETYPE_KEY -> retypeKey(table);
            case ADD_VIEW -> table.addView();
            case DIRECT_INSERT -> insertSlowly(table, table.draft(partition, someRows(dice.between(1, 3)), false));
            case SWAP_FRESH_ROWS -> swapFreshRows(table, partition);
            default -> throw new IllegalArgumentException(change + " is no change to the table");
        }
        world.timeline.note("the table holds %s", table.parts);
    }

    void insert(String partition, List<Row> rows) {
        commit(site.table(), site.table().draft(partition, rows, false));
    }

    /** In a replicated table, a block may be committed after others that drew later numbers. */
    private void insertSlowly(ModelTable table, ModelPart draft) {
        if (site.keeper().isPresent()) {
            world.timeline.after(world.dice.upToMillis(world.dice.oneOf(1, 50, 2_000)), () -> commit(table, draft));
        } else {
            commit(table, draft);
        }
    }

    private void commit(ModelTable table, ModelPart draft) {
        String token = "direct-" + world.timeline.tick();
        if (table.commit(token, draft)) {
            table.views.forEach(view ->
                    view.take(token, draft.rows().stream().map(StoredRow::row).toList()));
        }
    }

    List<Row> someRows(int count) {
        return Stream.generate(() -> world.dice.chance(0.6) ? clients.newKey() : clients.nearbyKey())
                .limit(count)
                .map(key -> clients.row(key, Row.Flaw.NONE))
                .toList();
    }

    private void recreate() {
        ModelServer server = site.servers().get(0);
        server.table = null;
        world.timeline.after(world.dice.upToMillis(world.dice.oneOf(1, 2_000)), () -> {
            server.table = new ModelTable(world);
            if (world.dice.chance(0.5)) {
                insert("0", someRows(2));
            }
        });
    }

    /** ClickHouse refuses to detach parts with unapplied patches. */
    private void detachForAWhile(ModelTable table, String partition) {
        if (!table.hasPatches()) {
            List<ModelPart> detached = table.dropPartition(partition);
            world.timeline.after(world.dice.upToMillis(world.dice.oneOf(10, 3_000)), () -> {
                world.timeline.note("%s are attached", detached);
                table.attach(detached);
            });
        }
    }

    /** A part of another table, whose block numbers may be lower or higher than this table's. */
    private ModelPart foreignPart(String partition) {
        long block = world.dice.between(1, 60);
        List<StoredRow> rows = someRows(world.dice.between(1, 3)).stream()
                .map(row -> new StoredRow(row, false))
                .toList();
        return ModelPart.of(partition, block, block, 0, 0, rows);
    }

    private void mutate(ModelTable table, Effect effect, UnaryOperator<StoredRow> change) {
        table.mutate(effect, change);
        if (!table.stuck && world.dice.chance(0.4)) {
            table.finishMutations();
        }
    }

    private UnaryOperator<StoredRow> onSomeRows(UnaryOperator<StoredRow> change) {
        int remainder = world.dice.below(3);
        return row -> row.row().id() % 3 == remainder ? change.apply(row) : row;
    }

    private UnaryOperator<StoredRow> rekeying() {
        int key = clients.nearbyKey();
        // Nothing bounds how late the gateway's replica makes the change, so only the audit at the end counts on it.
        return row -> row.rekeyed(key, site.keeper().isPresent() ? Long.MAX_VALUE : world.timeline.tick());
    }

    /** Keys that are remembered forever cannot follow, so that guard would rightly stop for good. */
    private void retypeKey(ModelTable table) {
        if (!world.scenario.options().forever()) {
            table.retypeKey();
        }
    }

    private void swapFreshRows(ModelTable table, String partition) {
        table.parts.stream()
                .max(Comparator.comparingLong(part -> part.listed().maxBlock()))
                .ifPresent(newest -> {
                    int count = table.dropPartition(newest.partition()).stream()
                            .mapToInt(part -> part.rows().size())
                            .sum();
                    insert(partition, someRows(Math.max(1, Math.min(count, 8))));
                });
    }
}
