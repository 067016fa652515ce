package io.hapax.sql;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/**
 * Splits SQL where ClickHouse's lexer does, skipping spaces and comments, in linear time. Any token but
 * {@link Token#CUT} stays what it is whatever bytes follow. One thread at a time.
 *
 * <p>There is one difference. ClickHouse takes a {@code $tag$} for a name if it finds no second one in as much of the
 * request as it happens to have buffered; here a heredoc that is never closed is an error.
 */
public final class Tokenizer {
    private final byte[] bytes;
    private final int limit;
    private final boolean complete;
    private final Lexer lexer;
    private Token token = Token.END;
    private int start;
    private int end;
    private int previousEnd;

    /** Stands before the first token of the range; {@code complete} says that the text ends at {@code to}. */
    public Tokenizer(byte[] bytes, int from, int to, boolean complete) {
        this.bytes = bytes;
        this.limit = to;
        this.complete = complete;
        this.lexer = new Lexer(bytes, to);
        this.start = from;
        this.end = from;
    }

    /** A tokenizer that stands on the first token of a complete text. Its offsets count UTF-8 bytes. */
    public static Tokenizer of(String sql) {
        byte[] bytes = sql.getBytes(StandardCharsets.UTF_8);
        return new Tokenizer(bytes, 0, bytes.length, true).peek();
    }

    /** Moves to the next token. */
    public Token next() {
        if (token == Token.CUT) {
            return token;
        }
        boolean afterDot = is('.');
        boolean afterOperand = isName() || token == Token.NUMBER || is(')') || is(']');
        previousEnd = end;
        Token found = lexer.scan(end, afterDot, afterOperand);
        start = lexer.start();
        end = lexer.end();
        token = lexer.lookedPastLimit() && !complete ? Token.CUT : found;
        return token;
    }

    /** A tokenizer that stands on the next token, while this one stays. */
    public Tokenizer peek() {
        Tokenizer ahead = new Tokenizer(bytes, start, limit, complete);
        ahead.token = token;
        ahead.end = end;
        ahead.next();
        return ahead;
    }

    public Token token() {
        return token;
    }

    public int start() {
        return start;
    }

    public int end() {
        return end;
    }

    /** Where the token before this one ended. */
    public int previousEnd() {
        return previousEnd;
    }

    public boolean hasToken() {
        return token != Token.END && token != Token.CUT;
    }

    public boolean isName() {
        return token == Token.WORD || token == Token.QUOTED_NAME;
    }

    public boolean is(char symbol) {
        return token == Token.SYMBOL && end - start == 1 && bytes[start] == symbol;
    }

    /** Whether the token is this keyword in any case. The keyword is given in capital letters. */
    public boolean is(String keyword) {
        if (token != Token.WORD || end - start != keyword.length()) {
            return false;
        }
        for (int i = 0; i < keyword.length(); i++) {
            if ((bytes[start + i] & ~0x20) != keyword.charAt(i)) {
                return false;
            }
        }
        return true;
    }

    public boolean isAny(String... keywords) {
        for (String keyword : keywords) {
            if (is(keyword)) {
                return true;
            }
        }
        return false;
    }

    /** Moves past the token if it is this symbol. */
    public boolean accept(char symbol) {
        return advanceIf(is(symbol));
    }

    /** Moves past the token if it is this keyword. */
    public boolean accept(String keyword) {
        return advanceIf(is(keyword));
    }

    /** What the token stands for: a string or quoted name without its quotes and escapes, any other as written. */
    public byte[] value() {
        return isQuoted() ? Literals.unquote(bytes, start, end) : Arrays.copyOfRange(bytes, start, end);
    }

    /** The {@link #value}, read as UTF-8. */
    public String text() {
        return isQuoted()
                ? new String(value(), StandardCharsets.UTF_8)
                : new String(bytes, start, end - start, StandardCharsets.UTF_8);
    }

    /** Whether the token begins with a dollar sign and is a heredoc, or would be one if it were closed. */
    boolean isHeredoc() {
        return (token == Token.STRING || token == Token.ERROR) && bytes[start] == '$';
    }

    private boolean isQuoted() {
        return token == Token.STRING || token == Token.QUOTED_NAME;
    }

    private boolean advanceIf(boolean matches) {
        if (matches) {
            next();
        }
        return matches;
    }
}
