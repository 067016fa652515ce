package io.hapax.simulation;

import io.hapax.simulation.ModelStorage.Stored;
import io.hapax.upsert.UpsertBackend.Kind;
import io.hapax.upsert.merge.Change;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;

/**
 * A plain model of a primary-key table with the columns k, p, op, n and perhaps id. It follows the changelog as it lands,
 * and checks that each change is what one operation makes of the model's row, and that none is made twice.
 */
final class MergeModel {
    static final int OP = 2;
    static final int N = 3;
    static final int ID = 4;

    private final World world;
    private final String engine;
    private final Map<Long, List<Long>> sent = new HashMap<>();

    /** Every row that each key has had, in order; an empty one for none. */
    private final Map<Long, List<List<Long>>> histories = new HashMap<>();

    /** Each operation's place in its key's history. */
    private final Map<Long, Integer> applied = new HashMap<>();

    private final Map<Long, Integer> acknowledged = new HashMap<>();
    private final Map<Long, Long> lastOffsets = new HashMap<>();
    private final Set<List<Long>> positions = new HashSet<>();
    private final Map<Long, Long> idsByKey = new HashMap<>();
    private final Map<Long, Long> keysById = new HashMap<>();

    /** How often the table has lost rows, which excuses whatever was under way. */
    int losses;

    MergeModel(World world, String engine) {
        this.world = world;
        this.engine = engine;
    }

    List<Long> newOperation(long key, long amount) {
        List<Long> row = List.of(key, key % 3, (long) sent.size(), amount);
        sent.put(row.get(OP), row);
        return row;
    }

    List<List<Long>> history(long key) {
        return histories.computeIfAbsent(key, any -> new ArrayList<>(List.of(List.of())));
    }

    List<Long> row(long key) {
        return history(key).get(history(key).size() - 1);
    }

    /** The oldest place in the key's history that a lookup may show from now on. */
    int acknowledged(long key) {
        return acknowledged.getOrDefault(key, 0);
    }

    void landed(List<Stored> rows) {
        for (Stored row : rows) {
            if (row.kind() == Kind.CHANGE) {
                boolean inOrder = row.offset() > lastOffsets.getOrDefault(row.key(), -1L);
                world.check(
                        positions.add(List.of((long) row.bucket(), row.offset())) && inOrder,
                        "%s is out of order",
                        row);
                lastOffsets.put(row.key(), row.offset());
                apply(row);
            } else if (row.kind() == Kind.ROW) {
                world.check(stateOf(row).equals(row(row.key())), "%s is not what the changes give", row);
            }
        }
    }

    private static List<Long> stateOf(Stored row) {
        return row.change() == Change.DELETE ? List.of() : row.values();
    }

    private void apply(Stored change) {
        List<Long> before = row(change.key());
        List<Long> values = change.values();
        if (values.size() > ID) {
            shown(change.key(), values.get(ID));
        }
        if (change.change() == Change.UPDATE_BEFORE || change.change() == Change.DELETE) {
            world.check(values.equals(before), "%s is not the row %s", change, before);
        } else {
            world.check(
                    before.isEmpty() == (change.change() == Change.INSERT), "%s follows the row %s", change, before);
            Long op = values.get(OP);
            if (op != null) {
                world.check(applied.put(op, history(change.key()).size()) == null, "%s is applied twice", change);
                world.check(
                        values.subList(0, ID).equals(merged(before, sent.get(op))),
                        "%s is not %s after %s",
                        change,
                        sent.get(op),
                        before);
            }
        }
        if (change.change() != Change.UPDATE_BEFORE) {
            history(change.key()).add(stateOf(change));
        }
    }

    /** Empty if the stored row stays. */
    private List<Long> merged(List<Long> stored, List<Long> given) {
        if (stored.isEmpty() || stored.get(N) == null) {
            return given;
        }
        return switch (engine) {
            case "first_row" -> List.of();
            case "versioned" -> given.get(N) >= stored.get(N) ? given : List.of();
            case "aggregation" -> List.of(given.get(0), given.get(1), given.get(OP), stored.get(N) + given.get(N));
            default -> given;
        };
    }

    void acknowledge(List<Long> operation) {
        long key = operation.get(0);
        Integer place = applied.get(operation.get(OP));
        world.check(
                place != null
                        || (!row(key).isEmpty() && merged(row(key), operation).isEmpty()),
                "%s was acknowledged and lost",
                operation);
        acknowledged.merge(key, place == null ? 0 : place, Math::max);
    }

    void checkOrder(List<List<Long>> request) {
        var places = new HashMap<Long, Integer>();
        for (List<Long> operation : request) {
            Integer place = applied.get(operation.get(OP));
            Integer earlier = place == null ? null : places.put(operation.get(0), place);
            world.check(earlier == null || earlier < place, "%s overtook an earlier row of its request", operation);
        }
    }

    void shown(long key, long id) {
        world.check(idsByKey.computeIfAbsent(key, any -> id) == id, "Key %d had another id than %d", key, id);
        glimpsed(key, id);
    }

    /** The row may yet miss its quorum. Its key then gets another id, and this one must stay unused. */
    void glimpsed(long key, long id) {
        world.check(keysById.computeIfAbsent(id, any -> key) == key, "Id %d went to another key than %d", id, key);
    }

    boolean isStored(long key, long id) {
        return Objects.equals(idsByKey.get(key), id);
    }

    /** Starts again from what the table has kept. */
    void lost(List<Stored> kept) {
        losses++;
        Stream.of(histories, acknowledged, lastOffsets).forEach(Map::clear);
        positions.clear();
        var surviving = new HashSet<Long>();
        for (Stored row : ModelStorage.latest(kept)) {
            if (row.kind() == Kind.ROW) {
                history(row.key()).add(stateOf(row));
                lastOffsets.put(row.key(), row.offset());
            } else if (row.kind() == Kind.CHANGE) {
                positions.add(List.of((long) row.bucket(), row.offset()));
                if (row.change() == Change.INSERT || row.change() == Change.UPDATE_AFTER) {
                    surviving.add(row.values().get(OP));
                }
            }
        }
        applied.keySet().retainAll(surviving);
        applied.replaceAll((op, place) -> 0);
    }
}
