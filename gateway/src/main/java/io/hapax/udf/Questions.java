package io.hapax.udf;

import io.hapax.rows.KeysBuilder;
import io.hapax.types.ColumnType;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Consecutive rows, gathered into one call for each {@link Subject} and answered in their own order. For one thread. */
final class Questions {
    /** With one more row, this is the most that the gateway takes in a call. */
    private static final int FULL_BYTES = (4 << 20) - BlockReader.MAX_ROW_BYTES;

    private final SqlFunction function;
    private final Map<Subject, Call> calls = new LinkedHashMap<>();
    private final List<Run> runs = new ArrayList<>();
    private Run current = new Run(new Call());
    private int rows;
    private int sizeBytes;

    interface Gateway {
        /** The RowBinary results for the first {@code length} bytes of RowBinary values. */
        byte[] ask(SqlFunction function, Subject subject, byte[] values, int length) throws IOException;
    }

    private static final class Call {
        final KeysBuilder values = new KeysBuilder();
        byte[] results = {};
        int taken;
    }

    /** Neighbouring rows that go into the same call. */
    private static final class Run {
        final Call call;
        int rows;
        int from;
        int to;

        Run(Call call) {
            this.call = call;
        }
    }

    Questions(SqlFunction function) {
        this.function = function;
    }

    boolean isFull() {
        return rows == SqlFunction.MAX_ROWS || sizeBytes >= FULL_BYTES;
    }

    /** Sets the subject of the rows that are added from now on. */
    void turnTo(Subject subject) {
        current = new Run(calls.computeIfAbsent(subject, first -> new Call()));
        runs.add(current);
    }

    void add(byte[] bytes, int from, int to) {
        current.call.values.put(bytes, from, to);
        current.rows++;
        rows++;
        sizeBytes += to - from;
    }

    /** Writes nothing unless every row has exactly one result. */
    void answer(Gateway gateway, OutputStream out) throws IOException {
        for (Map.Entry<Subject, Call> entry : calls.entrySet()) {
            Call call = entry.getValue();
            int length = call.values.sizeBytes();
            call.results =
                    gateway.ask(function, entry.getKey(), call.values.build().bytes(), length);
        }
        ColumnType result = ColumnType.parse(function.resultType);
        for (Run run : runs) {
            Call call = run.call;
            run.from = call.taken;
            for (int row = 0; row < run.rows && call.taken >= 0; row++) {
                call.taken = result.skipBinary(call.results, call.taken, call.results.length);
            }
            run.to = call.taken;
        }
        if (calls.values().stream().anyMatch(call -> call.taken != call.results.length)) {
            throw new IOException("the answer does not have one result for each row");
        }
        for (Run run : runs) {
            out.write(run.call.results, run.from, run.to - run.from);
        }
    }
}
