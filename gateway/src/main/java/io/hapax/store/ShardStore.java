package io.hapax.store;

import io.hapax.guard.Definition;
import io.hapax.guard.GuardOptions;
import io.hapax.guard.Look;
import io.hapax.guard.MovedException;
import io.hapax.guard.Owner;
import io.hapax.guard.RowRange;
import io.hapax.guard.Session;
import io.hapax.types.TableSchema;
import io.micrometer.core.instrument.Timer;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * The table on one shard of a Distributed table. Beyond what any table's store does, it lets no owner write under a layout
 * that has been replaced, and tells the other gateways whether the shard holds keys that belong on another. Thread-safe.
 */
final class ShardStore extends TableStore {
    private final Backend backend;
    private final Surveys surveys;
    private final Spread spread;
    private final int shard;
    private final boolean forever;
    private final AtomicInteger findings = new AtomicInteger();
    private final AtomicBoolean surveyedSinceLook = new AtomicBoolean();
    private volatile @Nullable Owner admitted;

    /** @param shard counted from 0 */
    ShardStore(
            Backend backend,
            Surveys surveys,
            int shard,
            GuardOptions options,
            Duration commitTimeout,
            Timer commitTimer) {
        super(backend, surveys.layout().spread().local(), options, commitTimeout, commitTimer);
        this.backend = backend;
        this.surveys = surveys;
        this.spread = surveys.layout().spread();
        this.shard = shard;
        this.forever = options.forever();
    }

    @Override
    Definition definitionOf(Inspection inspection) {
        Definition whole = inspection.definition();
        TableSchema schema = whole.schema();
        return new Definition(
                whole.uuid(),
                new TableSchema(spread.sent(schema.columns()), schema.key(), schema.serverZone()),
                whole.views());
    }

    /**
     * An owner's first look follows its fence. A new layout is stored before its first owner fences, so an owner under the
     * old one either is shut out by that fence or finds the new layout here.
     */
    @Override
    public Look look(Session session) throws IOException {
        Look look = super.look(session);
        surveyedSinceLook.set(false);
        Owner owner = session.owner();
        if (!owner.equals(admitted)) {
            Layout own = surveys.layout();
            if (Layout.lastOf(own.table(), surveys.home())
                    .filter(last -> !last.id().equals(own.id()))
                    .isPresent()) {
                throw new MovedException("The shards of " + own.table() + " have changed");
            }
            if (isSurveyed() && !surveys.read().containsKey(shard)) {
                survey(owner);
            }
            admitted = owner;
        }
        return look;
    }

    private boolean isSurveyed() {
        return spread.split() && spread.shards().size() > 1;
    }

    /** Only rows that came around the gateway are read, so only they can be strays. A finding precedes their checkpoint. */
    @Override
    public void read(Definition definition, RowRange range, RowSink sink) throws IOException {
        super.read(definition, range, sink);
        Owner owner = admitted;
        if (!isSurveyed() || owner == null) {
            return;
        }
        if (range.afterBlock() != RowRange.ANY_BLOCK || !range.skippedParts().isEmpty()) {
            if (hasStrays(rowsIn(range))) {
                recordStrays(owner);
            }
        } else if (!surveyedSinceLook.get()) {
            survey(owner);
        }
    }

    /** A finding of none is dated from before the read, so that it cannot outrank strays that were found meanwhile. */
    private void survey(Owner owner) throws IOException {
        int before = findings.incrementAndGet();
        // No row shows where a key that is remembered forever would belong under a new layout.
        if ((forever && surveys.layout().inherited())
                || hasStrays("FROM " + spread.local().quoted() + " WHERE 1")) {
            recordStrays(owner);
        } else {
            surveys.record(shard, Surveys.version(owner, before), false);
        }

        surveyedSinceLook.set(true);
    }

    /** A key that is remembered forever stays a stray when its row has gone. */
    private void recordStrays(Owner owner) throws IOException {
        surveys.record(shard, forever ? Surveys.FOR_GOOD : Surveys.version(owner, findings.incrementAndGet()), true);
    }

    private boolean hasStrays(String rows) throws IOException {
        String sql = "SELECT 1 %s AND %s NOT BETWEEN %d AND %d LIMIT 1"
                .formatted(rows, spread.slot(), spread.firstSlotOf(shard), spread.firstSlotOf(shard + 1) - 1);
        return !backend.http()
                .text(backend.read(sql).timeout(Duration.ofHours(1)))
                .isEmpty();
    }
}
