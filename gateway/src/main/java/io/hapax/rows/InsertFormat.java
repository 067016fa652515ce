package io.hapax.rows;

import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * How ClickHouse must be told to read some rows. Rows of equal format can share one INSERT.
 *
 * @param columns the INSERT's column list; empty for none
 * @param name the name after {@code FORMAT}
 * @param header the bytes that come once, before all rows
 * @param settings the settings under which the rows mean what their sender meant
 * @param structure what the rows declare for themselves but must agree on, as Native blocks do; it is never sent
 */
public record InsertFormat(
        List<String> columns, String name, ByteBuffer header, Map<String, String> settings, List<Declared> structure) {
    /** The gateway's own setting: 1 stores again the rows whose key was removed from the table. */
    public static final String RELOAD = "hapax_reload";

    public static final String IGNORE_VIEW_ERRORS = "materialized_views_ignore_errors";

    /** A column as the rows declare it. */
    public record Declared(String name, String type) {}

    public InsertFormat {
        structure = List.copyOf(structure);
        columns = List.copyOf(columns);
        settings = Map.copyOf(settings);
    }

    public InsertFormat(List<String> columns, String name, ByteBuffer header, Map<String, String> settings) {
        this(columns, name, header, settings, List.of());
    }

    /** This format with further settings, which never override its own. */
    public InsertFormat under(Map<String, String> further) {
        var merged = new HashMap<>(further);
        merged.putAll(settings);
        return new InsertFormat(columns, name, header, merged, structure);
    }

    public boolean reloads() {
        return "1".equals(settings.get(RELOAD));
    }

    public boolean ignoresViewErrors() {
        return "1".equals(settings.get(IGNORE_VIEW_ERRORS));
    }

    /** The settings without the gateway's own, which ClickHouse would refuse. */
    public Map<String, String> clickHouseSettings() {
        var known = new HashMap<>(settings);
        known.remove(RELOAD);
        return known;
    }

    public byte[] headerBytes() {
        var bytes = new byte[header.remaining()];
        header.duplicate().get(bytes);
        return bytes;
    }
}
