package io.hapax.simulation;

import io.hapax.api.GuardException;
import io.hapax.api.UnavailableException;
import io.hapax.rows.Keys;
import io.hapax.sharding.Sharding;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.time.Duration;
import java.util.BitSet;
import java.util.Map;
import java.util.Optional;
import java.util.function.LongSupplier;
import java.util.stream.IntStream;

/** Stands in for {@code store.DistributedTable}, under one layout. */
final class ModelSharding implements Sharding {
    private static final Duration SURVEY_PATIENCE = Duration.ofSeconds(10);
    private static final Duration SURVEY_INTERVAL = Duration.ofMillis(200);

    private final World world;
    private final Link home;
    private final ModelLayouts layouts;
    private final int layout;
    private final TableSchema schema;
    private final LongSupplier duplicateRows;
    private Map<Integer, Boolean> findings = Map.of();

    ModelSharding(Link home, ModelLayouts layouts, TableSchema schema, LongSupplier duplicateRows) {
        this.world = home.world;
        this.home = home;
        this.layouts = layouts;
        this.layout = layouts.last;
        this.schema = schema;
        this.duplicateRows = duplicateRows;
    }

    /** The watcher's poll. */
    void forgetChangedSurveys() {
        if (!findings.equals(layouts.findings(layout))) {
            findings = Map.of();
        }
    }

    @Override
    public TableSchema schema() {
        return schema;
    }

    @Override
    public TableSchema freshSchema() {
        return schema;
    }

    /** Once the faults have stopped, a check can count on where each row goes. */
    @Override
    public int[] shardsOf(Keys values, TableSchema encodedUnder) throws GuardException {
        boolean byKey = world.scenario.setting() == Setting.SPLIT || world.healed;
        return ask(
                        "shards",
                        server -> IntStream.range(0, values.count())
                                .map(row -> byKey
                                        ? ModelLayouts.shardOf(Row.decode(values.get(row)), layout)
                                        : world.dice.below(layout))
                                .boxed()
                                .toList())
                .stream()
                .mapToInt(Integer::intValue)
                .toArray();
    }

    @Override
    public BitSet withMisplacedKeys() throws GuardException {
        var strays = new BitSet();
        if (layout == 1 || !world.keeps(Safeguard.SURVEYS)) {
            return strays;
        }
        Timeline.Program process = home.gateway.process;
        long start = process.nanos();
        while (findings.size() < layout) {
            if (process.hasPassed(SURVEY_PATIENCE, start)) {
                throw new UnavailableException("A shard has yet to be checked for keys that belong on others");
            }
            findings = ask("surveys", server -> layouts.findings(layout));
            if (findings.size() < layout) {
                process.sleep(SURVEY_INTERVAL);
            }
        }
        findings.forEach(strays::set);
        return strays;
    }

    @Override
    public Optional<GuardException> problem() {
        return Optional.empty();
    }

    @Override
    public long duplicateRows() {
        return duplicateRows.getAsLong();
    }

    private <T> T ask(String what, Link.Handler<T> question) throws UnavailableException {
        try {
            return home.call(what, question);
        } catch (IOException failure) {
            throw new UnavailableException("Cannot look into the Distributed table", failure);
        }
    }
}
