package io.hapax.simulation;

import io.hapax.api.GuardException;
import io.hapax.api.InsertResult;
import io.hapax.api.MovedException;
import io.hapax.api.RefusedException;
import io.hapax.protocol.Commit;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BinaryOperator;
import java.util.function.LongUnaryOperator;
import java.util.stream.Stream;

/** Checks what must hold at every step. It sees the model and the answers, and nothing inside a guard. */
final class Promises implements InsertListener {
    private static final long STRAY_LEARNING_SECONDS = 2;

    private static final Duration FLOWING = Duration.ofMillis(500);

    private record Origin(Request request, Row row) {}

    private final World world;
    private final List<Site> sites;
    private final Map<Integer, Origin> origins = new HashMap<>();
    private final Map<String, SentCommit> commits = new HashMap<>();
    private final BitSet acknowledged = new BitSet();
    private final Map<Integer, Long> acknowledgedSeconds = new HashMap<>();

    /** The last tick at which each key was stored, or remembered forever. */
    private final long[] heldAt = new long[Clients.MAX_KEYS];

    private final long[] visibleAt = new long[Clients.MAX_KEYS];

    /** For each key, the row of it that a TTL could take first. */
    private final Map<Integer, Row> firstToExpire = new HashMap<>();

    // Under "remember": "forever", the keys that may count as stored without a row, and those that need not.
    private final BitSet remembered = new BitSet();
    private final BitSet forgettable = new BitSet();

    /** How many rows each key has, and the keys that have ever lost one. */
    private int[] rowCounts = new int[Clients.MAX_KEYS];

    private final BitSet bereft = new BitSet();

    /** The second at which each key first had a row, and at which a commit last gave it one. */
    private final long[] firstStoredSecond = new long[Clients.MAX_KEYS];

    private final long[] lastCommittedSecond = new long[Clients.MAX_KEYS];

    /** Keys that a view may count twice: someone asked for it, or their row was lost before any checkpoint knew of it. */
    private final BitSet countable = new BitSet();

    private final BitSet everStored = new BitSet();
    private boolean viewsExcused;
    private long guardedFrom;
    private boolean serverCutOff;
    private boolean untouched = true;
    private boolean everyCheckpointLost;
    private boolean acknowledgedRowLost;

    Promises(World world, List<Site> sites) {
        this.world = world;
        this.sites = sites;
    }

    /** Whether rows came only from commits and left in no way. */
    boolean isTableUntouched() {
        return untouched && !world.scenario.ttl();
    }

    /** A gateway that finds no checkpoint takes the table for one that it has never guarded. */
    boolean mustAccountForViews() {
        return isTableUntouched() && !everyCheckpointLost && !world.scenario.forgets() && world.scenario.enforces();
    }

    void expectRefusals() {
        serverCutOff = true;
    }

    void tableChanged(Fault change) {
        untouched &= Fault.HARMLESS.contains(change);
        // Keys of another type cannot be matched with the old ones.
        viewsExcused |= change == Fault.RETYPE_KEY;
    }

    void viewRebuilt() {
        viewsExcused = true;
    }

    /** The keys of which the view has counted more than one row from the gateways, though nobody asked for that. */
    List<Integer> countedTwice(ModelView view) {
        if (viewsExcused || !world.scenario.enforces() || world.scenario.forgets()) {
            return List.of();
        }
        var counted = new BitSet();
        var twice = new ArrayList<Integer>();
        for (Row row : view.rows) {
            if (origins.containsKey(row.id()) && !countable.get(row.key()) && !forgettable.get(row.key())) {
                if (counted.get(row.key())) {
                    twice.add(row.key());
                }
                counted.set(row.key());
            }
        }
        return twice;
    }

    @Override
    public void lostByServer(List<StoredRow> rows) {
        untouched = false;
        rows.forEach(row -> countable.set(row.key()));
        acknowledgedRowLost |= rows.stream().anyMatch(row -> row.committed() && acknowledged.get(row.key()));
    }

