package io.hapax.store.table;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.api.StoppedException;
import io.hapax.sql.Token;
import io.hapax.sql.Tokenizer;
import io.hapax.store.server.SqlIdentifiers;
import io.hapax.store.server.TableInfo;
import io.hapax.store.server.TableInfo.Described;
import io.hapax.types.Column;
import io.hapax.types.ColumnType;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** Checks that a table can be guarded: no merge or TTL may fold or blank a key. */
public final class Eligibility {
    private static final Set<String> VIRTUAL_COLUMNS = Set.of("_part", "_partition_id", "_row_exists");

    private Eligibility() {}

    /** Reports all problems in one error. */
    static void check(TableInfo table, List<Described> columns, List<String> key) throws StoppedException {
        var problems = new ArrayList<String>();
        engineProblem(table, key).ifPresent(problems::add);
        for (String name : key) {
            columns.stream()
                    .filter(described -> described.column().name().equals(name))
                    .findFirst()
                    .map(Eligibility::keyProblem)
                    .orElse(Optional.of("does not exist"))
                    .ifPresent(problem -> problems.add("key column '" + name + "' " + problem));
        }
        columns.stream()
                .map(described -> described.column().name())
                .filter(VIRTUAL_COLUMNS::contains)
                .forEach(name -> problems.add("its column '" + name + "' hides one that the gateway reads"));
        if (!problems.isEmpty()) {
            throw refusal(table, String.join("; ", problems));
        }
    }

    /**
     * Why dropping repeated keys defeats the table's purpose. Earlier releases guarded such tables, and their guards go on, so
     * this refuses only a guard that begins to drop rows.
     */
    static Optional<String> objection(TableInfo table) {
        return table.engine().endsWith("ReplacingMergeTree") && hasVersionColumn(table.engineClause())
                ? Optional.of("its engine " + table.engine() + " has a version column, so a later row of a key is an"
                        + " update or a delete, which a guard drops as a duplicate. Leave the table unguarded and read it"
                        + " with FINAL, or use a primary-key table with 'table.merge-engine' = 'versioned'")
                : Optional.empty();
    }

    public static void checkForNewGuard(TableInfo table) throws StoppedException {
        Optional<String> objection = objection(table);
        if (objection.isPresent()) {
            throw refusal(table, objection.get());
        }
    }

    private static StoppedException refusal(TableInfo table, String reason) {
        return new StoppedException("Table " + table.name() + " cannot be guarded: " + reason);
    }

    /** The engine's only other arguments are the strings that name a replica. */
    private static boolean hasVersionColumn(String engineClause) {
        byte[] bytes = engineClause.getBytes(UTF_8);
        var tokens = new Tokenizer(bytes, 0, bytes.length, true).peek().peek();
        if (!tokens.accept('(')) {
            return false;
        }
        while (tokens.token() == Token.STRING || tokens.is(',')) {
            tokens.next();
        }
        return tokens.isName();
    }

    private static Optional<String> engineProblem(TableInfo table, List<String> key) {
        String engine = table.engine().replaceFirst("^Replicated", "");
        if (table.name().database().equals("hapax") && !table.name().table().endsWith("$storage")) {
            return Optional.of("it holds the gateway's own state");
        }
        if (table.isDistributed()) {
            return Optional.of("it has become a Distributed table; guard it again");
        }
        if (engine.startsWith("Shared")) {
            return Optional.of("its engine is " + engine + ", whose servers the gateway cannot fence");
        }
        if (!table.partitionKey().isEmpty() && !table.engineClause().contains(" PARTITION BY ")) {
            return Optional.of("it was created with the old syntax, as in MergeTree(date, key, 8192), whose parts have"
                    + " other names. Copy it into a table with PARTITION BY and ORDER BY");
        }
        if (engine.equals("ReplacingMergeTree")) {
            if (!SqlIdentifiers.of(table.sortingKey()).listed().containsAll(key)) {
                return Optional.of("its sorting key (" + table.sortingKey()
                        + ") does not list every key column, so a merge could erase a key");
            }
        } else if (!engine.equals("MergeTree")) {
            return Optional.of("its engine is " + table.engine()
                    + (engine.endsWith("MergeTree")
                            ? ", which folds rows and so erases keys. " + instead(engine)
                            : ", not MergeTree"));
        }
        return SqlIdentifiers.of(table.engineClause()).names().containsAll(Set.of("TTL", "GROUP"))
                ? Optional.of("its TTL has a GROUP BY, which folds rows and so erases keys")
                : Optional.empty();
    }

    private static String instead(String foldingEngine) {
        return switch (foldingEngine) {
            case "CollapsingMergeTree", "VersionedCollapsingMergeTree", "CoalescingMergeTree" ->
                "Leave the table unguarded, or keep each key's current row in a primary-key table";
            default -> "Guard a MergeTree of the single events, and fill this one through a materialized view";
        };
    }

    private static Optional<String> keyProblem(Described described) {
        Column column = described.column();
        if (!column.stored()) {
            return Optional.of("is " + column.kind() + ", so it is not stored");
        }
        if (described.expires()) {
            return Optional.of("has a TTL, which would blank it");
        }
        return ColumnType.parse(column.type()).keyProblem().map(problem -> "is unfit: " + problem);
    }
}
