package io.hapax.scan;

import java.time.Instant;
import java.time.ZoneId;
import java.time.zone.ZoneOffsetTransition;
import java.time.zone.ZoneRules;
import java.util.Arrays;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.LongStream;

/**
 * Turns a zone's local times into instants. Java and ClickHouse each bring their own zone rules, of different ages, so
 * only zones whose rules have long stood still are read here, and only times that exist exactly once. Immutable.
 */
final class TimeZoneOffsets {
    static final Set<String> SETTLED_ZONES = Set.of("""
            Europe/London Europe/Dublin Europe/Berlin Europe/Paris Europe/Madrid Europe/Rome Europe/Amsterdam
            Europe/Brussels Europe/Vienna Europe/Zurich Europe/Warsaw Europe/Prague Europe/Stockholm Europe/Oslo
            Europe/Copenhagen Europe/Helsinki Europe/Athens Europe/Moscow Europe/Istanbul America/New_York
            America/Chicago America/Denver America/Phoenix America/Los_Angeles America/Toronto America/Sao_Paulo
            America/Bogota Asia/Dubai Asia/Riyadh Asia/Kolkata Asia/Bangkok Asia/Jakarta Asia/Shanghai Asia/Hong_Kong
            Asia/Taipei Asia/Singapore Asia/Seoul Asia/Tokyo Australia/Perth Australia/Sydney Australia/Melbourne
            Pacific/Auckland Africa/Johannesburg Africa/Lagos Africa/Nairobi""".split("\\s+", -1));

    private static final Set<String> UTC_NAMES = Set.of("UTC", "Etc/UTC", "Z", "GMT", "Etc/GMT", "Universal", "Zulu");
    private static final Instant END = Instant.parse("2299-01-01T00:00:00Z");
    private static final TimeZoneOffsets UTC =
            new TimeZoneOffsets(new long[] {Long.MIN_VALUE, Long.MAX_VALUE}, new long[] {0});
    private static final TimeZoneOffsets UNSETTLED = new TimeZoneOffsets(new long[0], new long[0]);
    private static final Map<String, TimeZoneOffsets> KNOWN = new ConcurrentHashMap<>();

    /** The local start and end of each period in which times are unambiguous. */
    private final long[] bounds;

    private final long[] offsets;

    private TimeZoneOffsets(long[] bounds, long[] offsets) {
        this.bounds = bounds;
        this.offsets = offsets;
    }

    static TimeZoneOffsets of(String zone) {
        if (UTC_NAMES.contains(zone)) {
            return UTC;
        }
        return SETTLED_ZONES.contains(zone) ? KNOWN.computeIfAbsent(zone, TimeZoneOffsets::tabulate) : UNSETTLED;
    }

    private static TimeZoneOffsets tabulate(String zone) {
        ZoneRules rules = ZoneId.of(zone).getRules();
        LongStream.Builder bounds = LongStream.builder();
        LongStream.Builder offsets = LongStream.builder();
        long offset = rules.getOffset(Instant.EPOCH).getTotalSeconds();
        bounds.add(offset);
        offsets.add(offset);
        ZoneOffsetTransition change = rules.nextTransition(Instant.EPOCH);
        while (change != null && change.getInstant().isBefore(END)) {
            long next = change.getOffsetAfter().getTotalSeconds();
            bounds.add(change.toEpochSecond() + Math.min(offset, next));
            bounds.add(change.toEpochSecond() + Math.max(offset, next));
            offsets.add(next);
            offset = next;
            change = rules.nextTransition(change.getInstant());
        }
        bounds.add(END.getEpochSecond());
        return new TimeZoneOffsets(bounds.build().toArray(), offsets.build().toArray());
    }

    /** The instant of a local time, both in seconds since 1970. Throws StopScan if it is not certain. */
    long epochSecond(long local) {
        if (offsets.length == 1 && offsets[0] == 0 && local >= 0) {
            return local;
        }
        int found = Arrays.binarySearch(bounds, local);
        int bound = found >= 0 ? found : -found - 2;
        Scan.require((bound & 1) == 0, FallbackReason.KEY_SPELLING);
        return local - offsets[bound / 2];
    }
}
