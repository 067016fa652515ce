package io.hapax.doctor;

import java.util.List;
import java.util.Optional;

/**
 * The result of one check.
 *
 * @param text what was found and, unless all is well, its remedy
 * @param statements SQL that applies the remedy
 */
public record Finding(Severity severity, String text, List<String> statements) {
    public enum Severity {
        OK,
        /** Worth knowing; nothing needs to be done. */
        NOTE,
        /** Some table or feature will not work, or rows of other inserts are at risk. */
        WARNING,
        /** The gateway cannot keep its promises on this server, and refuses to start. */
        ERROR
    }

    static Finding ok(String text) {
        return new Finding(Severity.OK, text, List.of());
    }

    static Finding note(String text) {
        return new Finding(Severity.NOTE, text, List.of());
    }

    public static Finding warning(String text) {
        return new Finding(Severity.WARNING, text, List.of());
    }

    static Finding error(String text) {
        return new Finding(Severity.ERROR, text, List.of());
    }

    /** This finding with the statements as its remedy; empty if there are none. */
    Optional<Finding> ifAny(List<String> sql) {
        return sql.isEmpty() ? Optional.empty() : Optional.of(new Finding(severity, text, sql));
    }

    public boolean needsAttention() {
        return severity == Severity.WARNING || severity == Severity.ERROR;
    }
}
