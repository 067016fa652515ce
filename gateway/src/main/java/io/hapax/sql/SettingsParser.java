package io.hapax.sql;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigDecimal;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Reads what follows SETTINGS into the values that a URL would carry. Used once, by one thread. */
final class SettingsParser {
    private static final Pattern SCIENTIFIC = Pattern.compile("\\d{1,20}(\\.\\d{0,20})?[eE]\\+?\\d{1,2}");

    private final StatementText text;
    private final Tokenizer tokens;

    SettingsParser(StatementText text, Tokenizer tokens) {
        this.text = text;
        this.tokens = tokens;
    }

    /** The last SETTINGS clause outside parentheses. */
    static Map<String, String> ofQuery(String query) {
        byte[] bytes = query.getBytes(UTF_8);
        var text = new StatementText(bytes, bytes.length, true, Map.of());
        Map<String, String> settings = null;
        for (Tokenizer tokens = text.tokenize(); tokens.hasToken(); Expressions.skipGroup(tokens)) {
            settings = tokens.is("SETTINGS") ? new SettingsParser(text, tokens.peek()).parse() : settings;
        }
        return settings == null || text.unfilterable() != null ? Map.of() : settings;
    }

    /** The query without its first assignment to that setting. */
    static String remove(String query, String name) {
        byte[] bytes = query.getBytes(UTF_8);
        for (Tokenizer tokens = Tokenizer.of(query); tokens.hasToken(); tokens.next()) {
            if (precedes(tokens, name)) {
                Tokenizer after = tokens.peek().peek().peek().peek();
                int start = after.is(',') ? tokens.peek().start() : tokens.start();
                int end = after.is(',') ? after.end() : after.previousEnd();
                return new String(bytes, 0, start, UTF_8) + new String(bytes, end, bytes.length - end, UTF_8);
            }
        }
        return query;
    }

    /** Whether an assignment to that setting may follow the token. */
    static boolean precedes(Tokenizer tokens, String setting) {
        if (!tokens.is("SETTINGS") && !tokens.is(',')) {
            return false;
        }
        Tokenizer name = tokens.peek();
        return name.isName() && name.text().equals(setting) && name.peek().is('=');
    }

    /** Null if the clause is malformed or cut short. */
    @Nullable
    Map<String, String> parse() {
        Map<String, String> settings = new LinkedHashMap<>();
        do {
            if (!tokens.isName()) {
                return null;
            }
            String name = tokens.text();
            tokens.next();
            String value = tokens.accept('=') ? value(name) : "1";
            if (value == null) {
                return null;
            }
            settings.put(name, value);
        } while (tokens.accept(','));
        return Collections.unmodifiableMap(settings);
    }

    private @Nullable String value(String name) {
        int start = tokens.start();
        String sign = tokens.accept('-') ? "-" : "";
        tokens.accept('+');
        String value;
        if (tokens.token() == Token.NUMBER) {
            value = sign + plainNumber(tokens.text().replace("_", ""));
        } else if (tokens.token() == Token.STRING) {
            value = text.exact(tokens.value());
        } else if (tokens.isAny("TRUE", "FALSE")) {
            value = tokens.is("TRUE") ? "1" : "0";
        } else if (tokens.is('{') && tokens.peek().token() == Token.WORD) {
            value = text.plainParameter(tokens);
        } else if (tokens.is('{') || tokens.is('[') || tokens.is('(')) {
            Expressions.skipGroup(tokens);
            return text.slice(start, tokens.previousEnd());
        } else if (tokens.isAny("DEFAULT", "NULL", "INF", "NAN")) {
            value = null;
        } else {
            return null;
        }
        Expressions.skipGroup(tokens);
        if (value == null) {
            text.markUnfilterable("the setting " + name + " is not given as a plain number or string");
            return "";
        }
        return value;
    }

    /** SQL may give a count as 1e6, but a URL may not. */
    private static String plainNumber(String number) {
        return SCIENTIFIC.matcher(number).matches() ? new BigDecimal(number).toPlainString() : number;
    }
}
