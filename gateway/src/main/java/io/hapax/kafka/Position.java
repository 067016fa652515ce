package io.hapax.kafka;

import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.format.DateTimeParseException;
import java.util.Map;
import java.util.TreeSet;

/**
 * A place in each partition, where a source starts or is rewound to.
 *
 * @param time only for {@link Kind#TIME}
 */
public record Position(Kind kind, Instant time) {
    static final Position EARLIEST = new Position(Kind.EARLIEST, Instant.EPOCH);

    public enum Kind {
        EARLIEST,
        LATEST,
        /** The first record at or after a time. */
        TIME,
        /** The committed offset if Kafka still has it, and otherwise the earliest. */
        AVAILABLE
    }

    /** Parses a definition's {@code start}. */
    static Position ofStart(String text) throws SourceException {
        return parse("start", text, Map.of("earliest", Kind.EARLIEST, "latest", Kind.LATEST));
    }

    /** Parses a rewind's {@code to}. */
    public static Position ofRewind(String text) throws SourceException {
        return parse("to", text, Map.of("start", Kind.EARLIEST, "available", Kind.AVAILABLE));
    }

    private static Position parse(String field, String text, Map<String, Kind> names) throws SourceException {
        Kind named = names.get(text);
        if (named != null) {
            return new Position(named, Instant.EPOCH);
        }
        try {
            OffsetDateTime time = OffsetDateTime.parse(text);
            // Kafka reads negative timestamps as "earliest" and "latest".
            if (time.toEpochSecond() >= 0 && time.getYear() <= 9999) {
                return new Position(Kind.TIME, time.toInstant());
            }
            throw SourceException.invalid("Field '" + field + "' must be a time from 1970 to 9999");
        } catch (DateTimeParseException malformed) {
            throw SourceException.invalid("Field '" + field + "' must be "
                    + String.join(", ", new TreeSet<>(names.keySet())) + " or a time such as 2026-01-01T00:00:00Z");
        }
    }
}
