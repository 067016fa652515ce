package io.hapax.doctor;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Request;
import io.hapax.store.server.PinnedSettings;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Checks the server's release and clock, and the service account's profile. */
record ServerChecks(Server server) {
    private static final int OLDEST_YEAR = 25;
    private static final int OLDEST_MONTH = 8;
    private static final Pattern RELEASE = Pattern.compile("(\\d{1,4})\\.(\\d{1,4})");

    private static final Duration MAX_CLOCK_SKEW = Duration.ofSeconds(10);

    private static final List<Map.Entry<String, String>> PINS = Stream.of(
                    PinnedSettings.READ, PinnedSettings.OWN_PARTS, PinnedSettings.WRITE, PinnedSettings.DDL)
            .flatMap(pins -> pins.entrySet().stream())
            .distinct()
            .toList();

    Finding version() throws IOException {
        String version = server.value("SELECT version()");
        return isSupported(version)
                ? Finding.ok("ClickHouse " + version + " is supported.")
                : Finding.error("ClickHouse %s is too old: the oldest supported release is %d.%d. Upgrade the server."
                        .formatted(version, OLDEST_YEAR, OLDEST_MONTH));
    }

    private static boolean isSupported(String version) {
        Matcher release = RELEASE.matcher(version);
        if (!release.lookingAt()) {
            return false;
        }
        int year = Integer.parseInt(release.group(1));
        return year > OLDEST_YEAR || (year == OLDEST_YEAR && Integer.parseInt(release.group(2)) >= OLDEST_MONTH);
    }

    /** Tries the settings instead of reading their constraints, so that the server itself judges each value. */
    Finding pinnedSettings() throws IOException {
        if (!server.value("SELECT toUInt8(getSetting('readonly'))").equals("0")) {
            return Finding.error(
                    "The account " + server.user() + " is read-only. Give it a profile with readonly = 0.");
        }
        Set<String> known = new HashSet<>();
        server.rows("SELECT name FROM system.settings").forEach(row -> known.add(row.getString(0)));
        var refused = new ArrayList<String>();
        for (Map.Entry<String, String> pin : PINS) {
            if (known.contains(pin.getKey())
                    && isRefused(Server.request("SELECT 1").with(Map.ofEntries(pin)))) {
                refused.add(pin.getKey() + " = " + pin.getValue());
            }
        }
        return refused.isEmpty()
                ? Finding.ok("The account may use the settings that the gateway pins.")
                : Finding.error(("The profile of %s forbids settings that the gateway pins: %s."
                                + " Give the account a profile without constraints on them.")
                        .formatted(
                                server.user(),
                                String.join(", ", refused.stream().sorted().toList())));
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

    /** The server read its clock during the request, so only a time outside that span shows a skew. */
    Finding clock() throws IOException {
        Instant sent = Instant.now();
        Instant theirs = Instant.ofEpochMilli(Long.parseLong(server.value("SELECT toUnixTimestamp64Milli(now64(3))")));
        Duration ahead = Duration.between(Instant.now(), theirs);
        Duration behind = Duration.between(theirs, sent);
        for (var skew : List.of(Map.entry("ahead of", ahead), Map.entry("behind", behind))) {
            if (skew.getValue().compareTo(MAX_CLOCK_SKEW) > 0) {
                return Finding.warning(("The server's clock is %d s %s this machine's, so they disagree on when"
                                + " rows and partitions expire. Synchronize both with NTP.")
                        .formatted(skew.getValue().toSeconds(), skew.getKey()));
            }
        }
        return Finding.ok("The server's clock agrees with this machine's.");
    }
}
