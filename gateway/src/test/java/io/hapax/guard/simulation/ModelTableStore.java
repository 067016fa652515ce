package io.hapax.guard.simulation;

import io.hapax.guard.Block;
import io.hapax.guard.Commit;
import io.hapax.guard.Definition;
import io.hapax.guard.Doubt;
import io.hapax.guard.Internals.Safeguard;
import io.hapax.guard.Look;
import io.hapax.guard.Outcome;
import io.hapax.guard.Part;
import io.hapax.guard.RefusedException;
import io.hapax.guard.RowRange;
import io.hapax.guard.ServerClock;
import io.hapax.guard.Session;
import io.hapax.guard.StoppedException;
import io.hapax.guard.Store;
import io.hapax.guard.Store.Table.Census;
import io.hapax.guard.Store.Table.ExpiredBlock;
import io.hapax.guard.UnavailableException;
import io.hapax.guard.simulation.ReplicationLog.Topic;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.net.ConnectException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** One gateway's way to the model's table. */
class ModelTableStore implements Store.Table {
    final Link link;
    private final World world;
    private final Promises promises;
    private long lookedAt;

    private record Sight(Look look, long tick) {
        @Override
        public String toString() {
            return look.parts().all().stream().map(Part::name).toList() + (look.mutating() ? ", mutating" : "");
        }
    }

    ModelTableStore(Link link, Promises promises) {
        this.world = link.world;
        this.link = link;
        this.promises = promises;
    }

    @Override
    public Look look(Session session) throws IOException {
        boolean syncs = link.target.keeper != null && world.keeps(Safeguard.SYNC);
        long syncedAt = syncs
                ? link.callSlow("sync", server -> server.keeper.log.synchronize(server, Topic.TABLE))
                : Long.MAX_VALUE;
        Sight sight = link.call("look", server -> {
            server.enter(session);
            ModelTable table = server.table;
            if (table == null) {
                throw new StoppedException("The table does not exist");
            }
            PartList shown = server.shown();
            return new Sight(
                    new Look(table.definition(), shown.listed(), table.isMutating(shown), server.clock()),
                    world.timeline.tick());
        });
        lookedAt = Math.min(syncedAt, sight.tick);
        return sight.look;
    }

    @Override
    public Outcome insert(Session session, Commit commit) {
        SentCommit sent = promises.sending(commit, lookedAt);
        try {
            return link.callSlow("insert", server -> {
                if (!server.admits(session)) {
                    return CompletableFuture.completedFuture(new Outcome.Fenced());
                }
                var statement = new RunningStatement<Outcome>(world, server, session);
                new ModelInsert(world, server, promises, statement, sent).start();
                return statement.reply;
            });
        } catch (ConnectException unsent) {
            return new Outcome.Fenced();
        } catch (IOException failure) {
            return new Outcome.InDoubt(new UnavailableException("The insert went unanswered", failure));
        }
    }

    @Override
    public void read(Definition definition, RowRange range, RowSink sink) throws IOException {
        List<StoredRow> rows = link.call("read " + range, server -> {
            if (!server.existingTable().definition().schema().equals(definition.schema())) {
                throw new IOException("The keys are not of the expected type");
            }
            return server.shown().rowsIn(range);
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

    private static PartList shownBy(ModelServer server) throws IOException {
        server.existingTable();
        return server.shown();
    }

    private static boolean isAbout(Doubt doubt, String partition, long block) {
        return IntStream.range(0, doubt.blocks().size())
                .anyMatch(i -> doubt.blocks().get(i) == block
                        && (doubt.partitions().isEmpty()
                                || doubt.partitions().get(i).equals(partition)));
    }

    @Override
    public Census count(RowRange range) throws IOException {
        return link.call("count", server -> {
            List<Long> blocks = shownBy(server).rowsIn(range).stream()
                    .filter(StoredRow::exists)
                    .map(StoredRow::block)
                    .toList();
            return new Census(blocks.size(), blocks.stream().distinct().count());
        });
    }

    @Override
    public boolean mayHaveLostBlocks(long afterBlock, ServerClock since) throws IOException {
        return link.call("lost blocks", server -> {
            ServerClock now = server.clock();
            return server.existingTable().lastEmptiedBlock() > afterBlock
                    || now.time() > since.time() + now.uptime() + 1;
        });
    }

    @Override
    public Map<Block, ExpiredBlock> expiredBlocks(long afterBlock) throws IOException {
        return link.call(
                "expired blocks",
                server -> shownBy(server).outdated.stream()
                        .filter(part -> part.minBlock() > afterBlock)
                        .filter(part -> part.firstExpiry() != 0 && part.firstExpiry() <= world.seconds())
                        .collect(Collectors.toMap(
                                part -> new Block(server.table.seriesOf(part.partition()), part.minBlock()),
                                part -> new ExpiredBlock(part.rows(), part.lastExpiry() <= world.seconds()),
                                (original, mutated) -> original,
                                TreeMap::new)));
    }

    @Override
    public Optional<String> resendHazard(Look before) throws IOException {
        return link.call("resend hazard", server -> {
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
        return link.call("view failed", server -> server.lastInsertFailure >= serverTime);
    }

    @Override
    public void repair(Session session, Doubt doubt, Doubt.Repair how) throws IOException {
        link.callSlow("repair " + how + " " + doubt.view(), server -> {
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
                        (server.keeper == null ? table : server.shown())
                                .parts.stream()
                                        .flatMap(part -> part.visibleRows()
                                                .filter(row -> how == Doubt.Repair.REBUILD
                                                        || isAbout(doubt, part.partition(), row.block())))
                                        .map(StoredRow::row)
                                        .toList());
                statement.finish(how);
            });
            return statement.reply;
        });
    }
}
