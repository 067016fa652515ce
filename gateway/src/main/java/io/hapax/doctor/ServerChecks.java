package io.hapax.doctor;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Request;
import io.hapax.store.server.PinnedSettings;
import java.io.IOException;
import java.lang.module.ModuleDescriptor.Version;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.apache.commons.lang3.ObjectUtils;

/** Checks the server's release and clock, and the service account's profile. */
record ServerChecks(ExaminedServer server) {
    private static final String OLDEST_RELEASE = "25.8";
    private static final int QUICK_SESSION_MILLIS = 5000;
    private static final Duration MAX_CLOCK_SKEW = Duration.ofSeconds(10);

    private static final List<Map.Entry<String, String>> PINS = Stream.of(
                    PinnedSettings.READ, PinnedSettings.OWN_PARTS, PinnedSettings.WRITE, PinnedSettings.DDL)
            .flatMap(pins -> pins.entrySet().stream())
            .distinct()
            .toList();

    Finding version() throws IOException {
        String version = server.value("SELECT version()");
        return version.matches("\\d{1,4}\\..*\\w")
                        && Version.parse(version).compareTo(Version.parse(OLDEST_RELEASE)) >= 0
                ? Finding.ok("ClickHouse " + version + " is supported.")
                : Finding.error("ClickHouse %s is too old: the oldest supported release is %s. Upgrade the server."
                        .formatted(version, OLDEST_RELEASE));
    }

    /** Tries the settings instead of reading their constraints, so that the server itself judges each value. */
    Finding pinnedSettings() throws IOException {
        if (!server.value("SELECT toUInt8(getSetting('readonly'))").equals("0")) {
            return Finding.error(
                    "The account " + server.user() + " is read-only. Give it a profile with readonly = 0.");
        }
        List<String> known =
                server.value("SELECT name FROM system.settings").lines().toList();
        var refused = new TreeSet<String>();
        for (Map.Entry<String, String> pin : PINS) {
            if (known.contains(pin.getKey())
                    && isRefused(ExaminedServer.request("SELECT 1").with(Map.ofEntries(pin)))) {
                refused.add(pin.getKey() + " = " + pin.getValue());
            }
        }
        return refused.isEmpty()
                ? Finding.ok("The account may use the settings that the gateway pins.")
                : Finding.error(("The profile of %s forbids settings that the gateway pins: %s."
                                + " Give the account a profile without constraints on them.")
                        .formatted(server.user(), String.join(", ", refused)));
    }

    private boolean isRefused(Request request) throws IOException {
        try {
            server.http().text(request);
            return false;
        } catch (ClickHouseException error) {
            if (!error.is(ErrorCode.SETTING_CONSTRAINT_VIOLATION)) {
                throw error;
            }
            return true;
        }
    }

    /** ClickHouse gives up on a part that only a dead replica has when that replica's session with Keeper ends. */
    Finding failover() throws IOException {
        String sql = "SELECT max(session_timeout_ms) BETWEEN 1 AND %d FROM system.zookeeper_connection"
                .formatted(QUICK_SESSION_MILLIS);
        return server.isGranted("SELECT ON system.zookeeper_connection")
                        && server.value(sql).equals("1")
                ? Finding.ok("Keeper gives up on a dead replica within seconds.")
                : Finding.note(
                        ("When a replica dies, a quorum insert that was in flight may wait for its session with Keeper"
                                        + " to end. To keep that under 10 s, set session_timeout_ms to %d, as"
                                        + " docs/replicated-tables.md describes.")
                                .formatted(QUICK_SESSION_MILLIS));
    }

    /** The server read its clock during the request, so only a time outside that span shows a skew. */
    Finding clock() throws IOException {
        Instant sent = Instant.now();
        Instant theirs = Instant.ofEpochMilli(Long.parseLong(server.value("SELECT toUnixTimestamp64Milli(now64(3))")));
        Duration ahead = Duration.between(Instant.now(), theirs);
        Duration skew = ObjectUtils.max(ahead, Duration.between(theirs, sent));
        return skew.compareTo(MAX_CLOCK_SKEW) <= 0
                ? Finding.ok("The server's clock agrees with this machine's.")
                : Finding.warning(("The server's clock is %d s %s this machine's, so they disagree on when"
                                + " rows and partitions expire. Synchronize both with NTP.")
                        .formatted(skew.toSeconds(), ahead.isNegative() ? "behind" : "ahead of"));
    }
}
