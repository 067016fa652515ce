package io.hapax.store.state;

import io.hapax.cluster.Registry;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.server.Replication;
import io.hapax.store.server.ServerConnection;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.List;

/** {@code hapax.gateways}. */
public record GatewayRegistry(ServerConnection server) implements Registry {
    public static final TableName TABLE = new TableName("hapax", "gateways");

    /** A gateway that is stopping does not wait long for a ClickHouse that is down. */
    private static final Duration TIMEOUT = Duration.ofSeconds(5);

    @Override
    public List<Member> members() throws IOException {
        if (server.replicaSet().isReplicated()) {
            // A gateway that is missing from the list is still fenced, so a replica that is down need not be waited
            // for.
            var unused = new Replication(server, TABLE).awaitLive();
        }
        return server
                .rows("SELECT id, url, public_key, certificate FROM hapax.gateways FINAL WHERE NOT gone", TIMEOUT)
                .stream()
                .map(row ->
                        new Member(row.getString(0), URI.create(row.getString(1)), row.getString(2), row.getString(3)))
                .toList();
    }

    @Override
    public void register(Member member) throws IOException {
        insert("(id, url, public_key, certificate) VALUES (%s, %s, %s, %s)"
                .formatted(
                        Sql.literal(member.id()),
                        Sql.literal(member.url().toString()),
                        Sql.literal(member.publicKey()),
                        Sql.literal(member.certificate())));
    }

    @Override
    public void deregister(String id) throws IOException {
        insert("(id, gone) VALUES (" + Sql.literal(id) + ", true)");
    }

    private void insert(String row) throws IOException {
        server.writeState(
                TABLE.table(), server.write("INSERT INTO hapax.gateways " + row).timeout(TIMEOUT));
    }
}
