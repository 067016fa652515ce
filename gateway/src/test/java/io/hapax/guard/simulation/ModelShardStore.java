package io.hapax.guard.simulation;

import io.hapax.guard.Definition;
import io.hapax.guard.Internals.Safeguard;
import io.hapax.guard.Look;
import io.hapax.guard.MovedException;
import io.hapax.guard.Owner;
import io.hapax.guard.RowRange;
import io.hapax.guard.Session;
import java.io.IOException;
import java.util.function.Function;
import java.util.stream.Stream;

/** Makes the calls of {@code store.ShardStore}, in its order, on the model. */
final class ModelShardStore extends ModelTableStore {
    private final Link home;
    private final ModelLayouts layouts;
    private final int layout;
    private final int shard;
    private int findings;
    private boolean surveyedSinceLook;
    private Owner admitted;

    ModelShardStore(Link link, Promises promises, ModelLayouts layouts, int shard) {
        super(link, promises);
        this.home = link.to(layouts.home);
        this.layouts = layouts;
        this.layout = layouts.last;
        this.shard = shard;
    }

    @Override
    public Look look(Session session) throws IOException {
        Look look = super.look(session);
        surveyedSinceLook = false;
        Owner owner = session.owner();
        if (!owner.equals(admitted)) {
            if (home.call("layout", server -> layouts.last) != layout && link.world.keeps(Safeguard.LAYOUT)) {
                throw new MovedException("The shards have changed");
            }
            if (isSurveyed()
                    && !home.call("surveys", server -> layouts.findings(layout)).containsKey(shard)) {
                survey(owner);
            }
            admitted = owner;
        }
        return look;
    }

    private boolean isSurveyed() {
        return link.world.scenario.setting() == Setting.SPLIT && layout > 1;
    }

    @Override
    public void read(Definition definition, RowRange range, RowSink sink) throws IOException {
        super.read(definition, range, sink);
        Owner owner = admitted;
        if (!isSurveyed() || owner == null) {
            return;
        }
        if (range.afterBlock() != RowRange.ANY_BLOCK || !range.skippedParts().isEmpty()) {
            if (hasStrays(table -> table.rowsIn(range).stream().filter(StoredRow::exists))) {
                record(owner, ++findings, true);
            }
        } else if (!surveyedSinceLook) {
            survey(owner);
        }
    }

    private void survey(Owner owner) throws IOException {
        int before = ++findings;
        boolean mayRemember = link.world.scenario.options().forever() && layout != layouts.first;
        boolean strays = mayRemember || hasStrays(ModelTable::visibleRows);
        record(owner, strays ? ++findings : before, strays);
        surveyedSinceLook = true;
    }

    private boolean hasStrays(Function<ModelTable, Stream<StoredRow>> rows) throws IOException {
        return link.call(
                "strays",
                server -> rows.apply(server.existingTable())
                        .anyMatch(row -> ModelLayouts.shardOf(row.key(), layout) != shard));
    }

    private void record(Owner owner, int count, boolean strays) throws IOException {
        // A key that is remembered forever outlasts its row, so there a finding of strays is final.
        long version = strays && link.world.scenario.options().forever()
                ? Long.MAX_VALUE
                : (owner.epoch() << Integer.SIZE) + count;
        home.call("record survey of shard " + shard, server -> {
            layouts.record(layout, shard, version, strays);
            return strays;
        });
    }
}
