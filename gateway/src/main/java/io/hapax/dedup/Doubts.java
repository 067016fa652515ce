package io.hapax.dedup;

import static java.util.Objects.requireNonNull;

import io.hapax.api.Doubt;
import io.hapax.api.Doubt.Kind;
import io.hapax.api.RefusedException;
import io.hapax.parts.TableSnapshot;
import io.hapax.protocol.Session;
import io.hapax.protocol.TableContext;
import io.hapax.rows.Keys;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The views that may disagree with the table. A view has one doubt of each kind, to which later rows are added, so a
 * stream of bad rows cannot make the list grow. Thread-safe.
 */
final class Doubts {
    private static final Logger LOG = LoggerFactory.getLogger(Doubts.class);

    private final TableContext context;
    private final KeySet keySet;
    private final Map<String, Doubt> byId = new LinkedHashMap<>();

    /** Doubts that are being repaired, and take no more rows. */
    private final Set<String> sealed = new HashSet<>();

    Doubts(TableContext context, KeySet keySet, List<Doubt> restored) {
        this.context = context;
        this.keySet = keySet;
        restored.forEach(doubt -> byId.put(doubt.id(), doubt));
    }

    synchronized List<Doubt> all() {
        return List.copyOf(byId.values());
    }

    /** Stores the keys first, so that a doubt never names fewer rows than it is about. Returns the doubts. */
    List<Doubt> aboutKeys(
            Session session, TableSnapshot now, List<TableName> views, Kind kind, Keys keys, String reason)
            throws IOException {
        var doubts = new ArrayList<Doubt>();
        for (TableName view : views) {
            String id = idFor(view, kind);
            String where = context.store.views().recordKeys(session, id, keys);
            doubts.add(add(
                    Doubt.of(id, view, kind, keys.count(), where, now.clock().time(), reason)));
        }
        return doubts;
    }

    void aboutLostRows(TableSnapshot now, List<TableName> views, long rows, String reason) {
        if (rows > 0) {
            aboutMissingRows(now, views, Kind.MAY_HOLD_LOST_ROWS, rows, reason);
        }
    }

    /** For rows that have left the table, so that no condition can select them. */
    void aboutMissingRows(TableSnapshot now, List<TableName> views, Kind kind, long rows, String reason) {
        views.forEach(view -> add(
                Doubt.of(idFor(view, kind), view, kind, rows, null, now.clock().time(), reason)));
    }

    private synchronized String idFor(TableName view, Kind kind) {
        return byId.values().stream()
                .filter(doubt -> doubt.view().equals(view)
                        && doubt.kind() == kind
                        && doubt.blocks().isEmpty()
                        && !sealed.contains(doubt.id()))
                .map(Doubt::id)
                .findFirst()
                .orElseGet(context::newId);
    }

    private synchronized Doubt add(Doubt more) {
        Doubt sum = requireNonNull(
                byId.merge(more.id(), more, (known, same) -> known.with(known.kind(), known.rows() + more.rows())));
        LOG.warn("{}: {}. {}", context.table, sum.describe(), more.reason());
        keySet.changed();
        return sum;
    }

    /**
     * To be called before a repair, and followed by a checkpoint. If the repair is cut short, the view is no longer known to
     * lack all those rows, so a second fill must not be offered.
     *
     * @return the doubts that the repair ends, as they were; none if there is no such doubt
     */
    synchronized List<Doubt> beginRepair(String id, Doubt.Repair how) throws RefusedException {
        Doubt named = byId.get(id);
        List<Doubt> ending = byId.values().stream()
                .filter(doubt -> named != null
                        && (how == Doubt.Repair.REBUILD ? doubt.view().equals(named.view()) : doubt.equals(named)))
                .toList();
        if (ending.stream().map(Doubt::id).anyMatch(sealed::contains)) {
            throw RefusedException.badArguments(409, "The view is being repaired already");
        }
        for (Doubt doubt : ending) {
            sealed.add(doubt.id());
            byId.put(
                    doubt.id(), doubt.kind() == Kind.LACKS_ROWS ? doubt.with(Kind.MAY_LACK_ROWS, doubt.rows()) : doubt);
        }
        keySet.changed();
        return ending;
    }

    /** @param untouched whether the repair is known to have done nothing */
    synchronized void abandonRepair(List<Doubt> doubts, boolean untouched) {
        for (Doubt doubt : doubts) {
            sealed.remove(doubt.id());
            if (untouched) {
                byId.computeIfPresent(doubt.id(), (id, now) -> now.with(doubt.kind(), now.rows()));
            }
        }
        keySet.changed();
    }

    /** No other write may be in flight, since it could be recording keys. Returns whether it removed any. */
    boolean remove(Session session, Predicate<Doubt> ended) throws IOException {
        synchronized (this) {
            if (!byId.values().removeIf(ended)) {
                return false;
            }
            sealed.retainAll(byId.keySet());
            keySet.changed();
            if (!byId.isEmpty()) {
                return true;
            }
        }
        context.store.views().deleteKeys(session);
        return true;
    }
}
