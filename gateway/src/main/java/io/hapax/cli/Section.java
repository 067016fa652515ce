package io.hapax.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.hapax.admin.AdminApi;
import io.hapax.sql.TableName;
import io.hapax.store.server.Json;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.util.List;

/** The two sections of the file of {@code hapax export} and {@code hapax apply}. Their fields are those of the admin calls. */
enum Section {
    GUARDS("guard", List.of("key", "mode", "remember", "auditDays", "buckets")),
    SOURCES(
            "source",
            List.of(
                    "table",
                    "topics",
                    "topicPattern",
                    "start",
                    "format",
                    "envelope",
                    "columns",
                    "fields",
                    "settings",
                    "properties"));

    final String noun;

    @SuppressWarnings("ImmutableEnumChecker") // From List.of.
    final List<String> fields;

    Section(String noun, List<String> fields) {
        this.noun = noun;
        this.fields = fields;
    }

    String heading() {
        return noun + "s";
    }

    /** @throws IllegalArgumentException if the name is malformed */
    String pathOf(String name) {
        if (this == SOURCES) {
            return "/admin/sources/" + URLEncoder.encode(name, UTF_8).replace("+", "%20");
        }
        return AdminApi.pathOf(tableNamed(name));
    }

    /** The first dot ends the database's name. A dot within that is written {@code %2E}, and a percent sign {@code %25}. */
    static TableName tableNamed(String name) {
        if (!name.matches("(?s)[^.]+\\..+")) {
            throw new IllegalArgumentException("name a table with its database, as in billing.usage");
        }
        if (name.matches("(?s).*%(?!\\p{XDigit}{2}).*")) {
            throw new IllegalArgumentException("write a percent sign in a table's name as %25");
        }
        TableName encoded = GatewayCommand.tableName(name.replace("+", "%2B"));
        return new TableName(URLDecoder.decode(encoded.database(), UTF_8), URLDecoder.decode(encoded.table(), UTF_8));
    }

    static String nameOf(TableName table) {
        return table.database().replace("%", "%25").replace(".", "%2E") + "."
                + table.table().replace("%", "%25");
    }

    /** The entry's fields, without those that are empty. */
    ObjectNode settingsOf(JsonNode entry) {
        ObjectNode settings = Json.MAPPER.createObjectNode();
        for (String field : fields) {
            JsonNode value = entry.path(field);
            if (value.isContainerNode() ? !value.isEmpty() : entry.hasNonNull(field)) {
                settings.set(field, value);
            }
        }
        return settings;
    }
}
