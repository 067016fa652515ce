package io.hapax.load.rig;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.sql.TableName;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** The gateway as a user runs it: a process started by the launcher. */
public final class Gateway implements Service {
    private final Child process;
    private final Endpoint endpoint;

    /** Returns once it serves inserts. Its log goes beside its data directory. */
    public Gateway(Path data, Endpoint clickHouse) throws IOException, InterruptedException {
        int port = Endpoint.freePort();
        List<String> command = List.of(
                Rig.home().resolve("hapax").toString(),
                "serve",
                "--port=" + port,
                "--data=" + data,
                "--clickhouse=" + clickHouse.url());
        endpoint = clickHouse.onPort(port);
        process = new Child(data.resolveSibling(data.getFileName() + ".log"), command, clickHouse.environment());
        process.await(() -> endpoint.send("GET", "/admin/health", Map.of(), new byte[0]));
    }

    /** Returns once the table's keys have been read. */
    public void guard(TableName table, List<String> key) throws IOException, InterruptedException {
        byte[] body = JsonObject.of("key", key).encode().getBytes(UTF_8);
        process.await(() -> endpoint.send("PUT", "/admin/tables/" + table, Map.of(), body));
    }

    /** A guard outlives its gateway, and the next one on this ClickHouse would load it. */
    public void release(TableName table) throws IOException, InterruptedException {
        endpoint.send("DELETE", "/admin/tables/" + table, Map.of(), new byte[0]);
    }

    public List<Lease> leases(TableName table) throws IOException, InterruptedException {
        byte[] status = endpoint.send("GET", "/admin/tables/" + table, Map.of(), new byte[0]);
        return Lease.allIn(new JsonObject(new String(status, UTF_8)));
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
