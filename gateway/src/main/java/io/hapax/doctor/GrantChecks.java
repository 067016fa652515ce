package io.hapax.doctor;

import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** Finds the grants that the service account lacks. The manual lists the same ones. */
record GrantChecks(ExaminedServer server) {
    private static final String GATEWAY = """
            CREATE DATABASE, CREATE TABLE, SELECT, INSERT, ALTER DELETE ON hapax.*
            CREATE TEMPORARY TABLE, CREATE ARBITRARY TEMPORARY TABLE ON *.*
            SELECT ON system.parts system.mutations system.errors system.processes
            TABLE ENGINE ON MergeTree ReplacingMergeTree Memory StripeLog""";
    private static final String REPLICAS = """
            DROP TABLE, SYSTEM SYNC REPLICA ON hapax.*
            SELECT ON system.macros system.replicas system.zookeeper system.replicated_merge_tree_settings
            TABLE ENGINE ON ReplicatedMergeTree ReplicatedReplacingMergeTree""";
    private static final String SHARDS = """
            SELECT ON system.clusters system.macros
            READ ON REMOTE""";
    private static final String FEATURES = """
            DROP TABLE, TRUNCATE, ALTER TABLE, OPTIMIZE ON hapax.*
            SELECT ON system.detached_tables system.detached_parts system.parts_columns""";
    private static final String ROW_POLICIES = """
            SHOW ROW POLICIES ON *.*
            SELECT ON system.row_policies""";

    Finding gateway() throws IOException {
        return lacking("that the gateway needs", missing(GATEWAY))
                .orElse(Finding.ok("The account has the grants that the gateway needs."));
    }

    /** For guarded tables, their views, and the views' targets. */
    Optional<Finding> tables(Collection<TableName> tables) throws IOException {
        return lacking(
                "on guarded tables or their views",
                missing("SELECT, INSERT", tables.stream().map(TableName::quoted)));
    }

    Optional<Finding> replicas(Collection<TableName> tables) throws IOException {
        List<String> missing = missing(REPLICAS);
        missing.addAll(missing("SYSTEM SYNC REPLICA", tables.stream().map(TableName::quoted)));
        return lacking("for replicated tables", missing);
    }

    Optional<Finding> shards() throws IOException {
        return lacking("for Distributed tables", missing(SHARDS));
    }

    Optional<Finding> features(String database) throws IOException {
        List<String> missing = missing(
                "CREATE TABLE, CREATE VIEW, DROP TABLE, DROP VIEW, TRUNCATE, ALTER TABLE, OPTIMIZE",
                Stream.of(Sql.identifier(database) + ".*"));
        missing.addAll(missing(FEATURES));
        return Finding.note("Optional features, such as the audit and primary-key tables, need more grants:")
                .ifAny(missing);
    }

    Optional<Finding> rowPolicies() throws IOException {
        return Finding.note("Row policies were not checked, since the account may not list them. Run:")
                .ifAny(missing(ROW_POLICIES));
    }

    private Optional<Finding> lacking(String purpose, List<String> missing) {
        return Finding.warning("The account " + server.user() + " lacks grants " + purpose + ". Run:")
                .ifAny(missing);
    }

    /** Each line lists privileges, and the objects on which they are needed. */
    private List<String> missing(String lines) throws IOException {
        var statements = new ArrayList<String>();
        for (String line : lines.lines().toList()) {
            String[] grant = line.split(" ON ", 2);
            statements.addAll(missing(grant[0], Stream.of(grant[1].split(" ", -1))));
        }
        return statements;
    }

    private List<String> missing(String privileges, Stream<String> objects) throws IOException {
        var statements = new ArrayList<String>();
        for (String object : objects.toList()) {
            var absent = new ArrayList<String>();
            for (String privilege : privileges.split(", ", -1)) {
                if (!server.isGranted(privilege + " ON " + object)) {
                    absent.add(privilege);
                }
            }
            if (!absent.isEmpty()) {
                statements.add("GRANT %s ON %s TO %s;"
                        .formatted(String.join(", ", absent), object, Sql.identifier(server.user())));
            }
        }
        return statements;
    }
}
