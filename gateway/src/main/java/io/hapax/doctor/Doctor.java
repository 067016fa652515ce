package io.hapax.doctor;

import io.hapax.api.StoppedException;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.doctor.Finding.Severity;
import io.hapax.sql.TableName;
import io.hapax.store.server.Catalog;
import io.hapax.tables.Diagnostics;
import io.hapax.tables.Diagnostics.TableReport;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** Runs every check on one server. It only reads, and closes the sessions that it opens. */
public final class Doctor {
    /** A table that someone means to guard, and the columns of its key. */
    public record Candidate(TableName table, List<String> key) {}

    private interface Check {
        List<Finding> run() throws IOException;
    }

    private final Server server;
    private final Diagnostics diagnostics;
    private final GrantChecks grants;
    private final List<Finding> findings = new ArrayList<>();
    private final Set<TableName> written = new LinkedHashSet<>();

    private Doctor(ClickHouse http, Catalog catalog) {
        server = new Server(http);
        diagnostics = new Diagnostics(http, catalog);
        grants = new GrantChecks(server);
    }

    /**
     * The findings, in the order of the checks.
     *
     * @param replicated whether the gateway is given this server as one of several replicas
     * @throws IOException if the server does not answer
     */
    public static List<Finding> examine(
            ClickHouse http, Catalog catalog, boolean replicated, Optional<Candidate> candidate) throws IOException {
        var doctor = new Doctor(http, catalog);
        doctor.run(replicated, candidate);
        return List.copyOf(doctor.findings);
    }

    private void run(boolean replicated, Optional<Candidate> candidate) throws IOException {
        var basics = new ServerChecks(server);
        var sessions = new SessionChecks(server);
        // After an error in one of these three, the later checks would fail for the same reason.
        if (fails("the version", () -> List.of(basics.version()))
                || fails("the account's profile", () -> List.of(basics.pinnedSettings()))
                || fails("the way to the server", () -> List.of(sessions.route()))) {
            return;
        }
        check("sessions", () -> List.of(sessions.sessions()));
        check("the clock", () -> List.of(basics.clock()));
        check("grants", () -> List.of(grants.gateway()));
        check("the guarded tables", () -> tableGrants(replicated, candidate));
        var tables = new TableChecks(server, written);
        check("row policies", tables::rowPolicies);
        check("async_insert", tables::asyncInserts);
        check("deduplication windows", tables::leftovers);
        if (candidate.isPresent()) {
            check("table " + candidate.get().table(), () -> judge(candidate.get()));
            check(
                    "optional grants",
                    () -> grants.features(candidate.get().table().database()));
        }
    }

    private void check(String subject, Check check) throws IOException {
        try {
            findings.addAll(check.run());
        } catch (ClickHouseException refusal) {
            findings.add(Finding.warning("Could not check " + subject + ". ClickHouse said: " + refusal.getMessage()));
        }
    }

    private boolean fails(String subject, Check check) throws IOException {
        check(subject, check);
        return findings.stream().anyMatch(finding -> finding.severity() == Severity.ERROR);
    }

    private List<Finding> tableGrants(boolean replicated, Optional<Candidate> candidate) throws IOException {
        var roots = new ArrayList<>(guardedTables());
        candidate.ifPresent(wanted -> roots.add(wanted.table()));
        List<TableName> withViews =
                server.tables("SELECT database, name FROM system.tables WHERE notEmpty(dependencies_table)");
        for (TableName table : roots) {
            written.addAll(withViews.contains(table) ? diagnostics.reachedFrom(table) : List.of(table));
        }
        var found = new ArrayList<>(grants.tables(written));
        List<TableName> replicas = writtenWithEngine("Replicated%");
        if (replicated || !replicas.isEmpty()) {
            found.addAll(grants.replicas(replicas));
        }
        if (!writtenWithEngine("Distributed").isEmpty()) {
            found.addAll(grants.shards());
        }
        return found;
    }

    private List<TableName> guardedTables() throws IOException {
        boolean readable = server.isGranted("SELECT ON hapax.guards")
                && server.value("EXISTS TABLE hapax.guards").equals("1");
        return readable
                ? server.tables("SELECT database, table FROM hapax.guards FINAL WHERE NOT released")
                : List.of();
    }

    private List<TableName> writtenWithEngine(String pattern) throws IOException {
        return server.tables("SELECT database, name FROM system.tables WHERE engine LIKE '" + pattern + "'").stream()
                .filter(written::contains)
                .toList();
    }

    private List<Finding> judge(Candidate candidate) throws IOException {
        TableName table = candidate.table();
        if (!server.isGranted("SELECT ON " + table.quoted())) {
            return List.of(Finding.note("Run the doctor again once the account may read " + table + "."));
        }
        TableReport report;
        try {
            report = diagnostics.inspect(table, candidate.key());
        } catch (StoppedException unfit) {
            return List.of(Finding.warning(unfit.getMessage() + ". Choose another table or key, or change the table."));
        } catch (IOException failure) {
            return List.of(Finding.warning("Could not check table " + table + ": " + failure.getMessage()));
        }
        var found = new ArrayList<Finding>();
        found.add(Finding.ok("Table " + table + " can be guarded on " + String.join(", ", candidate.key()) + "."));
        for (Diagnostics.View view : report.views()) {
            found.add(Finding.note(
                    ("The view %s fills %s, and will get each key once. It keeps counting rows that are later deleted from"
                                    + " the table, so such a row gets a 409 if it is sent again, unless it is reloaded on purpose or the guard remembers forever.")
                            .formatted(view.name(), view.target())));
        }
        if (report.hasTtl()) {
            found.add(
                    Finding.note(
                            "The table has a TTL. A key whose row has expired still counts as a duplicate,"
                                    + " and a view cannot be rebuilt from the table. To bound the gateway's keys, guard it with --remember 30d or the like."));
        }
        if (!report.shards().isEmpty()) {
            found.add(Finding.note("The gateway will write to the shards directly. Run the doctor on each of them too: "
                    + report.shards()));
        }
        return found;
    }
}
