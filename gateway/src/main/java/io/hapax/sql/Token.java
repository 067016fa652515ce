package io.hapax.sql;

/** The kinds of token that a {@link Tokenizer} finds. */
public enum Token {
    /** A keyword or an unquoted name. */
    WORD,
    /** A name in backticks, double quotes or curly double quotes. */
    QUOTED_NAME,
    /** A string in single or curly quotes, a heredoc, or {@code x'..'} or {@code b'..'}. */
    STRING,
    /** A number, without its sign. */
    NUMBER,
    /** An operator or a punctuation mark. */
    SYMBOL,
    /** Bytes that are no token, or a quote or comment that is never closed. */
    ERROR,
    /** The end of the whole text. */
    END,
    /** The end of the bytes received so far: those that follow decide what the next token is. */
    CUT
}
