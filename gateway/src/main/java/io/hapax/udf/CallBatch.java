package io.hapax.udf;

import static java.util.Objects.requireNonNull;

import io.hapax.rows.KeysBuilder;
import io.hapax.types.ColumnType;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Groups consecutive rows into one call for each {@link CallTarget}, and writes the results in row order. For one thread. */
final class CallBatch {
    /** With one more row, this is the most that the gateway takes in a call. */
    private static final int FULL_BYTES = (4 << 20) - BlockReader.MAX_ROW_BYTES;

    private final SqlFunction function;
    private final Map<CallTarget, KeysBuilder> calls = new LinkedHashMap<>();
    private final List<Run> runs = new ArrayList<>();
    private KeysBuilder current = new KeysBuilder();
    private int rows;
    private int sizeBytes;

    interface Gateway {
        /** The RowBinary results for the first {@code length} bytes of RowBinary values. */
        byte[] call(SqlFunction function, CallTarget target, byte[] values, int length) throws IOException;
    }

    /** Adjacent rows of one call. They end where the next run begins. */
    private record Run(CallTarget target, int firstRow) {}

    CallBatch(SqlFunction function) {
        this.function = function;
    }

    boolean isFull() {
        return rows == SqlFunction.MAX_ROWS || sizeBytes >= FULL_BYTES;
    }

    /** Sets the target of the rows that are added from now on. */
    void switchTo(CallTarget target) {
        current = calls.computeIfAbsent(target, first -> new KeysBuilder());
        runs.add(new Run(target, rows));
    }

    void add(byte[] bytes, int from, int to) {
        current.put(bytes, from, to);
        rows++;
        sizeBytes += to - from;
    }

    /** Writes nothing unless every row has exactly one result. */
    @SuppressWarnings("ByteBufferBackingArray") // The buffers wrap whole arrays.
    void send(Gateway gateway, OutputStream out) throws IOException {
        var results = new HashMap<CallTarget, ByteBuffer>();
        for (var call : calls.entrySet()) {
            int length = call.getValue().sizeBytes();
            byte[] values = call.getValue().build().bytes();
            results.put(call.getKey(), ByteBuffer.wrap(gateway.call(function, call.getKey(), values, length)));
        }
        ColumnType type = ColumnType.parse(function.resultType);
        var ordered = new ByteArrayOutputStream();
        for (int i = 0; i < runs.size(); i++) {
            ByteBuffer result = requireNonNull(results.get(runs.get(i).target));
            int endRow = i + 1 < runs.size() ? runs.get(i + 1).firstRow : rows;
            int end = result.position();
            for (int row = runs.get(i).firstRow; row < endRow; row++) {
                end = type.skipBinary(result.array(), end, result.limit());
                requireOneResultEach(end >= 0);
            }
            ordered.write(result.array(), result.position(), end - result.position());
            result.position(end);
        }
        requireOneResultEach(results.values().stream().noneMatch(ByteBuffer::hasRemaining));
        ordered.writeTo(out);
    }

    private static void requireOneResultEach(boolean holds) throws IOException {
        if (!holds) {
            throw new IOException("the answer does not have one result for each row");
        }
    }
}
