package io.hapax.guard;

import java.util.List;
import java.util.stream.Stream;

/**
 * What became of some rows, every key of which is now in the table.
 *
 * @param duplicates rows whose key was known; they are dropped unless the guard only observes
 */
public record Receipt(long received, long written, long duplicates, List<String> warnings) {
    public static final Receipt NONE = new Receipt(0, 0, 0, List.of());

    public Receipt plus(Receipt other) {
        return new Receipt(
                received + other.received,
                written + other.written,
                duplicates + other.duplicates,
                Stream.concat(warnings.stream(), other.warnings.stream())
                        .distinct()
                        .toList());
    }
}
