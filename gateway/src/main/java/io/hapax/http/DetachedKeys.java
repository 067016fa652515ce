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
import org.apache.commons.io.function.IORunnable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * ClickHouse cannot read detached parts. To check an ATTACH, the gateway keeps the key hashes of the parts that were
 * detached through it, in temporary files. Without them the ATTACH is refused. Thread-safe.
 */
final class DetachedKeys {
    private static final Logger LOG = LoggerFactory.getLogger(DetachedKeys.class);
    private static final int MAX_ROWS = 16 << 20;
    private static final int MAX_BYTES = 1 << 30;

    /** This bounds the number of open files. */
    private static final int MIN_WEIGHT = 8 << 20;

    /** Part names can repeat, so size and time are part of a part's identity. */
    private static final String IDENTITY = "(name, bytes_on_disk, toUnixTimestamp(modification_time))";

    private record Detached(TableName table, List<String> key, Set<String> parts) {}

    private final Cache<Detached, Spool> hashes = Caffeine.newBuilder()
            .maximumWeight(MAX_BYTES)
            .<Detached, Spool>weigher((detached, spool) -> (int) Math.max(spool.size(), MIN_WEIGHT))
            .removalListener((detached, spool, cause) -> IOUtils.closeQuietly(spool))
            .build();

    /** Runs a DETACH, and keeps the keys that it takes out of the table if it can. */
    void remember(TableKeys rows, Selector selector, IORunnable detach) throws IOException {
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
    private static Optional<List<String>> read(TableKeys rows, Selector selector, Spool into) {
        try {
            String active = "active AND " + TableKeys.where(selector, "name", "partition_id");
            if (Long.parseLong(rows.parts("parts", "sum(rows)", active).get(0)) > MAX_ROWS) {
                return Optional.empty();
            }
            String sql = rows.hashes(TableKeys.where(selector)) + " FORMAT RowBinary";
            try (Reply reply = rows.clickHouse().send(TableKeys.request(sql))) {
                reply.body().transferTo(into);
            }
            return Optional.of(detached(rows, selector));
        } catch (IOException e) {
            LOG.warn("Could not read the keys that are being detached from {}: {}", rows.table(), e.getMessage());
            return Optional.empty();
        }
    }

    /** The detached parts that an ATTACH would take. */
    private static List<String> detached(TableKeys rows, Selector selector) throws IOException {
        String chosen = TableKeys.where(selector, "name", "partition_id");
        return rows.parts("detached_parts", IDENTITY, "ifNull(reason, '') = '' AND " + chosen);
    }

    /** The hashes of the keys in the detached parts, as RowBinary. Throws if some are unknown. */
    List<Spool> of(TableKeys rows, Selector selector) throws IOException {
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
        if (!unknown.isEmpty()) {
            throw BypassCheck.refusal(
                    rows.table(),
                    "the keys of these detached parts are unknown, since this gateway did not detach them;"
                            + " attach them on ClickHouse directly, and run hapax verify");
        }
        return found;
    }
}
