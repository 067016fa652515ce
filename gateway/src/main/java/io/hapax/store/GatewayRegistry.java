package io.hapax.store;

import io.hapax.cluster.Registry;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.List;

/** {@code hapax.gateways}. */
record GatewayRegistry(Backend backend) implements Registry {
    static final TableName TABLE = new TableName("hapax", "gateways");

    /** A gateway that is stopping does not wait long for a ClickHouse that is down. */
    private static final Duration TIMEOUT = Duration.ofSeconds(5);

    @Override
    public List<Member> members() throws IOException {
        backend.synchronizeState(TABLE.table());
        return backend
                .rows("SELECT id, url, public_key, certificate FROM hapax.gateways FINAL WHERE NOT gone", TIMEOUT)
                .stream()
                .map(row ->
                        new Member(row.getString(0), URI.create(row.getString(1)), row.getString(2), row.getString(3)))
                .toList();
    }

    @Override
    public void enrol(Member member) throws IOException {
        record(member, false);
    }

    @Override
    public void strikeOff(Member member) throws IOException {
        record(member, true);
    }

    private void record(Member member, boolean gone) throws IOException {
        String sql = "INSERT INTO hapax.gateways (id, url, public_key, certificate, gone) VALUES (%s, %s, %s, %s, %b)"
                .formatted(
                        Sql.literal(member.id()),
                        Sql.literal(member.url().toString()),
                        Sql.literal(member.publicKey()),
                        Sql.literal(member.certificate()),
                        gone);
        backend.execute(backend.write(sql).timeout(TIMEOUT));
    }
}
