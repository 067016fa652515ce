package io.hapax.scan;

import java.util.Locale;

/** Why rows are left for ClickHouse to parse. */
public enum FallbackReason {
    /** The format has no scanner. */
    FORMAT,
    /** A setting changes how the format is read. */
    SETTING,
    /** The column list or the header does not plainly match the table. */
    COLUMNS,
    /** A column's type cannot be scanned in this format. */
    TYPE,
    /** A key is absent, or takes its default. */
    KEY_MISSING,
    /** A key is spelled in an unusual way, or is out of range. */
    KEY_SPELLING,
    /** A value is an expression, or a literal that needs a cast. */
    EXPRESSION,
    /** The bytes are malformed, cut short, or written in an unusual way. */
    SYNTAX,
    /** A value is nested too deep, or the keys are too large. */
    LIMIT;

    /** The reason as a metric's label. */
    public String label() {
        return name().toLowerCase(Locale.ROOT);
    }
}
