package io.hapax.sql;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Map;
import java.util.StringJoiner;
import org.jspecify.annotations.Nullable;

/**
 * The start of one request, with its query parameters. It reads names and text, and records what it cannot. One thread.
 */
final class StatementText {
    private final byte[] bytes;
    private final int length;
    private final boolean complete;
    private final Map<String, String> parameters;
    private @Nullable String missingParameter;
    private @Nullable String unfilterable;

    StatementText(byte[] bytes, int length, boolean complete, Map<String, String> parameters) {
        this.bytes = bytes;
        this.length = length;
        this.complete = complete;
        this.parameters = parameters;
    }

    /** A tokenizer that stands on the first token. */
    Tokenizer tokenize() {
        return new Tokenizer(bytes, 0, length, complete).peek();
    }

    String slice(int from, int to) {
        return exact(Arrays.copyOfRange(bytes, from, to));
    }

    /** Decodes text that will be sent to ClickHouse again, where a replaced byte would change rows. */
    String exact(byte[] utf8) {
        String decoded = new String(utf8, StandardCharsets.UTF_8);
        if (decoded.indexOf('\uFFFD') >= 0 && !Arrays.equals(utf8, decoded.getBytes(StandardCharsets.UTF_8))) {
            unfilterable = "the statement is not valid UTF-8; in a query, write such bytes as \\xNN";
        }
        return decoded;
    }

    void markUnfilterable(String reason) {
        unfilterable = reason;
    }

    /** Why an insert cannot be filtered although it is well formed. */
    @Nullable
    String unfilterable() {
        return unfilterable;
    }

    /** The byte, or -1 past the end. */
    int at(int index) {
        return index < length ? bytes[index] & 0xFF : -1;
    }

    /** Whether the byte at this index is known, or known not to exist. */
    boolean decides(int index) {
        return complete || index < length;
    }

    /** The first parameter that a name needed and the request lacks. */
    @Nullable
    String missingParameter() {
        return missingParameter;
    }

    /** Reads {@code [database.]table}. From 26.12, {@code a.b.c} is the table {@code `b.c`} of the database a. */
    Destination.@Nullable Table table(Tokenizer tokens) {
        String first = name(tokens);
        if (first == null || !tokens.accept('.')) {
            return first == null ? null : new Destination.Table(null, first);
        }
        var table = new StringJoiner(".");
        do {
            String part = name(tokens);
            if (part == null) {
                return null;
            }
            table.add(part);
        } while (tokens.accept('.'));
        return new Destination.Table(first, table.toString());
    }

    /** Reads a name or an Identifier parameter. */
    @Nullable
    String name(Tokenizer tokens) {
        if (tokens.isName()) {
            String name = tokens.text();
            tokens.next();
            return name.isEmpty() ? null : name;
        }
        String parameter = placeholder(tokens);
        if (parameter == null || !tokens.accept("IDENTIFIER") || !tokens.accept('}')) {
            return null;
        }
        String value = parameters.get(parameter);
        if (value == null && missingParameter == null) {
            missingParameter = parameter;
        }
        return value == null || value.isEmpty() ? null : value;
    }

    /** The value of the parameter whose opening brace is the token, unless it is missing or holds escapes. */
    @Nullable
    String plainParameter(Tokenizer tokens) {
        Tokenizer name = tokens.peek();
        String value = name.token() == Token.WORD ? parameters.get(name.text()) : null;
        return value == null || value.contains("\\") ? null : value;
    }

    /** Reads a placeholder up to its type and returns its name. */
    private static @Nullable String placeholder(Tokenizer tokens) {
        if (!tokens.accept('{') || tokens.token() != Token.WORD) {
            return null;
        }
        String name = tokens.text();
        tokens.next();
        return tokens.accept(':') ? name : null;
    }
}
