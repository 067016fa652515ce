package io.hapax.simulation;

import io.hapax.rows.Batch;
import io.hapax.rows.InsertFormat;
import io.hapax.rows.Keys;
import io.hapax.types.TableSchema;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.BitSet;
import java.util.List;
import java.util.Map;

/** One client's insert, of a single batch. On the wire a row is just its id. */
final class Request implements Batch {
    final Gateway gateway;
    final List<Row> rows;
    final TableSchema schema;
    final long arrivedAt;
    final long arrivedSecond;
    final long arrivedNanos;

    /** The tick of the last change that the gateway had been told of. */
    final long toldAt;

    boolean answered;
    boolean isAllNew;
    int landedRows;

    private final World world;
    private final Keys keys;
    private final InsertFormat shape;
    private final int sizeBytes;

    Request(World world, Gateway gateway, List<Row> rows, TableSchema schema) {
        this.world = world;
        this.gateway = gateway;
        this.rows = rows;
        this.schema = schema;
        this.arrivedAt = world.timeline.tick();
        this.arrivedSecond = world.seconds();
        this.arrivedNanos = world.timeline.nanos();
        this.toldAt = gateway.toldAt;
        this.keys = Row.encode(rows.stream().mapToInt(Row::key), schema);
        this.shape = new InsertFormat(
                List.of(),
                world.dice.chance(0.8) ? "JSON" : "CSV",
                ByteBuffer.allocate(0),
                world.strikes(Fault.RELOAD, 0.3) ? Map.of(InsertFormat.RELOAD, "1") : Map.of());
        // Large ones open more lanes, and fill a commit.
        this.sizeBytes = world.dice.oneOf(100, 100, 100, 1 << 20, 4 << 20);
    }

    @Override
    public InsertFormat format() {
        return shape;
    }

    @Override
    public Keys keys() {
        return keys;
    }

    @Override
    public int sizeBytes() {
        return sizeBytes;
    }

    @Override
    public void write(BitSet chosen, OutputStream out) throws IOException {
        world.check(!answered, "%s was read after its answer", this);
        for (int row : chosen.stream().toArray()) {
            new DataOutputStream(out).writeInt(rows.get(row).id());
        }
    }

    @Override
    public String toString() {
        return "request " + arrivedAt + rows;
    }
}
