package io.hapax.guard.simulation;

import io.hapax.guard.Block;
import io.hapax.guard.Commit;
import io.hapax.guard.Definition;
import io.hapax.guard.Doubt;
import io.hapax.guard.Look;
import io.hapax.guard.Outcome;
import io.hapax.guard.Part;
import io.hapax.guard.RefusedException;
import io.hapax.guard.RowRange;
import io.hapax.guard.Session;
import io.hapax.guard.StoppedException;
import io.hapax.guard.Store;
import io.hapax.guard.Store.Table.Census;
import io.hapax.guard.Store.Table.ExpiredBlock;
import io.hapax.guard.UnavailableException;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** One gateway's way to the model's table. */
class ModelTableStore implements Store.Table {
    private final World world;
    private final Link link;
    private final ModelServer server;
    private final Promises promises;
    private final BlindSpot blindSpot = new BlindSpot();
    private long lookedAt;

    private record Sight(Look look, long tick) {
        @Override
        public String toString() {
            return look.parts().all().stream().map(Part::name).toList() + (look.mutating() ? ", mutating" : "");
        }
    }

    ModelTableStore(Link link, Promises promises) {
        this.world = link.world();
        this.link = link;
        this.server = link.server();
        this.promises = promises;
    }

    @Override
    public Look look(Session session) throws IOException {
        Sight sight = link.call("look", () -> {
            server.enter(session);
            ModelTable table = server.table;
            if (table == null) {
                throw new StoppedException("The table does not exist");
            }
            long tick = world.timeline.tick();
            if (blindSpot.hidesChangeFrom(table, tick)) {
                world.timeline.fail(new BlindSpot.Entered());
            }
            return new Sight(new Look(table.definition(), table.listed(), table.isMutating(), server.clock()), tick);
        });
        lookedAt = sight.tick;
        return sight.look;
    }

    @Override
    public Outcome insert(Session session, Commit commit) {
        SentCommit sent = promises.sending(commit, lookedAt);
        try {
            Outcome outcome = link.callSlow("insert", () -> {
                if (!server.admits(session)) {
                    return CompletableFuture.completedFuture(new Outcome.Fenced());
                }
                var statement = new RunningStatement<Outcome>(world, server, session);
                new ModelInsert(world, server, promises, statement, sent).start();
                return statement.reply;
            });
            if (outcome instanceof Outcome.Stored) {
                blindSpot.stored(sent.rows());
            }
            return outcome;
        } catch (IOException failure) {
            return new Outcome.InDoubt(new UnavailableException("The insert went unanswered", failure));
        }
    }

    @Override
    public void read(Definition definition, RowRange range, RowSink sink) throws IOException {
        List<StoredRow> rows = link.call("read " + range, () -> {
            if (!server.existingTable().definition().schema().equals(definition.schema())) {
                throw new IOException("The keys are not of the expected type");
            }
            return server.table.rowsIn(range);
        });
        link.stream(rows, chunk -> {
            var exists = new boolean[chunk.size()];
            for (int row = 0; row < exists.length; row++) {
                exists[row] = chunk.get(row).exists();
            }
            sink.accept(
                    Row.encode(chunk.stream().mapToInt(StoredRow::key), definition.schema()),
                    chunk.stream().mapToLong(StoredRow::block).toArray(),
                    exists);
        });
    }

    @Override
    public Census count(RowRange range) throws IOException {
        return link.call("count", () -> {
            List<Long> blocks = server.existingTable().rowsIn(range).stream()
                    .filter(StoredRow::exists)
                    .map(StoredRow::block)
                    .toList();
            return new Census(blocks.size(), blocks.stream().distinct().count());
        });
    }

    @Override
    public Map<Block, ExpiredBlock> expiredBlocks(long afterBlock) throws IOException {
        return link.call(
                "expired blocks",
                () -> server.existingTable().outdated().stream()
                        .filter(part -> part.minBlock() > afterBlock)
                        .filter(part -> part.firstExpiry() != 0 && part.firstExpiry() <= world.seconds())
                        .collect(Collectors.toMap(
                                part -> new Block("", part.minBlock()),
                                part -> new ExpiredBlock(part.rows(), part.lastExpiry() <= world.seconds()),
                                (original, mutated) -> original,
                                TreeMap::new)));
    }

    @Override
    public Optional<String> resendHazard(Look before) throws IOException {
        return link.call("resend hazard", () -> {
            ModelTable table = server.existingTable();
            if (world.scenario.partitionsByClock()) {
                return Optional.of("the partition depends on now()");
            }
            return Stream.concat(Stream.of(table.tokens), table.views.stream().map(view -> view.tokens))
                    .filter(tokens -> tokens.mayForgetSince(before.clock().time()))
                    .findAny()
                    .map(tokens -> "the token may have left the window");
        });
    }

    @Override
    public boolean viewFailedSince(List<TableName> views, long serverTime) throws IOException {
        return link.call("view failed", () -> server.lastInsertFailure >= serverTime);
    }

    @Override
    public void repair(Session session, Doubt doubt, Doubt.Repair how) throws IOException {
        link.callSlow("repair " + how + " " + doubt.view(), () -> {
            ModelTable table = server.existingTable();
            ModelView view = table.views.stream()
                    .filter(any -> any.definition.name().equals(doubt.view()))
                    .findAny()
                    .orElseThrow(() -> new RefusedException(36, 409, "There is no such view"));
            var statement = new RunningStatement<Doubt.Repair>(world, server, session);
            if (how == Doubt.Repair.REBUILD) {
                view.sum = 0;
                view.tokens.clear();
            }
            statement.then(() -> {
                view.take(
                        how == Doubt.Repair.FILL ? doubt.id() : "rebuild-" + world.timeline.tick(),
                        table.visibleRows()
                                .filter(row -> how == Doubt.Repair.REBUILD
                                        || doubt.blocks().contains(row.block()))
                                .map(StoredRow::row)
                                .toList());
                statement.finish(how);
            });
            return statement.reply;
        });
    }
}
