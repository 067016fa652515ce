package io.hapax.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.compress.Compression;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/**
 * The start of a CSV or TSV file. ClickHouse takes a header for data unless it is the first line and names columns
 * exactly, and then stores it as a row if the columns are text.
 *
 * @param format {@code CSV} or {@code TSV}
 */
record DelimitedFile(String format, String start) {
    private static final int START_BYTES = 64 << 10;
    private static final int MAX_HEADER_LINE = 20;
    private static final List<String> DELIMITERS = List.of(",", "\t", ";", "|");

    static DelimitedFile read(Path file, String format, @Nullable String compression) throws IOException {
        try (InputStream bytes = Files.newInputStream(file);
                InputStream text = Compression.decode(bytes, "none".equals(compression) ? null : compression, false)) {
            return new DelimitedFile(
                    format, StringUtils.removeStart(new String(text.readNBytes(START_BYTES), UTF_8), '\uFEFF'));
        }
    }

    /** What ClickHouse needs to read the file's line ends. They are set only then, since they make it convert the rows. */
    Map<String, String> settings() {
        if (format.equals("TSV")) {
            return start.contains("\r\n") ? Map.of("input_format_tsv_crlf_end_of_line", "1") : Map.of();
        }
        return start.contains("\r") && !start.contains("\n")
                ? Map.of("input_format_csv_allow_cr_end_of_line", "1")
                : Map.of();
    }

    /** Why ClickHouse would not recognise the header, if the file has one, and what to do about it. */
    Optional<String> problem(List<String> columns) {
        List<String> lines = start.lines().limit(MAX_HEADER_LINE).toList();
        for (int line = 0; line < lines.size(); line++) {
            for (String delimiter :
                    Stream.concat(Stream.of(delimiter()), DELIMITERS.stream()).toList()) {
                List<String> fields = List.of(lines.get(line).split(Pattern.quote(delimiter), -1));
                if (isHeader(fields, columns, line == 0)) {
                    return problem(line, delimiter, fields, columns);
                }
            }
        }
        return Optional.empty();
    }

    /** Below the first line, one field that equals a column's name is more likely a value. */
    private static boolean isHeader(List<String> fields, List<String> columns, boolean isFirstLine) {
        long names = fields.stream()
                .map(DelimitedFile::unquoted)
                .distinct()
                .filter(field -> columns.stream().anyMatch(field::equalsIgnoreCase))
                .count();
        return names >= 2 || (isFirstLine && names == 1 && fields.size() == 1);
    }

    private Optional<String> problem(int line, String delimiter, List<String> fields, List<String> columns) {
        String skip = "--setting input_format_" + format.toLowerCase(Locale.ROOT) + "_skip_first_lines=";
        if (line > 0) {
            return Optional.of(
                    "its header is on line %d; remove the lines above it, or add %s%d".formatted(line + 1, skip, line));
        }
        if (!delimiter.equals(delimiter())
                || (format.equals("TSV") && fields.get(0).startsWith("\""))) {
            String options = delimiter.equals("\t")
                    ? "$'\\t' --setting input_format_csv_allow_whitespace_or_tab_as_delimiter=1"
                    : "'" + delimiter + "'";
            return Optional.of(
                    ("its header is CSV with %s between the fields; if its numbers have a decimal point and no"
                                    + " thousands separator, add --format CSVWithNames --setting format_csv_delimiter=%s")
                            .formatted(delimiter.equals("\t") ? "tabs" : "'" + delimiter + "'", options));
        }
        List<String> unknown = fields.stream()
                .map(field -> format.equals("CSV") ? unquoted(field) : field)
                .filter(name -> !columns.contains(name))
                .map(name -> "'" + name + "'")
                .toList();
        return unknown.isEmpty()
                ? Optional.empty()
                : Optional.of(("its header has %s, but the table's columns are %s. Correct the header; or add"
                                + " --format %sWithNames to leave those fields out; or add %s1 to go by position")
                        .formatted(String.join(", ", unknown), String.join(", ", columns), format, skip));
    }

    private String delimiter() {
        return format.equals("TSV") ? "\t" : ",";
    }

    private static String unquoted(String field) {
        return StringUtils.unwrap(field.strip(), '"');
    }
}
