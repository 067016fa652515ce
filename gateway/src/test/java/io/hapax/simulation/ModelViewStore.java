package io.hapax.simulation;

import io.hapax.api.Doubt;
import io.hapax.api.RefusedException;
import io.hapax.api.UnavailableException;
import io.hapax.parts.PartFilter;
import io.hapax.parts.TableSnapshot;
import io.hapax.protocol.Session;
import io.hapax.protocol.ViewBackend;
import io.hapax.rows.Keys;
import io.hapax.simulation.ReplicationLog.Topic;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/** One gateway's way to the views of the model's table. */
record ModelViewStore(Link link, Promises promises) implements ViewBackend {

    @Override
    public boolean areAllEmpty() throws IOException {
        return link.call(
                "all empty",
                server -> server.existingTable().visibleRows().findAny().isEmpty()
                        && server.table.views.stream().allMatch(view -> view.rows.isEmpty()));
    }

    @Override
    public List<TableName> mayRunAhead() {
        return List.of();
    }

    /** A view that fails takes nothing, but the gateway can tell so only of some. */
    @Override
    public boolean takesBlockWhole(TableName view) throws IOException {
        return link.call("takes a block whole", server -> link.world.dice.chance(0.6));
    }

    @Override
    public boolean throwsOn(TableName view, Keys keys, PartFilter parts) throws IOException {
        return link.call(
                "throws",
                server -> isPoisoned(server.existingTable(), view, rowsWith(server, Row.decode(keys), parts)));
    }

    private static boolean isPoisoned(ModelTable table, TableName view, List<Row> rows) {
        return !table.views.isEmpty()
                && table.views.get(0).definition.name().equals(view)
                && rows.stream().anyMatch(row -> row.flaw() == Row.Flaw.POISONS_VIEW);
    }

    private static List<Row> rowsWith(ModelServer server, Collection<Integer> keys, PartFilter parts)
            throws IOException {
        server.existingTable();
        return server.shown()
                .selected(parts)
                .flatMap(ModelPart::visibleRows)
                .filter(row -> keys.contains(row.key()))
                .map(StoredRow::row)
                .toList();
    }

    @Override
    public Fill fill(Session session, TableName name, Keys keys, PartFilter parts) {
        World world = link.world;
        List<Integer> wanted = Row.decode(keys);
        try {
            return link.callSlow("insert into " + name + " " + wanted, server -> {
                List<Row> rows = rowsWith(server, wanted, parts);
                ModelView view = viewOf(server.table, name);
                var statement = new RunningStatement<Fill>(world, server, session);
                statement.then(() -> {
                    if (rows.size() != wanted.size()) {
                        statement.finish(new Fill.Unknown(new UnavailableException("The table has changed"), false));
                    } else if ((server.table != null && isPoisoned(server.table, name, rows))
                            || world.strikes(Fault.VIEW_THROWS, world.scenario.viewFailureRate())) {
                        statement.finish(new Fill.Failed(new RefusedException(395, 500, "Thrown")));
                    } else {
                        view.take("fill-" + world.timeline.tick(), rows);
                        statement.finish(new Fill.Done());
                    }
                });
                return statement.reply;
            });
        } catch (IOException failure) {
            return new Fill.Unknown(new UnavailableException("The fill went unanswered", failure), true);
        }
    }

    private static ModelView viewOf(ModelTable table, TableName name) throws RefusedException {
        return table.views.stream()
                .filter(any -> any.definition.name().equals(name))
                .findAny()
                .orElseThrow(() -> new RefusedException(36, 409, "There is no such view"));
    }

    @Override
    public Optional<String> resendHazard(TableSnapshot before) throws IOException {
        return link.call("resend hazard", server -> {
            ModelTable table = server.existingTable();
            if (link.world.scenario.partitionsByClock()) {
                return Optional.of("the partition depends on now()");
            }
            return Stream.concat(Stream.of(table.tokens), table.views.stream().map(view -> view.tokens))
                    .filter(tokens -> tokens.mayForgetSince(before.clock().time()))
                    .findAny()
                    .map(tokens -> "the token may have left the window");
        });
    }

    @Override
    public long commitsUntilTokenLoss(TableSnapshot before) throws IOException {
        return link.call(
                "headroom",
                server -> server.existingTable().tokens.roomSince(before.clock().time())
                        / link.world.scenario.partitions());
    }

    @Override
    public boolean failedSince(List<TableName> views, long serverTime) throws IOException {
        return link.call("view failed", server -> server.lastInsertFailure >= serverTime);
    }

    @Override
    public String recordKeys(Session session, String doubt, Keys keys) throws IOException {
        List<Integer> recorded = Row.decode(keys);
        return link.call("record " + recorded, server -> {
            server.enter(session);
            server.write(
                    Topic.DICTIONARY,
                    replica -> replica.doubts
                            .computeIfAbsent(doubt, any -> new HashSet<>())
                            .addAll(recorded));
            return doubt;
        });
    }

    @Override
    public void deleteKeys(Session session) throws IOException {
        link.call("delete the doubts' keys", server -> {
            server.enter(session);
            server.doubts.clear();
            return true;
        });
    }

    @Override
    public void repair(Session session, Doubt doubt, Doubt.Repair how, Runnable onFirstWrite) throws IOException {
        if (link.target.keeper != null) {
            link.callSlow("sync", server -> server.keeper.log.synchronize(server, Topic.DICTIONARY, any -> true));
            link.callSlow("sync", server -> server.keeper.log.synchronize(server, Topic.TABLE, any -> true));
        }
        onFirstWrite.run();
        link.callSlow("repair " + how + " " + doubt.view(), server -> {
            ModelTable table = server.existingTable();
            ModelView view = viewOf(table, doubt.view());
            var statement = new RunningStatement<Doubt.Repair>(link.world, server, session);
            if (how == Doubt.Repair.REBUILD) {
                view.truncate();
                promises.viewRebuilt();
            }
            Set<Integer> keys = server.doubts.getOrDefault(doubt.id(), Set.of());
            statement.then(() -> {
                view.take(
                        "repair-" + link.world.timeline.tick(),
                        (server.keeper == null ? table : server.shown())
                                .visibleRows()
                                .filter(row -> how == Doubt.Repair.REBUILD || keys.contains(row.key()))
                                .map(StoredRow::row)
                                .toList());
                statement.finish(how);
            });
            return statement.reply;
        });
    }
}
