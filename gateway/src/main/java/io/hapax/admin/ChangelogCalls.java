package io.hapax.admin;

import static java.util.stream.Collectors.joining;

import io.hapax.clickhouse.Request;
import io.hapax.sql.TableName;
import io.hapax.store.upsert.StorageNames;
import io.hapax.upsert.PrimaryKeyTable;
import io.hapax.upsert.merge.UpsertSchema;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.format.DateTimeParseException;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Follows a primary-key table's changelog. It reads only up to the end of the last finished commit: a commit becomes
 * visible one partition at a time, so a reader that went further could skip a change.
 */
record ChangelogCalls(Readers readers) {
    private static final int MAX_LIMIT = 100_000;
    private static final int MAX_WAIT_SECONDS = 30;
    private static final Duration POLL_INTERVAL = Duration.ofMillis(20);
    private static final Pattern POSITION = Pattern.compile("\"_bucket\":(\\d+),\"_log_offset\":\"?(\\d+)");

    void addTo(Routes routes) {
        routes.get("/admin/tables/:table/changelog", this::follow);
    }

    private Response follow(AdminCall call) throws IOException {
        TableName name = call.table();
        TableName log = StorageNames.changelogOf(name);
        AdminCaller caller = call.caller();
        readers.require(caller, "SELECT", log);
        PrimaryKeyTable table = readers.table(name);
        if (readers.hasRowPolicy(name) && !readers.hasRowPolicy(log)) {
            throw new AdminException(403, "Table " + name + " has a row policy, so " + log + " needs one too");
        }
        if (Stream.of("from", "last", "offsets")
                        .filter(start -> call.queryParam(start) != null)
                        .count()
                > 1) {
            throw new AdminException(400, "Give only one of the parameters 'from', 'last' and 'offsets'");
        }
        long limit = call.number("limit", 1000, 1, MAX_LIMIT);
        long[] from = start(call, table, log);
        if ("full".equals(call.queryParam("from")) || call.queryParam("after") != null) {
            return snapshot(call, table, from, limit);
        }
        long[] ends = awaitChanges(table, from, call.number("wait", 0, 0, MAX_WAIT_SECONDS));
        if (!Arrays.equals(from, ends)) {
            readers.awaitReplica(name);
        }

        var page = new Page(caller, table.upsertSchema(), log, ends, limit);
        List<String> changes = page.read(from);
        if (missesFirstChange(changes, from, ends)) {
            from = page.startsWithinRetention(from);
            changes = page.read(from);
        }
        return answer(changes, page.next(from), Optional.empty());
    }

    /** The offsets at which the call starts. */
    private long[] start(AdminCall call, PrimaryKeyTable table, TableName log) throws IOException {
        String from = call.queryParam("from");
        if (from == null && call.queryParam("last") == null) {
            return offsets(call, table.upsertSchema().buckets);
        }
        long[] ends = table.logEnds();
        if ("full".equals(from) || "latest".equals(from)) {
            return ends;
        }
        readers.awaitReplica(table.writer().table());
        if (from != null) {
            return firstOffsets(call.caller(), log, ends, from.equals("earliest") ? Instant.EPOCH : parseTime(from));
        }
        long last = call.number("last", 0, 0, MAX_LIMIT);
        long[] starts = firstOffsets(call.caller(), log, ends, Instant.EPOCH);
        Arrays.setAll(starts, bucket -> Math.max(starts[bucket], ends[bucket] - last));
        return starts;
    }

    private static Instant parseTime(String text) throws AdminException {
        try {
            // In a URL, the plus of an offset arrives as a space.
            return text.matches("\\d{1,15}")
                    ? Instant.ofEpochMilli(Long.parseLong(text))
                    : OffsetDateTime.parse(text.replace(' ', '+')).toInstant();
        } catch (DateTimeParseException malformed) {
            throw new AdminException(
                    400,
                    "Parameter 'from' must be earliest, latest, full, a time such as 2027-01-02T15:04:05Z, or milliseconds since 1970");
        }
    }

    /** The offset of each bucket's first change that is kept and was committed at or after that time, or else its end. */
    private static long[] firstOffsets(AdminCaller caller, TableName log, long[] ends, Instant since)
            throws IOException {
        long[] first = ends.clone();
        caller.rows(
                        "SELECT _bucket, toString(min(_log_offset)) FROM %s WHERE toUnixTimestamp64Milli(_commit_timestamp) >= %d GROUP BY _bucket"
                                .formatted(log.quoted(), since.toEpochMilli()))
                .forEach(row ->
                        first[row.getInteger(0)] = Math.min(ends[row.getInteger(0)], Long.parseLong(row.getString(1))));
        return first;
    }

