package io.hapax.simulation;

import io.hapax.api.MovedException;
import io.hapax.parts.Definition;
import io.hapax.parts.PartFilter;
import io.hapax.parts.TableSnapshot;
import io.hapax.protocol.Session;
import io.hapax.protocol.WriterEpoch;
import java.io.IOException;

/** Makes the calls of {@code store.ShardStore}, in its order, on the model. */
final class ModelShardStore extends ModelTableStore {
    private final Link home;
    private final ModelLayouts layouts;
    private final int layout;
    private final int shard;
    private int findings;

    private WriterEpoch admitted;

    ModelShardStore(Link link, Promises promises, ModelLayouts layouts, int shard) {
        super(link, promises);
        this.home = link.to(layouts.home);
        this.layouts = layouts;
        this.layout = layouts.last;
        this.shard = shard;
    }

    @Override
    public TableSnapshot snapshot(Session session) throws IOException {
        TableSnapshot snapshot = super.snapshot(session);
        WriterEpoch owner = session.epoch();
        if (!owner.equals(admitted)) {
            if (home.call("layout", server -> layouts.last) != layout && link.world.keeps(Safeguard.LAYOUT)) {
                throw new MovedException("The shards have changed");
            }
            if (isSurveyed()
                    && !home.call("surveys", server -> layouts.findings(layout)).containsKey(shard)) {
                survey(owner, snapshot.definition());
            }
            admitted = owner;
        }
        return snapshot;
    }

    private boolean isSurveyed() {
        return link.world.scenario.setting() == Setting.SPLIT && layout > 1;
    }

    @Override
    public void read(TableSnapshot snapshot, PartFilter parts, KeySink sink) throws IOException {
        super.read(snapshot, parts, sink);
        WriterEpoch owner = admitted;
        if (!isSurveyed() || owner == null) {
            return;
        }
        if (parts.equals(PartFilter.ALL)) {
            survey(owner, snapshot.definition());
        } else if (hasStrays(parts)) {
            record(owner, ++findings, true, snapshot.definition());
        }
    }

    private void survey(WriterEpoch owner, Definition table) throws IOException {
        int before = ++findings;
        boolean strays = (keysOutliveRows(table) && layout != layouts.first) || hasStrays(PartFilter.ALL);
        record(owner, strays ? ++findings : before, strays, table);
    }

    private boolean keysOutliveRows(Definition table) {
        return link.world.scenario.options().forever()
                || table.expires()
                || !table.views().isEmpty();
    }

    private boolean hasStrays(PartFilter parts) throws IOException {
        return link.call(
                "strays",
                server -> server.existingTable()
                        .selected(parts)
                        .flatMap(ModelPart::visibleRows)
                        .anyMatch(row -> ModelLayouts.shardOf(row.key(), layout) != shard));
    }

    private void record(WriterEpoch owner, int count, boolean strays, Definition table) throws IOException {
        long version = strays && keysOutliveRows(table) ? Long.MAX_VALUE : (owner.number() << Integer.SIZE) + count;
        home.call("record survey of shard " + shard, server -> {
            layouts.record(layout, shard, version, strays);
            return strays;
        });
    }
}
