package io.hapax.store.distributed;

import io.hapax.api.RefusedException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.rows.Keys;
import io.hapax.sharding.ShardingKey;
import io.hapax.store.server.ServerConnection;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Finds each row's shard. A row on the wrong shard would escape deduplication, so the gateway computes a {@link ShardingKey}
 * itself only after ClickHouse has given the same results for the first rows. Thread-safe.
 */
final class ShardSelector {
    private static final Logger LOG = LoggerFactory.getLogger(ShardSelector.class);

    /** With two shards, a wrong function passes with a chance of one in two for each distinct key. */
    private static final int ROWS_TO_CHECK = 100;

    private final ServerConnection home;
    private final ShardingSpec sharding;

    /** For each shard, the first remainder of the next. */
    private final long[] remainderEnds;

    private final AtomicLong checkedRows = new AtomicLong();
    private volatile boolean disagrees;

    ShardSelector(ServerConnection home, ShardingSpec sharding) {
        this.home = home;
        this.sharding = sharding;
        this.remainderEnds = IntStream.rangeClosed(1, sharding.shards().size())
                .mapToLong(sharding::firstRemainderOf)
                .toArray();
    }

    int[] shardsOf(Keys values, TableSchema schema) throws IOException {
        if (remainderEnds.length == 1) {
            return new int[values.count()];
        }
        int[] shards = remainders(values, schema);
        Arrays.setAll(shards, row -> shardOf(shards[row]));
        return shards;
    }

    private int[] remainders(Keys values, TableSchema schema) throws IOException {
        Optional<ShardingKey> key = ShardingKey.parse(sharding.expression(), schema);
        if (key.isEmpty() || disagrees) {
            return query(values, schema);
        }
        int[] computed = key.get().remainders(values, remainderEnds[remainderEnds.length - 1]);
        if (key.get().isRandom() || checkedRows.get() >= ROWS_TO_CHECK) {
            return computed;
        }
        int[] queried = query(values, schema);
        if (!Arrays.equals(computed, queried)) {
            LOG.warn(
                    "ClickHouse computes {} differently than the gateway, and is asked for each batch",
                    sharding.expression());
            disagrees = true;
        } else {
            checkedRows.addAndGet(queried.length);
        }
        return queried;
    }

    private int[] query(Keys values, TableSchema schema) throws IOException {
        Request request = home.read("SELECT " + sharding.remainderSql() + " FROM " + Request.KEYS + " FORMAT RowBinary")
                .with("max_threads", "1")
                .withKeys(schema.keyStructure(), values.bytes(), values.start(values.count()));
        try (Reply reply = home.http().send(request)) {
            byte[] body = reply.body().readAllBytes();
            var remainders = new int[values.count()];
            if (body.length != remainders.length * Integer.BYTES) {
                throw new IOException("ClickHouse gave the shards of another number of rows");
            }
            ByteBuffer.wrap(body).order(ByteOrder.LITTLE_ENDIAN).asIntBuffer().get(remainders);
            return remainders;
        } catch (ClickHouseException error) {
            throw RefusedException.of(error);
        }
    }

    private int shardOf(int remainder) {
        int shard = 0;
        while (Integer.toUnsignedLong(remainder) >= remainderEnds[shard]) {
            shard++;
        }
        return shard;
    }
}
