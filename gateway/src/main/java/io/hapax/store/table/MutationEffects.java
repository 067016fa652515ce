package io.hapax.store.table;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.parts.Mutation.Effect;
import io.hapax.sql.Tokenizer;
import io.hapax.store.server.SqlIdentifiers;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;

/**
 * Tells what a mutation can do to a table's keys. One that it does not understand may do anything.
 *
 * @param keyInputs the key's columns, and those that ClickHouse computes any of them from
 */
public record MutationEffects(Set<String> keyInputs) {
    /** Begins the condition of a DELETE that leaves each key with a row or erased, so that the guard need not look again. */
    public static final String KEEPS_KEYS = "notEmpty('Hapax keeps the keys')";

    private static final Pattern CLEANUP =
            Pattern.compile("\\(?(DELETE|UPDATE _row_exists = 0) WHERE " + Pattern.quote(KEEPS_KEYS) + " AND ");
    private static final String ROW_EXISTS = "_row_exists";

    public static MutationEffects of(TableSchema schema) {
        var inputs = new HashSet<>(schema.key());
        for (int known = 0; known < inputs.size(); ) {
            known = inputs.size();
            schema.columns().stream()
                    .filter(column -> column.kind() == Column.Kind.MATERIALIZED && inputs.contains(column.name()))
                    .toList()
                    .forEach(column ->
                            inputs.addAll(SqlIdentifiers.of(column.expression()).names()));
        }
        return new MutationEffects(inputs);
    }

    /** @param command as {@code system.mutations} spells it, perhaps cut short */
    Effect ofCommand(String command) {
        if (CLEANUP.matcher(command).lookingAt()) {
            return Effect.EXPIRES;
        }
        byte[] text = command.getBytes(UTF_8);
        var tokens = new Tokenizer(text, 0, text.length, true);
        tokens.next();
        tokens.accept('(');
        if (tokens.is("DELETE")) {
            return Effect.DELETES;
        }
        if (tokens.accept("UPDATE")) {
            return ofAssignments(tokens);
        }
        tokens.next();
        if (tokens.is("TTL")) {
            return Effect.EXPIRES;
        }
        if (tokens.accept("COLUMN")) {
            boolean conditional = tokens.accept("IF") && tokens.accept("EXISTS");
            return tokens.isName() || conditional ? ofColumns(List.of(tokens.text())) : Effect.CHANGES_KEYS;
        }
        return tokens.isAny("INDEX", "PROJECTION", "STATISTICS", "DELETED", "PATCHES", "PARTS")
                ? Effect.NONE
                : Effect.CHANGES_KEYS;
    }

    private Effect ofAssignments(Tokenizer tokens) {
        var assigned = new ArrayList<String>();
        boolean startsAssignment = true;
        for (int depth = 0; tokens.hasToken(); tokens.next()) {
            if (depth == 0 && tokens.is("WHERE")) {
                return ofColumns(assigned);
            }
            if (startsAssignment) {
                assigned.add(tokens.text());
            }
            depth += SqlIdentifiers.nesting(tokens);
            startsAssignment = depth == 0 && tokens.is(',');
        }
        return Effect.CHANGES_KEYS;
    }

    /** Of writing these columns, as a patch part does. */
    Effect ofColumns(Collection<String> columns) {
        if (!Collections.disjoint(columns, keyInputs)) {
            return Effect.CHANGES_KEYS;
        }
        return columns.contains(ROW_EXISTS) ? Effect.DELETES : Effect.NONE;
    }
}
