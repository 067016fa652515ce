package io.hapax;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Keeps the Markdown pages in step with each other and with the code. */
class ManualTest {
    private static final Path ROOT = Path.of("..");
    private static final Pattern LINK = Pattern.compile("]\\((?!https?:)([^)#]*)(?:#([^)]*))?\\)");
    private static final Pattern CLASS_NAME = Pattern.compile("`([A-Z][a-z]+(?:[A-Z][a-z]+)*)`");

    @Test
    void everyLinkLeadsToAFileAndAHeading() throws IOException {
        var broken = new ArrayList<String>();
        for (Path page : pages()) {
            for (MatchResult link :
                    LINK.matcher(Files.readString(page)).results().toList()) {
                Path target = link.group(1).isEmpty() ? page : page.resolveSibling(link.group(1));
                if (!Files.exists(target)
                        || (link.group(2) != null && !anchorsOf(target).contains(link.group(2)))) {
                    broken.add(page.getFileName() + ": " + link.group());
                }
            }
        }
        assertThat(broken).isEmpty();
    }

    @Test
    void theReadmeLinksEveryPage() throws IOException {
        assertThat(Files.readString(ROOT.resolve("README.md")))
                .contains(markdownIn(ROOT.resolve("docs")).stream()
                        .map(page -> "(docs/" + page.getFileName() + ")")
                        .toList());
    }

    @ParameterizedTest
    @ValueSource(strings = {"docs/architecture.md", "CONTRIBUTING.md"})
    void theContributorsPagesNameOnlyClassesThatExist(String page) throws IOException {
        List<String> named = CLASS_NAME
                .matcher(Files.readString(ROOT.resolve(page)))
                .results()
                .map(name -> name.group(1) + ".java")
                .toList();
        Set<String> files;
        try (Stream<Path> sources = Files.walk(Path.of("src"))) {
            files = sources.map(file -> file.getFileName().toString()).collect(Collectors.toSet());
        }

        assertThat(named).isNotEmpty();
        assertThat(named).filteredOn(name -> !files.contains(name)).isEmpty();
    }

    private static List<Path> pages() throws IOException {
        return Stream.concat(markdownIn(ROOT).stream(), markdownIn(ROOT.resolve("docs")).stream())
                .toList();
    }

    private static List<Path> markdownIn(Path directory) throws IOException {
        try (Stream<Path> files = Files.list(directory)) {
            return files.filter(file -> file.toString().endsWith(".md")).toList();
        }
    }

    /** The anchors that GitHub gives the page's headings. */
    private static List<String> anchorsOf(Path page) throws IOException {
        return Files.readAllLines(page).stream()
                .filter(line -> line.startsWith("#"))
                .map(heading -> heading.toLowerCase(Locale.ROOT)
                        .replaceAll("^#+ |[^\\w -]", "")
                        .replace(' ', '-'))
                .toList();
    }
}