    /** Only a gateway that has kept its ledger, and forgets the keys of lost rows, can know that a view outlasted them. */
    boolean mustReportLostRows() {
        Scenario scenario = world.scenario;
        return acknowledgedRowLost
                && scenario.hasOneGuard()
                && !scenario.ttl()
                && !scenario.forgets()
                && !scenario.options().forever()
                && scenario.enforces()
                && scenario.faults().stream()
                        .noneMatch(fault -> Fault.SUDDEN.contains(fault) && !Fault.OF_SERVER.contains(fault));
    }

    @Override
    public void archiveDamaged(boolean noCheckpointLeft) {
        everyCheckpointLost |= noCheckpointLeft;
        for (int key = 0; key < visibleAt.length; key++) {
            if (visibleAt[key] > 0) {
                remembered.set(key);
                forgettable.set(key);
            }
        }
    }

    void forgetting(int key) {
        forgettable.set(key);
    }

    void forgot(int key, long askedAt) {
        if (visibleAt[key] < askedAt) {
            remembered.clear(key);
        }
    }

    /** To be called between any two steps. */
    void observe() {
        long tick = world.timeline.tick();
        for (Site site : sites) {
            ModelTable table = site.table();
            if (table != null) {
                table.forEachLastingRow(row -> heldAt[row.key()] = tick);
                bereft.or(table.mutatedAway);
                table.forEachDoomedRow((row, until) -> heldAt[row.key()] = Math.max(heldAt[row.key()], until));
                table.parts.forEach(part -> part.rows().forEach(row -> observe(row, tick)));
            }
        }
        var counts = new int[Clients.MAX_KEYS];
        sites.stream()
                .filter(site -> site.table() != null)
                .forEach(site -> site.table().visibleRows().forEach(row -> counts[row.key()]++));
        for (int key = 0; key < counts.length; key++) {
            bereft.set(key, bereft.get(key) || counts[key] < rowCounts[key]);
        }
        rowCounts = counts;
        if (world.scenario.options().forever()) {
            remembered.stream().forEach(key -> heldAt[key] = tick);
        }
    }

    private void observe(StoredRow row, long tick) {
        if (row.exists()) {
            visibleAt[row.key()] = tick;
            noteStored(row.key());
            remembered.set(row.key());
            if (row.row().expiry() != 0) {
                firstToExpire.merge(row.key(), row.row(), BinaryOperator.minBy(Comparator.comparingLong(Row::expiry)));
            }
        }
    }

    /** A row that was due to expire within a second of a snapshot counts as expired, whatever removed it. */
    private boolean hasExpired(int key) {
        return firstToExpire.containsKey(key) && firstToExpire.get(key).isExpiredAt(world.seconds() + 1);
    }

    void arrived(Request request) {
        // No row of these keys exists, and none will while the request is served, or a DELETE could be about it.
        request.isAllNew = request.rows.stream()
                        .noneMatch(row -> everStored.get(row.key())
                                || origins.values().stream().anyMatch(other -> other.row.key() == row.key()))
                && !world.scenario.faults().contains(Fault.UPDATE_KEY);
        for (Row row : request.rows) {
            origins.put(row.id(), new Origin(request, row));
            if (request.format().reloads()) {
                countable.set(row.key());
            }
        }
    }

    @Override
    public SentCommit sending(Commit commit, LongUnaryOperator readUpTo) {
        List<Row> rows = rowsOf(commit.payload());
        SentCommit first = commits.computeIfAbsent(
                commit.token(), token -> new SentCommit(token, rows, readUpTo, (BitSet) acknowledged.clone()));
        world.check(first.rows().equals(rows), "The token of %s was used again for %s", first.rows(), rows);
        world.check(rows.size() == commit.rowCount(), "%s were announced as %d rows", rows, commit.rowCount());
        return first;
    }

    @Override
    public List<Row> rowsOf(Commit.Payload payload) {
        var rows = new ArrayList<Row>();
        for (ByteBuffer ids = ByteBuffer.wrap(SentCommit.bytesOf(payload)); ids.hasRemaining(); ) {
            rows.add(origins.get(ids.getInt()).row);
        }
        return rows;
    }

    @Override
    public void landed(ModelTable table, SentCommit commit, List<Row> rows) {
        for (Row row : rows) {
            origins.get(row.id()).request.landedRows++;
            // The table may just have been dropped, which is no different from its being dropped a moment later.
            heldAt[row.key()] = world.timeline.tick();
            remembered.set(row.key());
            rowCounts[row.key()]++;
            noteStored(row.key());
        }
        shown(table, commit, rows);
        rows.forEach(row -> lastCommittedSecond[row.key()] = world.seconds());
    }

