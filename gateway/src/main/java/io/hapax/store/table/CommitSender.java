package io.hapax.store.table;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import io.hapax.api.RefusedException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Request;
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

    private static final Map<String, String> PLAIN_DESCRIPTION = Map.of(
            "print_pretty_type_names", "0",
            "describe_compact_output", "0",
            "describe_include_subcolumns", "0",
            "describe_include_virtual_columns", "0");

    private final ServerConnection server;
    private final TableName table;
    private final Duration timeout;
    private final Timer timer;
    private final NumberProbe numbers;

    /** By replica, how many stored inserts in a row were never seen to start by their {@link TimeLimit}. */
    private final Map<URI, Integer> unseen = new ConcurrentHashMap<>();

    /** Building a header would cost a small insert more than its rows do. */
    private final LoadingCache<Rows, Optional<TypedInsert>> typedForms = Caffeine.newBuilder()
            .maximumSize(16)
            .executor(Runnable::run)
            .build(rows -> TypedInsert.of(rows.format, rows.schema));

    private record Rows(InsertFormat format, TableSchema schema) {}

    private record Insert(Request statement, Request.Body rows) {}

    CommitSender(ServerConnection server, TableName table, Duration timeout, Timer timer) {
        this.server = server;
        this.table = table;
        this.timeout = timeout;
        this.timer = timer;
        this.numbers = new NumberProbe(server);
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
        try (var encoding = new CommitEncoding(commit, schema, numbers.of(format, schema))) {
            if (!encoding.begin()) {
                return Optional.empty();
            }
            // ClickHouse would refuse a block for another type, but not for another time zone or default, or a new
            // column.
            Set<Column> described = describe();
            return encoding.finish()
                    .filter(block -> described.containsAll(block.columns())
                            && described.stream()
                                    .allMatch(column ->
                                            schema.column(column.name()).isPresent()))
                    .map(block -> insertOf(block, format));
        }
    }

    private Insert insertOf(NativeBlock block, InsertFormat original) {
        var format = new InsertFormat(block.columnNames(), "Native", ByteBuffer.allocate(0), original.settings());
        return new Insert(
                server.insert(table.quoted(), format, format.name()).with(TypedInsert.NATIVE_SETTINGS), block::writeTo);
    }

    private static boolean isWorthEncoding(Commit commit, TableSchema schema) {
        return (long) commit.rowCount() * schema.columns().size() >= MIN_ENCODED_VALUES
                || NumberProbe.wantsPreciseFloats(commit.format(), schema);
    }

    private Insert asSent(Commit commit) throws IOException {
        InsertFormat format = commit.format();
        Optional<TableSchema> schema = commit.scannedUnder();
        Optional<TypedInsert> typed = schema.flatMap(known -> typedForms.get(new Rows(format, known)));
        if (typed.isEmpty() && schema.isPresent() && !hasSameKeyTypes(schema.get())) {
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

    private boolean hasSameKeyTypes(TableSchema schema) throws IOException {
        Map<String, String> types = describe().stream().collect(Collectors.toMap(Column::name, Column::type));
        return schema.keyColumns().stream().allMatch(key -> key.type().equals(types.get(key.name())));
    }

    /** The columns as they are now. */
    private Set<Column> describe() throws IOException {
        Request describing = server.read("DESCRIBE TABLE " + table.quoted() + " FORMAT JSONCompactEachRow")
                .with(PLAIN_DESCRIPTION);
        return server.http()
                .text(describing)
                .lines()
                .map(JsonArray::new)
                .map(row -> Column.described(row.getString(0), row.getString(1), row.getString(2), row.getString(3)))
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
            return execute(request.body(insert.rows));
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
