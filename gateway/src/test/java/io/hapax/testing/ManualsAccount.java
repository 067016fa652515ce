package io.hapax.testing;

import io.hapax.clickhouse.Credentials;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** A service account with just the grants that the manual lists. */
public final class ManualsAccount {
    public static final Credentials CREDENTIALS = new Credentials("gateway", "gateway-secret");

    /** For the engine's configuration: the strictest reading of grants that a server can be set to. */
    public static final String STRICT = "<access_control_improvements>"
            + "<table_engines_require_grant>true</table_engines_require_grant>"
            + "<select_from_system_db_requires_grant>true</select_from_system_db_requires_grant>"
            + "</access_control_improvements>";

    private ManualsAccount() {}

    /**
     * Adds it to an engine that has yet to start.
     *
     * @param databases in place of the manual's {@code billing}
     * @param pages of {@code docs/}
     */
    public static void addTo(Path engine, List<String> databases, String... pages) throws IOException {
        var grants = new StringBuilder();
        for (String page : pages) {
            Files.readAllLines(Path.of(System.getProperty("hapax.home", ".."), "docs", page)).stream()
                    .filter(line -> line.startsWith("GRANT "))
                    .map(line -> line.replaceFirst(" TO gateway;.*", ""))
                    .flatMap(grant -> databases.stream().map(database -> grant.replace("billing.", database + ".")))
                    .forEach(grant -> grants.append("<query>").append(grant).append("</query>"));
        }
        Files.writeString(
                Files.createDirectories(engine.resolve("users.d")).resolve("gateway.xml"),
                "<clickhouse><users><gateway><password>%s</password><grants>%s</grants></gateway></users></clickhouse>"
                        .formatted(CREDENTIALS.password(), grants));
    }
}