    @Override
    public void shown(ModelTable table, SentCommit commit, List<Row> rows) {
        if (world.scenario.enforces()) {
            rows.forEach(row -> checkNeverTwice(table, commit, origins.get(row.id()).request, row));
        }
    }

    /** The rows up to now were there before any gateway. */
    void guardingBegins() {
        guardedFrom = world.timeline.tick();
    }

    /** A row that came another way counts once the gateway has read it, or been told of it. On another shard, {@link Aftermath} checks that. */
    private void checkNeverTwice(ModelTable table, SentCommit commit, Request request, Row row) {
        if (mayHaveLeftWindow(row.key())) {
            return;
        }
        // A replica may go down before anyone has fetched the rows that a statement gave it.
        boolean mayBeUnfetched = world.scenario.replicas() > 1
                && world.scenario.faults().stream()
                        .anyMatch(fault -> Fault.OF_SERVER.contains(fault) || fault == Fault.DROPPED_REPLICA);
        long knownUpTo =
                Math.max(commit.readUpTo().applyAsLong(request.arrivedAt), mayBeUnfetched ? 0 : request.toldAt);
        long copies = copies(row, table.visibleRows(), knownUpTo);
        for (Site site : sites) {
            copies += copies(
                    row,
                    site.table() == table
                            ? site.keeper().stream().flatMap(ModelKeeper::unagreedRows)
                            : site.rowsOnAnyReplica(),
                    guardedFrom);
        }
        world.check(copies == 1, "Stored twice: %s", row);
        world.check(
                !world.scenario.options().forever()
                        || !commit.acknowledged().get(row.key())
                        || forgettable.get(row.key())
                        || mayMissStray(request, row),
                "Not remembered forever: %s",
                row);
        world.check(
                !isTableUntouched()
                        || request.rows.stream()
                                .filter(any -> any.key() == row.key())
                                .findFirst()
                                .orElseThrow()
                                .equals(row),
                "Not the first row of its key: %s",
                row);
        // An expiry may go unrecognised in a take-over, or on a replica that drops the part before it has merged it.
        world.check(
                !world.scenario.hasOnly(Fault.HARMLESS)
                        || !commit.acknowledged().get(row.key())
                        || outlivesEarlierRow(request, row),
                "Forgotten with nothing but a TTL at work: %s",
                row);
    }

    /** A row that comes directly with a known key does not start the key's window anew. */
    private boolean mayHaveLeftWindow(int key) {
        long stored = untouched ? Math.max(firstStoredSecond[key], lastCommittedSecond[key]) : firstStoredSecond[key];
        return everStored.get(key)
                && world.scenario
                        .options()
                        .remember()
                        .window()
                        .filter(window -> world.seconds() - stored >= window.toSeconds())
                        .isPresent();
    }

    /** A row put on the wrong shard is known to that shard's owner a moment before every gateway asks there. */
    private boolean mayMissStray(Request request, Row row) {
        return world.scenario.setting() == Setting.SPLIT
                && !untouched
                && request.arrivedSecond <= acknowledgedSeconds.get(row.key()) + STRAY_LEARNING_SECONDS;
    }

    private static long copies(Row row, Stream<StoredRow> among, long knownUpTo) {
        return among.filter(other -> other.key() == row.key() && (other.committed() || other.arrived() < knownUpTo))
                .count();
    }

    void acknowledged(Request request, InsertResult receipt) {
        observe();
        checkFlowing(request);
        for (int index = 0; index < request.rows.size(); index++) {
            Row row = request.rows.get(index);
            if (receipt.removedRows().get(index)) {
                checkRefusedRightly(request, row);
                continue;
            }
            boolean due = everStored.get(row.key())
                    && request.rows.stream()
                            .anyMatch(same -> same.key() == row.key() && same.isExpiredAt(world.seconds()));
            world.check(
                    heldAt[row.key()] > request.arrivedAt || hasExpired(row.key()) || due,
                    "Lost: %s of %s",
                    row,
                    request);
            acknowledged.set(row.key());
            acknowledgedSeconds.putIfAbsent(row.key(), world.seconds());
        }
        long size = request.rows.size();
        long settled = receipt.written() + receipt.removed() + (world.scenario.enforces() ? receipt.duplicates() : 0);
        world.check(receipt.received() == size && settled == size, "%s does not add up for %s", receipt, request);
        // A second attempt, at the next owner, counts what the first one stored as duplicates.
        boolean counted = world.scenario.hasOneGuard()
                ? receipt.written() == request.landedRows
                : receipt.written() <= request.landedRows;
        world.check(
                !isTableUntouched() || counted, "%s, but %d rows of %s landed", receipt, request.landedRows, request);
    }

