package io.hapax.ingest;

import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Request;
import io.hapax.clickhouse.TtlCache;
import io.hapax.rows.InsertFormat;
import io.hapax.sql.KnownSettings;
import io.hapax.sql.Sql;
import io.vertx.core.json.JsonArray;
import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** The service account's settings, read from ClickHouse at most every few seconds. Thread-safe. */
final class ServiceSettings {
    static final Duration LIFETIME = Duration.ofSeconds(10);

    private static final String COMPATIBILITY = "compatibility";

    /** Scanners follow these, whose defaults differ between releases. */
    private static final List<String> READ_BY_SCANNERS = List.of("date_time_input_format");

    /** From 26.8, these rewrite a query, change the form of its reply, or answer before it has run. */
    private static final List<String> REWRITE_QUERY = List.of(
            "format",
            "input_format",
            "output_format",
            "framing_output_format",
            "compression",
            "select",
            "order",
            "sort",
            "page",
            "run_query_in_background");

    private static final String QUERY = "SELECT name, value, default, changed FROM system.settings WHERE changed"
            + " OR name IN " + Sql.literals(READ_BY_SCANNERS) + " OR name IN " + Sql.literals(REWRITE_QUERY)
            + " FORMAT JSONCompactEachRow";

    private final ClickHouse clickHouse;
    private final TtlCache<Optional<String>, Profile> profiles = new TtlCache<>(LIFETIME);
    private final TtlCache<String, Boolean> custom = new TtlCache<>(LIFETIME);

    /**
     * @param changed the values that differ from ClickHouse's defaults
     * @param defaults those of the changed settings, and of the few others that the gateway needs
     */
    record Profile(Map<String, String> changed, Map<String, String> defaults) {
        String compatibility() {
            return changed.getOrDefault(COMPATIBILITY, "");
        }

        Map<String, String> defaultsOf(List<String> names) {
            var some = new HashMap<>(defaults);
            some.keySet().retainAll(names);
            return some;
        }
    }

    ServiceSettings(ClickHouse clickHouse) {
        this.clickHouse = clickHouse;
    }

    Profile own() throws IOException {
        return profiles.get(Optional.empty(), () -> read(Request.of(QUERY)));
    }

    /** The setting {@code compatibility} stands for hundreds of others, which ClickHouse then lists as changed. */
    Profile under(String compatibility) throws IOException {
        Profile own = own();
        return own.compatibility().equals(compatibility)
                ? own
                : profiles.get(
                        Optional.of(compatibility), () -> read(Request.of(QUERY).with(COMPATIBILITY, compatibility)));
    }

    /** Works out which of a sender's settings the scanners and the commit must follow. */
    InsertSettings classify(Map<String, String> sender) throws IOException {
        String compatibility = sender.getOrDefault(COMPATIBILITY, "");
        Profile service = under(compatibility);
        var all = new HashMap<>(sender);
        var customs = new HashSet<String>();
        for (var implied : impliedBy(service).entrySet()) {
            if (KnownSettings.contains(implied.getKey())) {
                all.putIfAbsent(implied.getKey(), implied.getValue());
            } else {
                // The commit gets the same value through the setting compatibility.
                all.remove(implied.getKey(), implied.getValue());
            }
        }
        for (var setting : all.entrySet()) {
            String name = setting.getKey();
            if (!KnownSettings.contains(name) && !name.equals(InsertFormat.RELOAD) && isCustom(name)) {
                customs.add(name);
            }
        }
        InsertSettings classified = InsertSettings.of(all, service, customs);
        var changed = service.defaultsOf(READ_BY_SCANNERS);
        changed.putAll(classified.changed());
        var overrides = new HashMap<>(classified.overrides());
        if (!compatibility.equals(own().compatibility())) {
            overrides.put(COMPATIBILITY, compatibility);
        }
        return new InsertSettings(Map.copyOf(changed), Map.copyOf(overrides));
    }

    private Map<String, String> impliedBy(Profile profile) throws IOException {
        var implied = new HashMap<>(profile.changed());
        try {
            implied.keySet().removeAll(under("").changed().keySet());
            return implied;
        } catch (UnavailableException constrained) {
            // Where the profile fixes the value, ClickHouse has listed for each client what it implies.
            return Map.of();
        }
    }

    /** Whether the name has a prefix that the server leaves to users, so that only getSetting() reads its value. */
    boolean isCustom(String name) throws IOException {
        String sql = "SELECT count() = 0 FROM system.settings WHERE name = %s SETTINGS %s = '0'"
                .formatted(Sql.literal(name), Sql.identifier(name));
        return custom.get(name, () -> {
            try {
                return clickHouse.text(Request.of(sql)).equals("1");
            } catch (ClickHouseException e) {
                if (e.isSettingRefused()) {
                    return false;
                }
                throw new UnavailableException("The gateway's own account could not look up a setting", e);
            }
        });
    }

    /** See {@link Ingest#plainReply}. */
    Map<String, String> plainReply() throws IOException {
        Map<String, String> pins = own().defaultsOf(REWRITE_QUERY);
        if (pins.containsKey("page")) {
            // Earlier releases apply these two to the query of an INSERT ... SELECT, and later ones do not.
            pins.putAll(Map.of("limit", "0", "offset", "0"));
        }
        return pins;
    }

    private Profile read(Request request) throws IOException {
        var changed = new HashMap<String, String>();
        var defaults = new HashMap<String, String>();
        Ingest.asService(() -> clickHouse.text(request))
                .lines()
                .map(JsonArray::new)
                .forEach(row -> {
                    defaults.put(row.getString(0), row.getString(2));
                    if (row.getInteger(3) == 1) {
                        changed.put(row.getString(0), row.getString(1));
                    }
                });
        return new Profile(changed, defaults);
    }
}
