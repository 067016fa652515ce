package io.hapax.load.rig;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.sql.TableName;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** The gateway as a user runs it: a process started by the launcher. */
public final class Gateway implements Service {
    private final Child process;
    private final Endpoint endpoint;

    /** Returns once it serves inserts. Its log goes beside its data directory. */
    public Gateway(Path data, Endpoint clickHouse) throws IOException, InterruptedException {
        this(data, clickHouse, Map.of());
    }

    public Gateway(Path data, Endpoint clickHouse, Map<String, String> variables)
            throws IOException, InterruptedException {
        this(data, List.of(clickHouse), variables);
    }

    /** @param replicas of one shard, under one account */
    public Gateway(Path data, List<Endpoint> replicas, Map<String, String> variables)
            throws IOException, InterruptedException {
        Endpoint clickHouse = replicas.get(0);
        var environment = new HashMap<>(clickHouse.environment());
        environment.putAll(variables);
        int port = Endpoint.freePort();
        List<String> command = List.of(
                Rig.home().resolve("hapax").toString(),
                "serve",
                "--port=" + port,
                "--data=" + data,
                "--clickhouse="
                        + replicas.stream()
                                .map(replica -> replica.url().toString())
                                .collect(Collectors.joining(",")));
        endpoint = clickHouse.onPort(port);
        process = new Child(data.resolveSibling(data.getFileName() + ".log"), command, environment);
        process.await(() -> endpoint.send("GET", "/admin/health", Map.of(), new byte[0]));
    }

    /** Returns once the table's keys have been read. */
    public void guard(TableName table, List<String> key) throws IOException, InterruptedException {
        guard(table, JsonObject.of("key", key));
    }

    public void guard(TableName table, JsonObject options) throws IOException, InterruptedException {
        byte[] body = options.encode().getBytes(UTF_8);
        process.await(() -> endpoint.send("PUT", "/admin/tables/" + table, Map.of(), body));
    }

    /** A guard outlives its gateway, and the next one on this ClickHouse would load it. */
    public void release(TableName table) throws IOException, InterruptedException {
        endpoint.send("DELETE", "/admin/tables/" + table, Map.of(), new byte[0]);
    }

    public JsonObject status(TableName table) throws IOException, InterruptedException {
        return new JsonObject(new String(endpoint.send("GET", "/admin/tables/" + table, Map.of(), new byte[0]), UTF_8));
    }

    public long indexBytes(TableName table) throws IOException, InterruptedException {
        return status(table).getLong("indexBytes");
    }

    public long activity(TableName table, String counter) throws IOException, InterruptedException {
        return status(table).getJsonObject("activity").getLong(counter);
    }

    /** Returns once the gateway has caught up with the table, and compared it with its keys. */
    public void verify(TableName table) throws IOException, InterruptedException {
        endpoint.send("POST", "/admin/tables/" + table + "/verify", Map.of(), new byte[0]);
    }

    public List<Lease> leases(TableName table) throws IOException, InterruptedException {
        return Lease.allIn(status(table));
    }

    @Override
    public Endpoint endpoint() {
        return endpoint;
    }

    @Override
    public Cpu cpu() {
        return new Cpu(List.of(process.pid()));
    }

    public Child process() {
        return process;
    }

    @Override
    public void close() {
        process.close();
    }
}
