package io.hapax.store.table;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.sql.Tokenizer;
import io.hapax.store.server.SqlIdentifiers;
import io.hapax.store.server.TableInfo;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** Reads a table's TTL from its engine clause, as ClickHouse has formatted it. */
public final class TtlRules {
    private TtlRules() {}

    public static boolean deletesRows(TableInfo table) {
        return dueCondition(table.engineClause()).isPresent();
    }

    /** The condition under which the TTL deletes a row now; empty if it only moves or recompresses rows, or there is none. */
    public static Optional<String> dueCondition(String engineClause) {
        byte[] text = engineClause.getBytes(UTF_8);
        var tokens = new Tokenizer(text, 0, text.length, true);
        tokens.next();
        skipTo(tokens, false, "TTL", "SETTINGS");
        var rules = new ArrayList<String>();
        while (tokens.accept("TTL") || tokens.accept(',')) {
            String time = skipTo(text, tokens, "DELETE", "WHERE", "TO", "RECOMPRESS", "GROUP", "SETTINGS");
            tokens.accept("DELETE");
            boolean deletes = !tokens.isAny("TO", "RECOMPRESS", "GROUP");
            skipTo(tokens, true, "WHERE", "SETTINGS");
            String where = tokens.accept("WHERE") ? skipTo(text, tokens, "SETTINGS") : "1";
            if (deletes) {
                rules.add("((%s) <= now() AND (%s))".formatted(time, where));
            }
        }
        return rules.isEmpty() ? Optional.empty() : Optional.of(String.join(" OR ", rules));
    }

    /** Returns the text that it skips. Its first token may be a column with a keyword's name. */
    private static String skipTo(byte[] text, Tokenizer tokens, String... keywords) {
        int start = tokens.start();
        if (tokens.isName()) {
            tokens.next();
        }
        skipTo(tokens, true, keywords);
        return new String(text, start, tokens.previousEnd() - start, UTF_8);
    }

    /** ClickHouse writes keywords in capitals, so a column named {@code ttl} is not one. */
    private static void skipTo(Tokenizer tokens, boolean orComma, String... keywords) {
        for (int depth = 0; tokens.hasToken(); tokens.next()) {
            if (depth == 0
                    && ((orComma && tokens.is(','))
                            || (tokens.isAny(keywords) && List.of(keywords).contains(tokens.text())))) {
                return;
            }
            depth += SqlIdentifiers.nesting(tokens);
        }
    }
}
