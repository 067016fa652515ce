package io.hapax.http;

import io.hapax.api.UnavailableException;
import io.hapax.auth.Caller;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Request;
import io.hapax.streams.Spool;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.apache.commons.io.function.IOConsumer;

/** Checks the rows that a statement would move into a guarded table for duplicate keys. For one thread. */
final class IncomingRows {

    private final TableKeys target;
    private final Caller caller;
    private final List<String> queries = new ArrayList<>();
    private final List<TableKeys> sources = new ArrayList<>();
    private final List<Spool> detached = new ArrayList<>();

    IncomingRows(TableKeys target, Caller caller) {
        this.target = target;
        this.caller = caller;
    }

    void add(TableKeys source, String condition) {
        sources.add(source);
        queries.add(source.hashes(condition));
    }

    void add(List<Spool> hashes) {
        detached.addAll(hashes);
    }

    void requireDistinct() throws IOException {
        refuseIfAny(
                "SELECT hex(_hapax_hash) FROM (" + all() + ") GROUP BY _hapax_hash HAVING count() > 1",
                "the rows that it brings in hold a key twice");
    }

    /** @param kept the condition for the target's rows that stay */
    void requireNew(String kept) throws IOException {
        refuseIfAny(
                "SELECT hex(_hapax_hash) FROM (" + target.hashes(kept) + ") WHERE _hapax_hash IN (" + all() + ")",
                "it brings in a key that the table has in another row");
    }

    private String all() {
        var all = new ArrayList<>(queries);
        if (!detached.isEmpty()) {
            all.add("SELECT _hapax_hash FROM " + Request.KEYS);
        }
        return String.join(" UNION ALL ", all);
    }

    private void refuseIfAny(String sql, String reason) throws IOException {
        String hash = all().isEmpty() ? "" : ask(sql + " LIMIT 1 FORMAT TSV");
        if (!hash.isEmpty()) {
            String example = Stream.concat(sources.stream().distinct(), Stream.of(target))
                    .flatMap(rows -> rows.keyFor(caller, hash).stream())
                    .findFirst()
                    .map(key -> ", such as " + key)
                    .orElse("");
            throw BypassCheck.refusal(
                    target.table(),
                    reason + example + "; remove the duplicates, or bring the rows in by INSERT ... SELECT");
        }
    }

    private String ask(String sql) throws IOException {
        Request request = TableKeys.request(sql);
        Request.Body hashes =
                out -> IOConsumer.forEach(detached, spool -> spool.replay().transferTo(out));
        try {
            return target.clickHouse()
                    .text(detached.isEmpty() ? request : request.withKeys("_hapax_hash FixedString(16)", hashes));
        } catch (ClickHouseException e) {
            if (e.is(ErrorCode.UNKNOWN_IDENTIFIER)) {
                throw BypassCheck.refusal(
                        target.table(),
                        "its rows lack a column of the key " + target.key() + "; change or release the guard first");
            }
            if (e.is(ErrorCode.ACCESS_DENIED)) {
                throw BypassCheck.refusal(
                        target.table(), "the gateway's own account needs SELECT on the table that the rows come from");
            }
            throw new UnavailableException("Could not check the rows for duplicates", e);
        }
    }
}
