package io.hapax.doctor;

import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.stream.Stream;

/** Finds the grants that the service account lacks. {@code docs/operations.md} lists the same ones. */
record GrantChecks(Server server) {
    /** Some privileges on one object, which is written as in a GRANT. */
    private record Grant(List<String> privileges, String object) {
        static Grant of(String privileges, String object) {
            return new Grant(List.of(privileges.split(", ", -1)), object);
        }

        static Stream<Grant> toRead(String... systemTables) {
            return Stream.of(systemTables).map(table -> of("SELECT", "system." + table));
        }

        static Stream<Grant> toCreate(String... engines) {
            return Stream.of(engines).map(engine -> of("TABLE ENGINE", engine));
        }
    }

    Finding gateway() throws IOException {
        List<String> missing = missing(
                Stream.of(
                        Grant.of("CREATE DATABASE, CREATE TABLE, SELECT, INSERT, ALTER DELETE", "hapax.*"),
                        Grant.of("CREATE TEMPORARY TABLE, CREATE ARBITRARY TEMPORARY TABLE", "*.*")),
                Grant.toRead("parts", "mutations", "errors", "processes"),
                Grant.toCreate("MergeTree", "ReplacingMergeTree", "Memory", "StripeLog"));
        return missing.isEmpty()
                ? Finding.ok("The account has the grants that the gateway needs.")
                : lacking("that the gateway needs", missing).get(0);
    }

    /** For guarded tables, their views, and the views' targets. */
    List<Finding> tables(Collection<TableName> tables) throws IOException {
        return lacking(
                "on guarded tables or their views",
                missing(tables.stream().map(table -> Grant.of("SELECT, INSERT", table.quoted()))));
    }

    List<Finding> replicas(Collection<TableName> tables) throws IOException {
        return lacking(
                "for replicated tables",
                missing(
                        Stream.of(Grant.of("DROP TABLE, SYSTEM SYNC REPLICA", "hapax.*")),
                        tables.stream().map(table -> Grant.of("SYSTEM SYNC REPLICA", table.quoted())),
                        Grant.toRead("macros", "replicas", "zookeeper", "replicated_merge_tree_settings"),
                        Grant.toCreate("ReplicatedMergeTree", "ReplicatedReplacingMergeTree")));
    }

    List<Finding> shards() throws IOException {
        return lacking(
                "for Distributed tables",
                missing(Grant.toRead("clusters", "macros"), Stream.of(Grant.of("READ", "REMOTE"))));
    }

    /** For the features that a guard can do without. */
    List<Finding> features(String database) throws IOException {
        String tables = Sql.identifier(database) + ".*";
        List<String> missing = missing(
                Stream.of(
                        Grant.of(
                                "CREATE TABLE, CREATE VIEW, DROP TABLE, DROP VIEW, TRUNCATE, ALTER TABLE, OPTIMIZE",
                                tables),
                        Grant.of("ALTER SETTINGS", "hapax.*")),
                Grant.toRead("detached_tables", "detached_parts", "parts_columns"));
        return missing.isEmpty()
                ? List.of()
                : List.of(Finding.note("Optional features, such as the audit and primary-key tables, need more grants:")
                        .withStatements(missing));
    }

    List<String> missingForRowPolicies() throws IOException {
        return missing(Stream.of(Grant.of("SHOW ROW POLICIES", "*.*")), Grant.toRead("row_policies"));
    }

    private List<Finding> lacking(String purpose, List<String> missing) {
        return missing.isEmpty()
                ? List.of()
                : List.of(Finding.warning("The account " + server.user() + " lacks grants " + purpose + ". Run:")
                        .withStatements(missing));
    }

    @SafeVarargs
    private List<String> missing(Stream<Grant>... groups) throws IOException {
        var statements = new ArrayList<String>();
        for (Stream<Grant> group : groups) {
            for (Grant grant : group.toList()) {
                var privileges = new ArrayList<String>();
                for (String privilege : grant.privileges) {
                    if (!server.isGranted(privilege + " ON " + grant.object)) {
                        privileges.add(privilege);
                    }
                }
                if (!privileges.isEmpty()) {
                    statements.add("GRANT %s ON %s TO %s;"
                            .formatted(String.join(", ", privileges), grant.object, Sql.identifier(server.user())));
                }
            }
        }
        return statements;
    }
}
