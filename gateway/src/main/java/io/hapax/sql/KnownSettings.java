package io.hapax.sql;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.commons.io.IOUtils;

/**
 * The settings of ClickHouse 25.8 to 26.12, which have been checked for what they do to an insert. Before adding a later
 * release's names to {@code settings.txt}, look among them for any that names the table, the database or the format,
 * changes the parsing, or lets the reply precede the insert.
 */
public final class KnownSettings {
    private static final Set<String> NAMES = read();

    private KnownSettings() {}

    public static boolean contains(String name) {
        return NAMES.contains(name);
    }

    private static Set<String> read() {
        try {
            return IOUtils.resourceToString("/io/hapax/sql/settings.txt", UTF_8)
                    .lines()
                    .collect(Collectors.toUnmodifiableSet());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
