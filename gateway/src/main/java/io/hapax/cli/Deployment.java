package io.hapax.cli;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import org.apache.commons.lang3.StringUtils;

/**
 * The guards and sources that a gateway has, as far as the account can see them.
 *
 * @param entries the settings of each, by name
 * @param unmanaged the guards that no file describes: those of primary-key tables and of dead letters
 */
record Deployment(Map<Section, SortedMap<String, ObjectNode>> entries, Set<String> unmanaged) {
    static Deployment read(AdminClient admin) throws IOException {
        var guards = new TreeMap<String, ObjectNode>();
        var unmanaged = new HashSet<String>();
        var names = new HashMap<String, String>();
        for (JsonNode table : admin.get("/admin/tables").path("tables")) {
            String name = Section.nameOf(Section.tableNamed(
                    StringUtils.substringAfterLast(table.path("path").asText(), '/')));
            names.put(table.path("table").asText(), name);
            if (table.has("primaryKey")
                    || (name.endsWith("_dead_letters")
                            && table.at("/key/3").asText().equals("produced_at"))) {
                unmanaged.add(name);
            } else {
                guards.put(name, Section.GUARDS.settingsOf(table));
            }
        }
        var sources = new TreeMap<String, ObjectNode>();
        for (JsonNode source : admin.get("/admin/sources").path("sources")) {
            String table = source.path("table").asText();
            sources.put(
                    source.path("name").asText(),
                    Section.SOURCES.settingsOf(source).put("table", names.getOrDefault(table, table)));
        }
        return new Deployment(Map.of(Section.GUARDS, guards, Section.SOURCES, sources), unmanaged);
    }

    SortedMap<String, ObjectNode> of(Section section) {
        return requireNonNull(entries.get(section));
    }
}
