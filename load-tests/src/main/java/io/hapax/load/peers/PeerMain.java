package io.hapax.load.peers;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Request;
import io.hapax.load.rig.BlockingServer;
import io.hapax.load.rig.BlockingServer.Answer;
import io.hapax.load.rig.Endpoint;
import io.hapax.load.rig.Tables;
import io.hapax.load.traffic.Billing;
import io.hapax.rows.Batch;
import io.hapax.sql.TableName;
import io.hapax.types.TableSchema;
import io.vertx.core.Vertx;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.util.BitSet;
import java.util.List;
import java.util.stream.Collectors;

/**
 * A peer's process: it takes billing rows by POST and passes on the new ones, with the gateway's scanner and ClickHouse
 * client. A GET gives the store's version. Keys are recorded before their rows are stored and nothing repairs that after
 * a failure, so a peer does less than the gateway.
 */
final class PeerMain {
    private final ClickHouse clickHouse;
    private final TableName table;
    private final TableSchema schema;

    private PeerMain(Endpoint target, TableName table) throws IOException, InterruptedException {
        this.clickHouse = new ClickHouse(Vertx.vertx(), target.url(), target.account());
        this.table = table;
        this.schema = Tables.schema(target, table, Billing.KEY);
    }

    /** Takes the peer, its port, its store's port, ClickHouse's URL, the database and table, and the keys to load. */
    public static void main(String[] arguments) throws Exception {
        Endpoint target = Endpoint.inherited(URI.create(arguments[3]));
        int storePort = Integer.parseInt(arguments[2]);
        long keys = Long.parseLong(arguments[6]);
        var peer = new PeerMain(target, new TableName(arguments[4], arguments[5]));
        BlockingServer.Handler handler = switch (Peer.valueOf(arguments[0])) {
            case REDIS -> peer.filteringBy(new RedisSet(storePort), keys);
            case ROCKSDB -> peer.filteringBy(new RocksStore(Path.of("rocksdb")), keys);
            case POSTGRESQL ->
                peer.filteringBy(new PostgresIndex(storePort, target.account().password()), keys);
            case MONGODB -> peer.filteringBy(new MongoIndex(storePort), keys);
            case ANTI_JOIN -> (exchange, body) -> Answer.ok(body.length == 0 ? "" : peer.antiJoin(body));
        };
        var unused = new BlockingServer(Integer.parseInt(arguments[1]), handler);
    }

    private BlockingServer.Handler filteringBy(KeyStore store, long keys) throws Exception {
        store.load(keys);
        String version = store.version();
        return (exchange, body) -> {
            if (body.length == 0) {
                return Answer.ok(version);
            }
            Batch batch = Tables.scan(Billing.FORMAT, schema, List.of(), body);
            BitSet fresh;
            synchronized (store) {
                fresh = store.claim(batch.keys());
            }
            Request insert = Request.of("INSERT INTO " + table.quoted() + " FORMAT " + Billing.FORMAT)
                    .with("async_insert", "0")
                    .body(out -> batch.write(fresh, out));
            return Answer.ok(fresh.isEmpty() ? "" : clickHouse.text(insert));
        };
    }

    /** One at a time, since two at once would not see each other's rows. The batch is the side that is hashed. */
    private synchronized String antiJoin(byte[] rows) throws IOException {
        String structure = schema.columns().stream()
                .map(column -> column.name() + " " + column.type())
                .collect(Collectors.joining(", "));
        String sql = """
                INSERT INTO %1$s SELECT * FROM batch
                WHERE metric_id NOT IN (SELECT metric_id FROM %1$s WHERE metric_id IN (SELECT metric_id FROM batch))""".formatted(table.quoted());
        return clickHouse.text(Request.of(sql)
                .with("batch_structure", structure)
                .with("batch_format", Billing.FORMAT)
                .header("Content-Type", "multipart/form-data; boundary=rows")
                .body(out -> {
                    out.write("--rows\r\nContent-Disposition: form-data; name=\"batch\"; filename=\"batch\"\r\n\r\n"
                            .getBytes(UTF_8));
                    out.write(rows);
                    out.write("\r\n--rows--\r\n".getBytes(UTF_8));
                }));
    }
}
