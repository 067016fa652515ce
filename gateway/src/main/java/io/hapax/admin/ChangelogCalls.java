package io.hapax.admin;

import static java.util.stream.Collectors.joining;

import io.hapax.clickhouse.Request;
import io.hapax.sql.TableName;
import io.hapax.store.upsert.StorageNames;
import io.hapax.upsert.PrimaryKeyTable;
import io.hapax.upsert.merge.UpsertSchema;
import io.vertx.core.json.JsonArray;
import java.io.IOException;
import java.time.Duration;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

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
        long[] from = offsets(call, table.rules().buckets);
        long limit = call.number("limit", 1000, 1, MAX_LIMIT);
        long[] ends = awaitChanges(table, from, call.number("wait", 0, 0, MAX_WAIT_SECONDS));

        var page = new Page(caller, table.rules(), log, ends, limit);
        List<String> changes = page.read(from);
        if (missesFirstChange(changes, from, ends)) {
            from = page.startsWithinRetention(from);
            changes = page.read(from);
        }
        return Response.rawJson(
                200,
                "{\"changes\":[%s],\"offsets\":%s}"
                        .formatted(
                                String.join(",", changes),
                                Arrays.toString(page.next(from)).replace(" ", "")));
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
            long[] oldest = ends.clone();
            caller.query("SELECT _bucket, toString(min(_log_offset)) FROM " + log.quoted() + " GROUP BY _bucket")
                    .lines()
                    .map(JsonArray::new)
                    .forEach(row -> oldest[row.getInteger(0)] =
                            Math.min(ends[row.getInteger(0)], Long.parseLong(row.getString(1))));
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
