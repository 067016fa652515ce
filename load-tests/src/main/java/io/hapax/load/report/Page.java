package io.hapax.load.report;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/**
 * The performance page. Its prose is written by hand. What lies between {@code <!-- name -->} and {@code <!-- /name -->}
 * belongs to the benchmark, so a section that is run alone changes only its own figures.
 */
public record Page(Path file) {
    private static final String TARGETS = "targets";
    private static final List<String> TARGET_HEADINGS = List.of("| Measure | Target | Result |\n", "|---|---|---|\n");

    public void replace(String region, String content) throws IOException {
        String page = Files.readString(file);
        Files.writeString(
                file, page.substring(0, start(page, region)) + content + "\n" + page.substring(end(page, region)));
    }

    /** Puts each target in the place of its earlier result, or else last. */
    public void update(List<Target> targets) throws IOException {
        String page = Files.readString(file);
        var rows = new ArrayList<String>();
        page.substring(start(page, TARGETS), end(page, TARGETS))
                .lines()
                .filter(line -> line.startsWith("|"))
                .skip(TARGET_HEADINGS.size())
                .forEach(line -> rows.add(line + "\n"));
        for (Target target : targets) {
            rows.replaceAll(row -> row.startsWith("| " + target.measure() + " |") ? target.row() : row);
            if (!rows.contains(target.row())) {
                rows.add(target.row());
            }
        }
        rows.addAll(0, TARGET_HEADINGS);
        replace(TARGETS, "\n" + String.join("", rows));
    }

    public void attach(String name, String content) throws IOException {
        Files.writeString(file.resolveSibling(name), content);
    }

    private int start(String page, String region) throws IOException {
        String marker = "<!-- " + region + " -->\n";
        return find(page, marker) + marker.length();
    }

    private int end(String page, String region) throws IOException {
        return find(page, "<!-- /" + region + " -->");
    }

    private int find(String page, String marker) throws IOException {
        int at = page.indexOf(marker);
        if (at < 0) {
            throw new IOException(file + " lacks the line " + marker.strip());
        }
        return at;
    }
}
