package io.hapax.kafka;

import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Request;
import io.hapax.clickhouse.TtlCache;
import io.hapax.cluster.Peers;
import io.hapax.ingest.Ingest;
import io.hapax.kafka.SourceSpec.Wanted;
import io.hapax.kafka.SourceStatus.Activity;
import io.hapax.kafka.SourceStatus.Move;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.tables.Tables;
import io.hapax.upsert.merge.UpsertSchema;
import io.micrometer.core.instrument.MeterRegistry;
import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.atomic.AtomicReference;
import java.util.regex.Pattern;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs each source that {@code hapax.sources} lists. Thread-safe; changes are made one at a time. */
public final class Sources implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Sources.class);
    private static final Pattern NAME = Pattern.compile("\\w[\\w.-]{0,63}");

    /** How soon a change is seen that another gateway could not announce. */
    private static final Duration RELOAD_INTERVAL = Duration.ofSeconds(5);

    /** Each takes threads, connections and buffers. */
    private static final int MAX_SOURCES = 100;

    private final Services services;
    private final MeterRegistry meters;
    private final StopSignal stop = new StopSignal();
    private final Map<String, SourceSpec> specs = new HashMap<>();
    private final Map<String, Running> running = new ConcurrentSkipListMap<>();

    /** By the source and the number of records that it has rejected here, so that those show at once. */
    private final TtlCache<List<?>, OptionalLong> deadLetterCounts = new TtlCache<>(Duration.ofSeconds(5));

    private volatile boolean loaded;

    /** Throws unless the caller may change a source that writes to the table. */
    public interface Permit {
        void require(TableName table) throws IOException;
    }

    /** A source with its counters and metrics, which outlive its revisions. */
    private final class Running {
        final AtomicReference<Activity> activity = new AtomicReference<>(Activity.NONE);
        final ConsumerLoop.History history = new ConsumerLoop.History();
        final SourceMeters metrics;
        volatile Source source;

        Running(SourceSpec spec) {
            source = new Source(services, spec, activity, history);
            metrics = new SourceMeters(meters, spec.name(), this::status);
        }

        SourceStatus status() {
            return source.status();
        }

        void restart(SourceSpec spec) {
            source.close();
            source = new Source(services, spec, activity, history);
        }

        void close() {
            source.close();
            metrics.close();
        }
    }

    public Sources(ClickHouse clickHouse, Tables tables, Ingest ingest, MeterRegistry meters, SourceOptions options) {
        this.services = new Services(clickHouse, tables, ingest, options);
        this.meters = meters;
        tables.peers().on(Peers.Change.SOURCES, this::load);
    }

    /** Loads the sources as soon as ClickHouse answers. */
    public void start() {
        StopSignal.spawn("hapax-sources", () -> {
            for (; !stop.isRaised(); stop.await(RELOAD_INTERVAL)) {
                try {
                    load();
                } catch (IOException | RuntimeException failure) {
                    // The guards report a ClickHouse that is down, and the admin calls repeat this error.
                    LOG.debug("Cannot read the sources: {}", failure.toString());
                }
            }
        });
    }

    /** In the order of their names. */
    public List<SourceStatus> all() throws IOException {
        if (!loaded) {
            load();
        }
        return running.values().stream().map(Running::status).toList();
    }

    /** The table of the source of that name. Never blocks. */
    public Optional<TableName> tableOf(String name) {
        return Optional.ofNullable(running.get(name))
                .map(source -> source.status().definition().table());
    }

    /** Creates the source from a checked definition, or changes it. A paused one stays paused. */
    public synchronized SourceStatus put(String name, SourceDefinition definition, Permit permit) throws IOException {
        SourceSpec spec = validate(name, definition, permit);
        var properties = new ClientProperties(spec, services.options());
        var unused = Destination.of(services, definition, properties.decoding(), false);
        new DeadLetters(services, spec).prepare();
        Optional<SourceSpec> current = Optional.ofNullable(specs.get(name)).filter(SourceSpec::exists);
        if (current.filter(same -> same.definition().equals(definition)).isEmpty()) {
            setStart(spec, properties, current);
            replace(spec);
        }
        return runningAs(name).status();
    }

    /**
     * Gives the group its first offsets in the topics that are new to it. Doing that now makes "latest" mean the time of this
     * call, and lets partitions and topics that appear later be read from their start.
     */
    private void setStart(SourceSpec spec, ClientProperties properties, Optional<SourceSpec> current)
            throws IOException {
        Position start = spec.definition().startPosition();
        if (start.equals(Position.EARLIEST)) {
            return;
        }
        Optional<SourceSpec> sameGroup = current.filter(before -> before.group().equals(spec.group()));
        try (var admin = new KafkaAdmin(spec, properties)) {
            List<Move> moves = admin.planStart(
                    start,
                    topic ->
                            sameGroup.isEmpty() || !sameGroup.get().definition().reads(topic));
            if (sameGroup.isEmpty() || moves.isEmpty()) {
                admin.move(moves);
                return;
            }
            Running source = runningAs(spec.name());
            source.source.close();
            try {
                admin.move(moves);
            } catch (IOException failure) {
                source.restart(sameGroup.get());
                throw failure;
            }
        }
    }

    /** Whether a source of that definition would delete rows. */
    public boolean deletesRows(SourceDefinition definition) throws IOException {
        return services.tables()
                .primaryKeyTables()
                .find(definition.table())
                .filter(table -> Destination.deletesRows(definition, table.upsertSchema()))
                .isPresent();
    }

    /** Makes the checks of {@link #put} that need no guard on the table, and changes nothing. */
    public synchronized void check(String name, SourceDefinition definition, Permit permit) throws IOException {
        var unused = validate(name, definition, permit);
    }

    private SourceSpec validate(String name, SourceDefinition definition, Permit permit) throws IOException {
        if (!NAME.matcher(name).matches()) {
            throw SourceException.invalid("A source's name has up to 64 letters, digits, '_', '.' and '-'");
        }
        load();
        Optional<SourceSpec> last = Optional.ofNullable(specs.get(name));
        Optional<SourceSpec> current = last.filter(SourceSpec::exists);
        if (current.isPresent()) {
            permit.require(current.get().definition().table());
        } else if (running.size() >= MAX_SOURCES) {
            throw SourceException.conflict("There are " + MAX_SOURCES + " sources already, which is the limit");
        }
        SourceSpec spec = SourceSpec.define(name, definition, last);
        check(spec);
        return spec;
    }

    private void check(SourceSpec spec) throws IOException {
        SourceDefinition definition = spec.definition();
        var unusedProperties = new ClientProperties(spec, services.options());
        String known = "SELECT count() FROM system.formats WHERE is_input AND lower(name) = lower(%s) FORMAT TSV";
        if (!definition.needsDecoding()
                && !services.clickHouse()
                        .text(Request.of(known.formatted(Sql.literal(definition.format()))))
                        .equals("1")) {
            throw SourceException.invalid("ClickHouse has no input format " + definition.format());
        }
        for (SourceSpec other : specs.values()) {
            boolean same = other.name().equals(spec.name())
                    && other.definition().table().equals(definition.table());
            if (other.exists() && other.group().equals(spec.group()) && !same) {
                throw SourceException.conflict("The group " + spec.group()
                        + " belongs to another source or table, and this one would miss the records read there");
            }
        }
    }

    public synchronized SourceStatus setPaused(String name, boolean paused, Permit permit) throws IOException {
        replace(permitted(name, permit).next(paused ? Wanted.PAUSED : Wanted.RUNNING));
        return runningAs(name).status();
    }

    /** Its group and its dead letters stay. */
    public synchronized void delete(String name, Permit permit) throws IOException {
        replace(permitted(name, permit).next(Wanted.DELETED));
    }

    /**
     * Makes the source read again from that position.
     *
     * @param reload whether the records that are read again store keys that were removed from the table
     */
    public synchronized List<Move> rewind(String name, Position to, boolean reload, Permit permit) throws IOException {
        SourceSpec spec = permitted(name, permit);
        Running source = runningAs(name);
        try (var admin = new KafkaAdmin(spec, new ClientProperties(spec, services.options()))) {
            source.source.close();
            try {
                List<Move> moves = admin.planRewind(to);
                admin.move(moves);
                SourceSpec rewound = spec.rewound(moves, reload);
                if (!rewound.equals(spec)) {
                    rewound.save(services.tables().sourceRows());
                    specs.put(name, rewound);
                    spec = rewound;
                }
                return moves;
            } finally {
                source.restart(spec);
            }
        }
    }

    /** What {@link #rewind} would do now. */
    public List<Move> planRewind(String name, Position to, Permit permit) throws IOException {
        SourceSpec spec = permitted(name, permit);
        try (var admin = new KafkaAdmin(spec, new ClientProperties(spec, services.options()))) {
            return admin.planRewind(to);
        }
    }

    /** How many dead letters the source had a few seconds ago; empty if that cannot be read. */
    public OptionalLong countDeadLetters(SourceStatus source) throws IOException {
        TableName table = source.definition().deadLetterTable();
        return deadLetterCounts.get(
                List.of(source.name(), table, source.activity().rejected()), () -> {
                    try {
                        return OptionalLong.of(DeadLetters.count(services.clickHouse(), table, source.name()));
                    } catch (ClickHouseException unreadable) {
                        return OptionalLong.empty();
                    }
                });
    }

    public DeadLetterRetry.Result retryDeadLetters(String name, Permit permit) throws IOException {
        SourceSpec spec = permitted(name, permit);
        SourceDefinition definition = spec.definition();
        boolean lastRowWins = services.primaryKeyOf(definition.table())
                .filter(table -> table.upsertSchema().engine == UpsertSchema.Engine.LAST_ROW)
                .isPresent();
        if (lastRowWins && definition.envelope() == null) {
            throw SourceException.conflict(
                    "In " + definition.table() + " a dead letter would overwrite the later values of its"
                            + " key. Rewind the source to a time before it instead");
        }
        var writer = new RecordWriter(services, spec, new ClientProperties(spec, services.options()), activity -> {});
        try {
            return new DeadLetterRetry(new DeadLetters(services, spec), writer).run();
        } finally {
            deadLetterCounts.clear();
        }
    }

    private synchronized SourceSpec permitted(String name, Permit permit) throws IOException {
        load();
        SourceSpec spec = specs.get(name);
        if (spec == null || !spec.exists()) {
            throw SourceException.unknown(name);
        }
        permit.require(spec.definition().table());
        return spec;
    }

    private Running runningAs(String name) throws IOException {
        return Optional.ofNullable(running.get(name)).orElseThrow(() -> new IOException("The gateway is stopping"));
    }

    private void replace(SourceSpec spec) throws IOException {
        spec.save(services.tables().sourceRows());
        apply(spec);
    }

    private void load() throws IOException {
        SourceSpec.readAll(services.tables().sourceRows()).forEach(this::apply);
        loaded = true;
    }

    private synchronized void apply(SourceSpec spec) {
        SourceSpec known = specs.get(spec.name());
        if (stop.isRaised() || spec.equals(known) || (known != null && known.revision() > spec.revision())) {
            return;
        }
        specs.put(spec.name(), spec);
        Running before = running.get(spec.name());
        if (!spec.exists()) {
            Optional.ofNullable(running.remove(spec.name())).ifPresent(Running::close);
        } else if (before == null) {
            running.put(spec.name(), new Running(spec));
        } else {
            before.restart(spec);
        }
    }

    /** Every source commits what it has stored and leaves its group. */
    @Override
    public synchronized void close() {
        stop.raise();
        running.values().stream()
                .map(source -> CompletableFuture.runAsync(source::close, task -> StopSignal.spawn("hapax-stop", task)))
                .toList()
                .forEach(CompletableFuture::join);
        running.clear();
    }
}