    private void checkRefusedRightly(Request request, Row row) {
        boolean hasViews = world.scenario.views() > 0 || world.scenario.faults().contains(Fault.ADD_VIEW);
        // An UPDATE may take a key from one shard and give it to a row on another.
        boolean mayHaveMoved = sites.size() > 1
                && !Collections.disjoint(world.scenario.faults(), Set.of(Fault.UPDATE_KEY, Fault.PATCH_KEY));
        world.check(
                (bereft.get(row.key()) || mayHaveMoved)
                        && hasViews
                        && !request.format().reloads()
                        && !world.scenario.options().forever()
                        && (!world.scenario.hasOnly(Fault.HARMLESS) || outlivesEarlierRow(request, row)),
                "Refused as removed: %s of %s",
                row,
                request);
    }

    /** Upkeep holds up no key but those that a DELETE or an UPDATE of the key is about, and nothing else fails a request. */
    private void checkFlowing(Request request) {
        boolean mayWait = world.scenario.faults().stream()
                .anyMatch(Set.of(Fault.DELETE, Fault.LIGHTWEIGHT_DELETE, Fault.UPDATE_KEY)::contains);
        long waited = world.timeline.nanos() - request.arrivedNanos;
        world.check(
                !world.scenario.hasOnly(Fault.CHANGES)
                        || (mayWait && !request.isAllNew)
                        || world.scenario.faults().contains(Fault.RECREATE)
                        || waited < FLOWING.toNanos(),
                "%s waited %d ms",
                request,
                waited / 1_000_000);
    }

    void refused(Request request, Throwable failure) {
        world.check(failure instanceof GuardException, "%s failed with %s", request, failure);
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            if (cause instanceof RuntimeException unexpected) {
                world.timeline.fail(unexpected);
            }
        }
        // Two gateways that start at once may both take the table, and a guard that only observes sends nothing again.
        boolean raced =
                failure instanceof MovedException && !world.scenario.enforces() && world.scenario.gateways() > 1;
        world.check(
                serverCutOff
                        || raced
                        || (!world.scenario.faults().isEmpty() && !world.scenario.hasOnly(Fault.HARMLESS)),
                "%s failed with nothing amiss: %s",
                request,
                failure);
        if (failure instanceof RefusedException refusal && refusal.code() == ModelInsert.CANNOT_PARSE) {
            world.check(
                    request.rows.stream().anyMatch(row -> row.flaw() == Row.Flaw.UNPARSABLE)
                            || !untouched
                            || !world.scenario.enforces(),
                    "%s was blamed for another's row",
                    request);
        }
    }

    /** Only a row that is itself due shows that its key's earlier row has expired, and was not removed. */
    private boolean outlivesEarlierRow(Request request, Row row) {
        return hasExpired(row.key())
                && request.rows.stream()
                        .anyMatch(same -> same.key() == row.key() && !same.isExpiredAt(request.arrivedSecond));
    }

    /**
     * A gateway has read a checkpoint of that second. If later rows were removed before it could read them, only inactive
     * parts tell of that. A restart forgets those, and nothing is assumed of a replica's.
     */
    void resumingFrom(long second) {
        if (world.scenario.replicas() > 1 || world.scenario.faults().contains(Fault.RESTARTED_SERVER)) {
            everStored.stream()
                    .filter(key -> lastCommittedSecond[key] >= second)
                    .forEach(countable::set);
        }
    }

    private void noteStored(int key) {
        if (!everStored.get(key)) {
            everStored.set(key);
            firstStoredSecond[key] = world.seconds();
        }
    }
}
