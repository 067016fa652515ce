package io.hapax.upsert.ddl;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.sql.Token;
import io.hapax.sql.Tokenizer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;

/** Steps through a statement's tokens, and says what it expected where they do not fit. For one thread. */
final class Cursor {
    interface Item<T> {
        T read() throws ClickHouseException;
    }

    final Tokenizer tokens;
    private final byte[] bytes;
    private final int length;

    Cursor(byte[] bytes, int length) {
        this.bytes = bytes;
        this.length = length;
        tokens = new Tokenizer(bytes, 0, length, true);
        tokens.next();
    }

    /** Another cursor, at the start of the same text. */
    Cursor restarted() {
        return new Cursor(bytes, length);
    }

    /** Moves past these keywords only if all of them come. */
    boolean accept(String... keywords) {
        Tokenizer ahead = tokens;
        for (String keyword : keywords) {
            if (!ahead.is(keyword)) {
                return false;
            }
            ahead = ahead.peek();
        }
        Arrays.stream(keywords).forEach(any -> tokens.next());
        return true;
    }

    void expect(String... keywords) throws ClickHouseException {
        require(accept(keywords), String.join(" ", keywords));
    }

    void expect(char symbol) throws ClickHouseException {
        require(tokens.accept(symbol), "'" + symbol + "'");
    }

    String name() throws ClickHouseException {
        return take(tokens.isName() && !tokens.text().isEmpty(), "a name");
    }

    String string() throws ClickHouseException {
        return take(tokens.token() == Token.STRING, "a string in single quotes");
    }

    int number() throws ClickHouseException {
        return Integer.parseInt(
                take(tokens.token() == Token.NUMBER && tokens.text().matches("\\d{1,9}|2147483647"), "a number"));
    }

    /** A string, a number or a Boolean, as text. */
    String constant() throws ClickHouseException {
        String sign = tokens.accept('-') ? "-" : "";
        return sign
                + take(
                        tokens.token() == Token.STRING
                                || tokens.token() == Token.NUMBER
                                || tokens.isAny("TRUE", "FALSE"),
                        "a constant");
    }

    private String take(boolean fits, String expected) throws ClickHouseException {
        require(fits, expected);
        String text = tokens.text();
        tokens.next();
        return text;
    }

    <T> List<T> list(Item<T> item) throws ClickHouseException {
        var items = new ArrayList<T>();
        do {
            items.add(item.read());
        } while (tokens.accept(','));
        return items;
    }

    <T> List<T> listInParentheses(Item<T> item) throws ClickHouseException {
        expect('(');
        List<T> items = list(item);
        expect(')');
        return items;
    }

    /** Reads {@code name = value} pairs, with commas between. */
    Map<String, String> pairs(Item<String> name, Item<String> value) throws ClickHouseException {
        var pairs = new LinkedHashMap<String, String>();
        do {
            String named = name.read();
            expect('=');
            putOnce(pairs, named, value.read());
        } while (tokens.accept(','));
        return pairs;
    }

    Map<String, String> pairsInParentheses(Item<String> name, Item<String> value) throws ClickHouseException {
        expect('(');
        Map<String, String> pairs = tokens.is(')') ? Map.of() : pairs(name, value);
        expect(')');
        return pairs;
    }

    static void putOnce(Map<String, String> pairs, String name, String value) throws ClickHouseException {
        if (pairs.put(name, value) != null) {
            throw ErrorCode.BAD_ARGUMENTS.because("'" + name + "' is set twice");
        }
    }

    String textInParentheses() throws ClickHouseException {
        expect('(');
        String text = textUntil(at -> at.is(')'));
        expect(')');
        return text;
    }

    /** The text up to the end, or to a token outside all brackets that passes the test. Its brackets are balanced. */
    String textUntil(Predicate<Tokenizer> ends) throws ClickHouseException {
        int start = tokens.start();
        int depth = 0;
        for (; tokens.hasToken() && !tokens.is(';') && (depth > 0 || !ends.test(tokens)); tokens.next()) {
            depth += tokens.is('(') || tokens.is('[') ? 1 : tokens.is(')') || tokens.is(']') ? -1 : 0;
            require(depth >= 0 && tokens.token() != Token.ERROR, "an expression");
        }
        require(depth == 0 && tokens.start() > start, depth == 0 ? "an expression" : "a closing bracket");
        return new String(bytes, start, tokens.previousEnd() - start, UTF_8);
    }

    boolean isAtEnd() {
        return !tokens.hasToken() || tokens.is(';');
    }

    void expectEnd() throws ClickHouseException {
        while (tokens.is(';')) {
            tokens.next();
        }
        require(!tokens.hasToken(), "the end of the statement");
    }

    void require(boolean fits, String expected) throws ClickHouseException {
        if (!fits) {
            String found = tokens.hasToken()
                    ? "at: " + new String(bytes, tokens.start(), Math.min(60, length - tokens.start()), UTF_8)
                    : "at the end of the statement";
            throw ErrorCode.SYNTAX_ERROR.because("for a primary-key table, expected " + expected + " " + found);
        }
    }
}
