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

    /** The findings on one table, which is not guardable if it, its key or the server is unsupported. */
    public record TableFindings(boolean guardable, List<Finding> findings) {}

    /** Adds its findings to the list. */
    private interface Check {
        void run() throws IOException;
    }

    private final ExaminedServer server;
    private final Diagnostics diagnostics;
    private final GrantChecks grants;
    private final List<Finding> findings = new ArrayList<>();
    private final Set<TableName> written = new LinkedHashSet<>();

    /** False to leave out the tables that have nothing to do with the candidate. */
    private final boolean allTables;

    private boolean guardable;

    private Doctor(ClickHouse http, Catalog catalog, boolean allTables) {
        this.allTables = allTables;
        server = new ExaminedServer(http);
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
        var doctor = new Doctor(http, catalog, true);
        doctor.run(replicated, candidate);
        return List.copyOf(doctor.findings);
    }

    /** As {@link #examine}, but the findings name no table other than the candidate, its views and their targets. */
    public static TableFindings examineTable(ClickHouse http, Catalog catalog, boolean replicated, Candidate candidate)
            throws IOException {
        var doctor = new Doctor(http, catalog, false);
        doctor.run(replicated, Optional.of(candidate));
        return new TableFindings(doctor.guardable, List.copyOf(doctor.findings));
    }

    private void run(boolean replicated, Optional<Candidate> candidate) throws IOException {
        var basics = new ServerChecks(server);
        var sessions = new SessionChecks(server);
        // After an error in one of these three, the later checks would fail for the same reason.
        if (fails("the version", () -> findings.add(basics.version()))
                || fails("the account's profile", () -> findings.add(basics.pinnedSettings()))
                || fails("the route to the server", () -> findings.add(sessions.route()))) {
            return;
        }
        check("sessions", () -> findings.add(sessions.sessions()));
        check("the clock", () -> findings.add(basics.clock()));
        if (replicated) {
            check("the session with Keeper", () -> findings.add(basics.failover()));
        }
        check("grants", () -> findings.add(grants.gateway()));
        check("the guarded tables", () -> checkTableGrants(replicated, candidate));
        var tables = new TableChecks(server, written, allTables);
        check("row policies", () -> findings.addAll(tables.rowPolicies()));
        check("async_insert", () -> tables.asyncInserts().ifPresent(findings::add));
        check("deduplication windows", () -> tables.deduplicationWindows().ifPresent(findings::add));
        check("block number columns", () -> tables.blockNumbers().ifPresent(findings::add));
        if (candidate.isPresent()) {
            TableName table = candidate.get().table();
            check("table " + table, () -> findings.addAll(checkCandidate(candidate.get())));
            check("optional grants", () -> grants.features(table.database()).ifPresent(findings::add));
        }
    }

    private void check(String subject, Check check) throws IOException {
        try {
            check.run();
        } catch (ClickHouseException refusal) {
            findings.add(Finding.warning("Could not check " + subject + ". ClickHouse said: " + refusal.getMessage()));
        }
    }

    private boolean fails(String subject, Check check) throws IOException {
        check(subject, check);
        return findings.stream().anyMatch(finding -> finding.severity() == Severity.ERROR);
    }

    private void checkTableGrants(boolean replicated, Optional<Candidate> candidate) throws IOException {
        var roots = new ArrayList<>(allTables ? guardedTables() : List.of());
        candidate.ifPresent(wanted -> roots.add(wanted.table()));
        List<TableName> withViews =
                server.tables("SELECT database, name FROM system.tables WHERE notEmpty(dependencies_table)");
        for (TableName table : roots) {
            written.addAll(withViews.contains(table) ? diagnostics.reachedFrom(table) : List.of(table));
        }
        grants.tables(written).ifPresent(findings::add);
        List<TableName> replicas = writtenWithEngine("Replicated%");
        if (replicated || !replicas.isEmpty()) {
            grants.replicas(replicas).ifPresent(findings::add);
        }
        if (!writtenWithEngine("Distributed").isEmpty()) {
            grants.shards().ifPresent(findings::add);
        }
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

    private List<Finding> checkCandidate(Candidate candidate) throws IOException {
        TableName table = candidate.table();
        if (!server.isGranted("SELECT ON " + table.quoted())) {
            return List.of(Finding.note("Run the doctor again once the account may read " + table + "."));
        }
        TableReport report;
        try {
            report = diagnostics.inspect(table, candidate.key());
        } catch (StoppedException unsupported) {
            return List.of(
                    Finding.warning(unsupported.getMessage() + ". Choose another table or key, or change the table."));
        } catch (IOException failure) {
            return List.of(Finding.warning("Could not check table " + table + ": " + failure.getMessage()));
        }
        guardable = true;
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
