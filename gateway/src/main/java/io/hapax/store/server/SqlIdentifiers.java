package io.hapax.store.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.sql.Tokenizer;
import java.util.HashSet;
import java.util.Locale;
import java.util.Set;

/**
 * The names in a piece of SQL that ClickHouse itself has formatted.
 *
 * @param names all that are not called, and {@code *} if it occurs
 * @param functions those that are called, in lower case
 * @param listed those that stand alone between its outermost commas
 */
public record SqlIdentifiers(Set<String> names, Set<String> functions, Set<String> listed) {
    public static SqlIdentifiers of(String sql) {
        var words = new SqlIdentifiers(new HashSet<>(), new HashSet<>(), new HashSet<>());
        byte[] bytes = sql.getBytes(UTF_8);
        var tokens = new Tokenizer(bytes, 0, bytes.length, true);
        int depth = 0;
        boolean startsItem = true;
        for (tokens.next(); tokens.hasToken(); tokens.next()) {
            Tokenizer next = tokens.peek();
            if (tokens.isName() && next.is('(')) {
                words.functions.add(tokens.text().toLowerCase(Locale.ROOT));
            } else if (tokens.isName() || tokens.is('*')) {
                words.names.add(tokens.text());
                if (startsItem && (!next.hasToken() || next.is(',') || next.is("DESC"))) {
                    words.listed.add(tokens.text());
                }
            }
            depth += nesting(tokens);
            startsItem = depth == 0 && tokens.is(',');
        }
        return words;
    }

    /** 1 for a token that opens a bracket, and -1 for one that closes it. */
    public static int nesting(Tokenizer tokens) {
        return tokens.is('(') || tokens.is('[') ? 1 : tokens.is(')') || tokens.is(']') ? -1 : 0;
    }
}