    private Response snapshot(AdminCall call, PrimaryKeyTable table, long[] offsets, long limit) throws IOException {
        readers.require(call.caller(), "SELECT", call.table());
        Optional<String> after = Optional.ofNullable(call.queryParam("after"));
        if (after.isPresent()
                && (call.queryParam("offsets") == null
                        || !after.get().matches("\\p{XDigit}+")
                        || after.get().length() % 2 != 0)) {
            throw new AdminException(400, "Parameters 'after' and 'offsets' must both be those of the last answer");
        }
        readers.awaitReplica(call.table());
        TableSnapshotPage.Page page =
                new TableSnapshotPage(call.caller(), call.table(), table.upsertSchema(), offsets).read(after, limit);
        return answer(page.rows(), offsets, page.lastKey());
    }

    private static Response answer(Collection<String> changes, long[] offsets, Optional<String> after) {
        return Response.rawJson(
                200,
                "{\"changes\":[%s],\"offsets\":%s%s}"
                        .formatted(
                                String.join(",", changes),
                                Arrays.toString(offsets).replace(" ", ""),
                                after.map(key -> ",\"after\":\"" + key + "\"").orElse("")));
    }

    /** @param limit the most offsets to read in all buckets together, but at least one in each */
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    private record Page(AdminCaller caller, UpsertSchema rules, TableName log, long[] ends, long limit) {
        long[] next(long[] from) {
            long behind = IntStream.range(0, ends.length)
                    .filter(bucket -> from[bucket] < ends[bucket])
                    .count();
            long share = Math.max(1, limit / Math.max(1, behind));
            return IntStream.range(0, ends.length)
                    .mapToLong(bucket -> Math.min(ends[bucket], from[bucket] + share))
                    .toArray();
        }

        List<String> read(long[] from) throws IOException {
            long[] to = next(from);
            String ranges = IntStream.range(0, to.length)
                    .filter(bucket -> from[bucket] < to[bucket])
                    .mapToObj(bucket -> "(_bucket = %d AND _log_offset >= %d AND _log_offset < %d)"
                            .formatted(bucket, from[bucket], to[bucket]))
                    .collect(joining(" OR "));
            String sql =
                    "SELECT _change_type, _bucket, _log_offset, _commit_timestamp, %s FROM %s WHERE %s ORDER BY _bucket, _log_offset FORMAT JSONEachRow";
            return ranges.isEmpty()
                    ? List.of()
                    : caller.clickHouse()
                            .text(Request.of(sql.formatted(Readers.columns(rules), log.quoted(), ranges))
                                    .as(caller.account()))
                            .lines()
                            .toList();
        }

        /** Moves an offset of 0 to the oldest change that is kept, and refuses any other offset that has expired. */
        long[] startsWithinRetention(long[] from) throws IOException {
            long[] oldest = firstOffsets(caller, log, ends, Instant.EPOCH);
            for (int bucket = 0; bucket < from.length; bucket++) {
                if (from[bucket] > 0 && from[bucket] < oldest[bucket]) {
                    throw new AdminException(
                            410,
                            "Bucket %d no longer has its changes before offset %d".formatted(bucket, oldest[bucket]));
                }
            }
            return IntStream.range(0, from.length)
                    .mapToLong(bucket -> Math.max(from[bucket], oldest[bucket]))
                    .toArray();
        }
    }

    private static boolean missesFirstChange(List<String> changes, long[] from, long[] ends) {
        var started = new BitSet();
        for (String change : changes) {
            Matcher position = POSITION.matcher(change);
            if (position.find() && Long.parseLong(position.group(2)) == from[Integer.parseInt(position.group(1))]) {
                started.set(Integer.parseInt(position.group(1)));
            }
        }
        return IntStream.range(0, from.length).anyMatch(bucket -> from[bucket] < ends[bucket] && !started.get(bucket));
    }

    /** Returns each bucket's end offset. It polls memory, not ClickHouse. */
    private static long[] awaitChanges(PrimaryKeyTable table, long[] from, long seconds) throws IOException {
        long[] ends = table.logEnds();
        for (int bucket = 0; bucket < from.length; bucket++) {
            if (from[bucket] > ends[bucket]) {
                throw new AdminException(
                        400, "The changelog of bucket %d ends at offset %d".formatted(bucket, ends[bucket]));
            }
        }
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(seconds);
        while (Arrays.equals(from, ends) && deadline - System.nanoTime() > 0) {
            LockSupport.parkNanos(POLL_INTERVAL.toNanos());
            ends = table.logEnds();
        }
        return ends;
    }

    private static long[] offsets(AdminCall call, int buckets) throws AdminException {
        String given = call.queryParam("offsets");
        var offsets = new long[buckets];
        if (given != null && !given.equals("0")) {
            String[] each = given.split(",", -1);
            if (each.length != buckets) {
                throw new AdminException(
                        400,
                        "Parameter 'offsets' needs one number for each of the " + buckets
                                + " buckets, with commas between");
            }
            for (int bucket = 0; bucket < buckets; bucket++) {
                offsets[bucket] = AdminCall.parseNumber("offsets", each[bucket].strip(), 0, Long.MAX_VALUE);
            }
        }
        return offsets;
    }
}
