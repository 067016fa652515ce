package io.hapax.simulation;

import io.hapax.api.RefusedException;
import io.hapax.api.UnavailableException;
import io.hapax.protocol.Outcome;
import io.hapax.types.TableSchema;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Collectors;

/**
 * A commit inside ClickHouse. All rows are parsed, then the table takes them partition by partition, and only then does
 * each view get the whole block, whatever the table discarded.
 */
final class ModelInsert {
    static final int CANNOT_PARSE = 27;
    private static final int UNKNOWN_TABLE = 60;
    private static final int OUT_OF_MEMORY = 241;
    private static final int READ_ONLY = 242;
    private static final int THROWN = 395;

    private final World world;
    private final ModelServer server;
    private final InsertListener listener;
    private final RunningStatement<Outcome> statement;
    private final SentCommit commit;
    private final ModelTable table;
    private long deadlineNanos = Long.MAX_VALUE;

    ModelInsert(
            World world,
            ModelServer server,
            InsertListener listener,
            RunningStatement<Outcome> statement,
            SentCommit commit) {
        this.world = world;
        this.server = server;
        this.listener = listener;
        this.statement = statement;
        this.commit = commit;
        this.table = server.table;
    }

    ModelInsert until(long nanos) {
        deadlineNanos = nanos;
        return this;
    }

    private boolean isOverdue() {
        return world.timeline.nanos() > deadlineNanos && world.keeps(Safeguard.TIME_LIMIT);
    }

    void start(Optional<TableSchema> scannedUnder) {
        if (table == null) {
            refuse(UNKNOWN_TABLE, "There is no such table");
        } else if (server.isReadOnly()) {
            refuse(READ_ONLY, "The table is read-only");
        } else if (scannedUnder.isPresent()
                && !scannedUnder.get().equals(table.definition().schema())) {
            refuse(CANNOT_PARSE, "The key has another type");
        } else if (has(Row.Flaw.UNPARSABLE)) {
            refuse(CANNOT_PARSE, "Cannot parse a row");
        } else {
            Map<String, List<Row>> byPartition = commit.rows().stream()
                    .collect(Collectors.groupingBy(table::partitionOf, TreeMap::new, Collectors.toList()));
            List<ModelView> views = new ArrayList<>(table.views);
            statement.then(() -> land(new ArrayDeque<>(byPartition.entrySet()), views));
        }
    }

    private void land(Deque<Map.Entry<String, List<Row>>> partitions, List<ModelView> views) {
        if (isOverdue()) {
            endInDoubt();
            return;
        }
        var next = partitions.remove();
        if (server.keeper != null) {
            var unused = server.keeper
                    .insert(server, commit, next.getKey(), next.getValue(), listener)
                    .thenAccept(heard -> statement.then(heard ? () -> goOn(partitions, views) : this::endInDoubt));
            return;
        }
        if (table.insert(commit.token(), next.getKey(), next.getValue(), true)) {
            listener.landed(table, commit, next.getValue());
        }
        goOn(partitions, views);
    }

    private void endInDoubt() {
        server.lastInsertFailure = world.seconds();
        statement.finish(new Outcome.InDoubt(new UnavailableException("Unknown status of insert")));
    }

    private void goOn(Deque<Map.Entry<String, List<Row>>> partitions, List<ModelView> views) {
        if (world.strikes(Fault.PARTIAL_LANDING, 0.06)) {
            failMidway(OUT_OF_MEMORY, "Memory limit exceeded");
        } else {
            statement.then(partitions.isEmpty() ? () -> push(views) : () -> land(partitions, views));
        }
    }

    private void push(List<ModelView> views) {
        if (views.isEmpty()) {
            if (world.strikes(Fault.LATE_ERROR, 0.08)) {
                failMidway(OUT_OF_MEMORY, "Memory limit exceeded");
            } else {
                statement.finish(new Outcome.Stored());
            }
            return;
        }
        if (isOverdue()) {
            endInDoubt();
            return;
        }
        ModelView view = views.remove(world.dice.below(views.size()));
        boolean poisoned = view == table.views.get(0) && has(Row.Flaw.POISONS_VIEW);
        if (poisoned || world.strikes(Fault.VIEW_THROWS, world.scenario.viewFailureRate())) {
            failMidway(THROWN, "Thrown: while pushing to view " + view.definition.name() + ". (THROWN)");
        } else {
            view.take(commit.token(), commit.rows());
            statement.then(() -> push(views));
        }
    }

    private boolean has(Row.Flaw flaw) {
        return commit.rows().stream().anyMatch(row -> row.flaw() == flaw);
    }

    private void failMidway(int code, String message) {
        server.lastInsertFailure = world.seconds();
        refuse(code, message);
    }

    private void refuse(int code, String message) {
        statement.finish(new Outcome.Refused(
                new RefusedException(code, code == CANNOT_PARSE || code == UNKNOWN_TABLE ? 400 : 500, message)));
    }
}
