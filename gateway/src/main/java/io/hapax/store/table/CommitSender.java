package io.hapax.store.table;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import io.hapax.api.RefusedException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Request;
import io.hapax.clickhouse.TtlCache;
import io.hapax.protocol.Commit;
import io.hapax.protocol.Outcome;
import io.hapax.protocol.Session;
import io.hapax.rows.InsertFormat;
import io.hapax.scan.NativeBlock;
import io.hapax.scan.NativeEncoder;
import io.hapax.sql.TableName;
import io.hapax.store.server.ServerConnection;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import io.micrometer.core.instrument.Timer;
import io.vertx.core.json.JsonArray;
import java.io.IOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.stream.Collectors;

/**
 * Sends a commit as one INSERT: as a Native block if it is large and the {@link NativeEncoder} is certain of it, and
 * otherwise in its senders' format. Either way it stores nothing if a key column has been altered since the keys were
 * found. Thread-safe.
 */
final class CommitSender {
    /** With fewer values, checking the columns takes ClickHouse longer than parsing them. */
    private static final long MIN_ENCODED_VALUES = 16_000;

    /** Blocks take at most a fifth of the heap. A commit that finds no room for one does not wait. */
    private static final Semaphore BLOCKS =
            new Semaphore((int) Math.max(1, Runtime.getRuntime().maxMemory() / 5 / NativeEncoder.MAX_BLOCK_BYTES));

    private static final int MAX_UNSEEN = 8;

    private static final String PRECISE_FLOATS = "precise_float_parsing";

    private final ServerConnection server;
    private final TableName table;
    private final Duration timeout;
    private final Timer timer;

    /** By replica, how many stored inserts in a row were never seen to start by their {@link TimeLimit}. */
    private final Map<URI, Integer> unseen = new ConcurrentHashMap<>();

    /** Building a header would cost a small insert more than its rows do. */
    private final LoadingCache<Rows, Optional<TypedInsert>> typedForms = Caffeine.newBuilder()
            .maximumSize(16)
            .executor(Runnable::run)
            .build(rows -> TypedInsert.of(rows.format, rows.schema));

    /** By replica and setting. */
    private final TtlCache<List<Object>, Boolean> floatProbes = new TtlCache<>(Duration.ofSeconds(3));

    private record Rows(InsertFormat format, TableSchema schema) {}

    private record Insert(Request statement, Request.Body rows) {}

    CommitSender(ServerConnection server, TableName table, Duration timeout, Timer timer) {
        this.server = server;
        this.table = table;
        this.timeout = timeout;
        this.timer = timer;
    }

    Outcome send(Session session, Commit commit) {
        boolean encoding = commit.scannedUnder()
                        .filter(schema -> isWorthEncoding(commit, schema))
                        .isPresent()
                && BLOCKS.tryAcquire();
        try {
            Optional<Insert> block =
                    encoding ? asNative(commit, commit.scannedUnder().orElseThrow()) : Optional.empty();
            return execute(session, commit, block.isPresent() ? block.get() : asSent(commit));
        } catch (ClickHouseException error) {
            return new Outcome.Refused(RefusedException.of(error));
        } catch (IOException unsent) {
            return new Outcome.Fenced();
        } finally {
            BLOCKS.release(encoding ? 1 : 0);
        }
    }

    private Optional<Insert> asNative(Commit commit, TableSchema schema) throws IOException {
        InsertFormat format = commit.format();
        try (var encoding = new CommitEncoding(commit, schema, readsFloatsPrecisely(format, schema))) {
            if (!encoding.begin()) {
                return Optional.empty();
            }
            // ClickHouse would refuse a block for another type, but not for another time zone or a new default.
            Set<String> unaltered = unalteredColumns(schema, true);
            return encoding.finish()
                    .filter(block -> unaltered.containsAll(block.columnNames()))
                    .map(block -> insertOf(block, format));
        }
    }

    private Insert insertOf(NativeBlock block, InsertFormat original) {
        var format = new InsertFormat(block.columnNames(), "Native", ByteBuffer.allocate(0), original.settings());
        return new Insert(
                server.insert(table.quoted(), format, format.name()).with(TypedInsert.NATIVE_SETTINGS), block::writeTo);
    }

    /** Before 26.7 an insert ignores {@code precise_float_parsing}, so only the encoder can honour it. */
    private static boolean isWorthEncoding(Commit commit, TableSchema schema) {
        return (long) commit.rowCount() * schema.columns().size() >= MIN_ENCODED_VALUES
                || ("1".equals(commit.format().settings().get(PRECISE_FLOATS))
                        && hasTextFloats(commit.format(), schema));
    }

