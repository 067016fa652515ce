package io.hapax.http;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import io.hapax.clickhouse.Reply;
import io.hapax.sql.TableName;
import io.hapax.sql.Transfer.Selector;
import io.hapax.streams.Spool;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.apache.commons.io.IOUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * ClickHouse cannot read detached parts, so the gateway keeps the hashes of the keys that it has seen detached, in
 * temporary files, to check their ATTACH. They are a cache: without them the ATTACH is refused. Thread-safe.
 */
final class DetachedKeys {
    private static final Logger LOG = LoggerFactory.getLogger(DetachedKeys.class);
    private static final int MAX_ROWS = 16 << 20;
    private static final int MAX_BYTES = 1 << 30;

    /** This bounds the number of open files. */
    private static final int MIN_WEIGHT = 8 << 20;

    /** A part's name may be used again, though hardly with the same size in the same second. */
    private static final String IDENTITY = "(name, bytes_on_disk, toUnixTimestamp(modification_time))";

    private record Detached(TableName table, List<String> key, Set<String> parts) {}

    private final Cache<Detached, Spool> hashes = Caffeine.newBuilder()
            .maximumWeight(MAX_BYTES)
            .<Detached, Spool>weigher((detached, spool) -> (int) Math.max(spool.size(), MIN_WEIGHT))
            .removalListener((detached, spool, cause) -> IOUtils.closeQuietly(spool))
            .build();

    /** Runs a DETACH, and keeps the keys that it takes out of the table if it can. */
    void remember(TableRows rows, Selector selector, Transfers.Step detach) throws IOException {
        var spool = new Spool();
        boolean kept = false;
        try {
            Optional<List<String>> before = read(rows, selector, spool);
            detach.run();
            if (before.isPresent()) {
                var parts = new HashSet<>(detached(rows, selector));
                before.get().forEach(parts::remove);
                hashes.put(new Detached(rows.table(), rows.key(), parts), spool);
                kept = true;
            }
        } finally {
            if (!kept) {
                spool.close();
            }
        }
    }

    /** Returns the parts that are detached already, or nothing if the keys could not be read. */
    private static Optional<List<String>> read(TableRows rows, Selector selector, Spool into) {
        try {
            String active = "active AND " + TableRows.where(selector, "name", "partition_id");
            if (Long.parseLong(rows.parts("parts", "sum(rows)", active).get(0)) > MAX_ROWS) {
                return Optional.empty();
            }
            String sql = rows.hashes(TableRows.where(selector)) + " FORMAT RowBinary";
            try (Reply reply = rows.clickHouse().send(TableRows.request(sql))) {
                reply.body().transferTo(into);
            }
            return Optional.of(detached(rows, selector));
        } catch (IOException e) {
            LOG.warn("Could not read the keys that are being detached from {}: {}", rows.table(), e.getMessage());
            return Optional.empty();
        }
    }

    /** Those that an ATTACH would take. */
    private static List<String> detached(TableRows rows, Selector selector) throws IOException {
        String chosen = TableRows.where(selector, "name", "partition_id");
        return rows.parts("detached_parts", IDENTITY, "ifNull(reason, '') = '' AND " + chosen);
    }

    /** The hashes of the keys in the detached parts, as RowBinary, unless some of them are unknown. */
    Optional<List<Spool>> of(TableRows rows, Selector selector) throws IOException {
        var unknown = new HashSet<>(detached(rows, selector));
        var found = new ArrayList<Spool>();
        hashes.asMap().forEach((detached, spool) -> {
            if (detached.table().equals(rows.table())
                    && detached.key().equals(rows.key())
                    && unknown.containsAll(detached.parts())
                    && unknown.removeAll(detached.parts())) {
                found.add(spool);
            }
        });
        return unknown.isEmpty() ? Optional.of(found) : Optional.empty();
    }
}
