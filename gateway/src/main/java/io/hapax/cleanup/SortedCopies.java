package io.hapax.cleanup;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.api.UnavailableException;
import io.hapax.store.server.BinaryRows;
import io.hapax.types.BinaryValues;
import io.hapax.types.ColumnType;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;

/** Reads rows of (shard, offset, part, key) that are sorted by key, and plans to remove all but each key's first. */
final class SortedCopies implements BinaryRows.RowSink {
    static final BinaryRows.RowEnd ROW_END = BinaryRows.endOf(Stream.of("UInt32", "UInt64", "String", "String")
            .map(ColumnType::parse)
            .toList());

    private final List<ShardPlan> plans;
    private byte[] lastKey = {};

    SortedCopies(List<ShardPlan> plans) {
        this.plans = plans;
    }

    @Override
    public boolean accept(byte[] bytes, int from, int to) throws UnavailableException {
        ByteBuffer row = ByteBuffer.wrap(bytes, from, to - from).order(ByteOrder.LITTLE_ENDIAN);
        int shard = row.getInt();
        long offset = row.getLong();
        int nameStart = BinaryValues.varintEnd(bytes, row.position());
        int keyStart = BinaryValues.skipString(bytes, row.position(), to);
        String part = new String(bytes, nameStart, keyStart - nameStart, UTF_8);
        if (shard > plans.size()) {
            throw new UnavailableException("The cluster has gained a shard");
        }
        if (Arrays.equals(bytes, keyStart, to, lastKey, 0, lastKey.length)) {
            plans.get(shard - 1).remove(part, offset);
        } else {
            plans.get(shard - 1).keep(part);
            lastKey = Arrays.copyOfRange(bytes, keyStart, to);
        }
        return true;
    }
}