    private static boolean hasTextFloats(InsertFormat format, TableSchema schema) {
        return !format.name().startsWith("RowBinary")
                && !format.name().equals("Native")
                && schema.columns().stream().anyMatch(column -> column.type().contains("Float"));
    }

    /** That depends on the release as well as on a setting, so the server is asked to read a number that tells. */
    private boolean readsFloatsPrecisely(InsertFormat format, TableSchema schema) throws IOException {
        String precise = format.settings().get(PRECISE_FLOATS);
        if (!hasTextFloats(format, schema) || "1".equals(precise)) {
            return true;
        }
        Map<String, String> setting = precise == null ? Map.of() : Map.of(PRECISE_FLOATS, precise);
        Request probe = server.read("SELECT x FROM format(TSV, 'x Float64', '1.118') FORMAT TSV")
                .with(setting);
        return floatProbes.get(
                List.of(server.http().url(), setting),
                () -> server.http().text(probe).equals("1.118"));
    }

    private Insert asSent(Commit commit) throws IOException {
        InsertFormat format = commit.format();
        Optional<TableSchema> schema = commit.scannedUnder();
        Optional<TypedInsert> typed = schema.flatMap(known -> typedForms.get(new Rows(format, known)));
        if (typed.isEmpty()
                && schema.isPresent()
                && !unalteredColumns(schema.get(), false)
                        .containsAll(schema.get().key())) {
            throw ErrorCode.BAD_ARGUMENTS.because("a key column of " + table + " has just been altered");
        }
        TypedInsert form = typed.orElseGet(() -> TypedInsert.asSent(format));
        Request statement = server.insert(table.quoted(), format, form.format()).with(form.settings());
        return new Insert(commit.mayHoldTimes() ? statement.keepingTimesWhole() : statement, out -> {
            out.write(form.prefix());
            commit.payload().writeTo(out);
            out.write(form.suffix());
        });
    }

    /** The columns that still have the schema's types, and if asked, its kinds of default. */
    private Set<String> unalteredColumns(TableSchema schema, boolean withDefaults) throws IOException {
        Request describing = server.read("DESCRIBE TABLE " + table.quoted() + " FORMAT JSONCompactEachRow")
                .with(Map.of("print_pretty_type_names", "0", "describe_compact_output", "0"));
        Set<List<String>> described = server.http()
                .text(describing)
                .lines()
                .map(JsonArray::new)
                .map(row -> List.of(row.getString(0), row.getString(1), withDefaults ? row.getString(2) : ""))
                .collect(Collectors.toSet());
        return schema.columns().stream()
                .filter(column -> described.contains(List.of(
                        column.name(),
                        column.type(),
                        withDefaults && column.kind() != Column.Kind.ORDINARY
                                ? column.kind().name()
                                : "")))
                .map(Column::name)
                .collect(Collectors.toSet());
    }

    private Outcome execute(Session session, Commit commit, Insert insert) {
        Request request = ServerConnection.fenced(insert.statement, session)
                .with(commit.format().ignoresViewErrors() ? Map.of(InsertFormat.IGNORE_VIEW_ERRORS, "1") : Map.of())
                .with("insert_deduplication_token", commit.token())
                .timeout(timeout);
        URI url = server.http().url();
        // Behind a proxy that waits for whole requests, no insert ever shows, and waiting for that only delays it.
        if (!server.replicaSet().hasQuorum(url, commit.format().settings())
                || unseen.getOrDefault(url, 0) >= MAX_UNSEEN) {
            return execute(request.bulkBody(insert.rows));
        }
        var limit = new TimeLimit(server, timeout, session);
        Outcome outcome = execute(limit.apply(request, insert.rows));
        if (outcome instanceof Outcome.Stored) {
            unseen.compute(
                    url, (any, count) -> limit.expiry().isPresent() ? 0 : Objects.requireNonNullElse(count, 0) + 1);
        }
        if (outcome instanceof Outcome.InDoubt doubt) {
            return limit.heldRowsBack() ? new Outcome.Fenced() : new Outcome.InDoubt(doubt.error(), limit.expiry());
        }
        return outcome;
    }

    private Outcome execute(Request request) {
        Timer.Sample timing = Timer.start();
        try {
            server.execute(request);
            return new Outcome.Stored();
        } catch (IOException failure) {
            return TableStore.outcomeOf(table, failure);
        } finally {
            timing.stop(timer);
        }
    }
}
