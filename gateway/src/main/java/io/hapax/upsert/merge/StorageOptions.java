package io.hapax.upsert.merge;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.sql.Sql;
import io.hapax.sql.Token;
import io.hapax.sql.Tokenizer;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The user's own skip indexes, projections and codecs for the storage table. They are SQL that the service account runs, so
 * they may hold only the table's columns, constants and the words listed here. Immutable.
 */
public final class StorageOptions {
    public static final String INDEX = "index.";
    public static final String PROJECTION = "projection.";

    private static final Pattern CODEC = Pattern.compile("fields\\.(.+)\\.codec", Pattern.DOTALL);

    /** None of these functions reads other data, or throws for some values. */
    private static final Set<String> WORDS = Set.of("""
            type granularity minmax set bloom_filter ngrambf_v1 tokenbf_v1 text tokenizer preprocessor splitbynonalpha
            splitbystring ngrams sparsegrams array lower upper lowerutf8 upperutf8 length mapkeys mapvalues
            none lz4 lz4hc zstd default delta doubledelta gorilla fpc t64 gcd select order by""".split("\\s+"));

    /** Each by its name, as it follows the name in {@code ADD INDEX}. */
    public final Map<String, String> indexes = new TreeMap<>();

    /** Each by its name, as a query without {@code FROM}. */
    public final Map<String, String> projections = new TreeMap<>();

    /** Each by its column, as it stands within {@code CODEC()}. */
    public final Map<String, String> codecs = new TreeMap<>();

    StorageOptions(Options options, Declaration table) {
        for (String name : options.all()) {
            Matcher codec = CODEC.matcher(name);
            if (name.startsWith(INDEX)) {
                indexes.put(name.substring(INDEX.length()), read(options, name, table, false));
            } else if (name.startsWith(PROJECTION)) {
                String query = read(options, name, table, true);
                options.require(
                        query.matches("(?is)SELECT .+ ORDER BY .+"),
                        "option '" + name + "' must be SELECT columns ORDER BY columns");
                projections.put(name.substring(PROJECTION.length()), query);
            } else if (codec.matches() && table.names().contains(codec.group(1))) {
                codecs.put(codec.group(1), read(options, name, table, true));
            }
        }
    }

    public static String codecOf(String column) {
        return "fields." + column + ".codec";
    }

    static boolean isOne(String name) {
        return name.startsWith(INDEX)
                || name.startsWith(PROJECTION)
                || CODEC.matcher(name).matches();
    }

    /**
     * Writes the option's tokens out again, so that nothing but those reaches ClickHouse.
     *
     * @param enclosed whether the text will stand in parentheses, outside which a comma would start another clause
     */
    private static String read(Options options, String name, Declaration table, boolean enclosed) {
        byte[] text = options.text(name).orElseThrow().getBytes(UTF_8);
        var tokens = new Tokenizer(text, 0, text.length, true);
        var sql = new StringJoiner(" ");
        int depth = 0;
        for (tokens.next(); tokens.hasToken() && depth >= 0; tokens.next()) {
            String token = new String(text, tokens.start(), tokens.end() - tokens.start(), UTF_8);
            depth += tokens.is('(') || tokens.is('[') ? 1 : tokens.is(')') || tokens.is(']') ? -1 : 0;
            boolean word = tokens.token() == Token.WORD && WORDS.contains(token.toLowerCase(Locale.ROOT));
            boolean column = tokens.isName()
                    && table.names().contains(tokens.text())
                    && !tokens.peek().is('(');
            boolean constant = tokens.token() == Token.NUMBER || tokens.token() == Token.STRING;
            boolean symbol = token.matches("[()\\[\\]=*]") || (token.equals(",") && (depth > 0 || enclosed));
            options.require(
                    word || column || constant || symbol,
                    "option '%s' cannot hold %s, but only the table's columns, constants, index types, codecs and simple functions"
                            .formatted(name, token));
            sql.add(
                    column && !word
                            ? Sql.identifier(tokens.text())
                            : tokens.token() == Token.STRING ? Sql.literal(tokens.text()) : token);
        }
        options.require(
                depth == 0 && sql.length() > 0, "option '" + name + "' is empty, or its parentheses do not match");
        return sql.toString();
    }
}
