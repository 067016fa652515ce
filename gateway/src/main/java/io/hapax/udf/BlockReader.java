package io.hapax.udf;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.types.BinaryValues;
import io.hapax.types.ColumnType;
import io.hapax.types.EncodedType;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.util.Arrays;
import java.util.HexFormat;

/**
 * Reads what ClickHouse sends a function: a row count on a line, then that many RowBinary rows. Each row repeats the
 * table's name and the key's type, which are parsed only where they differ from the row before. For one thread.
 */
final class BlockReader {
    static final int MAX_ROW_BYTES = 1 << 20;

    private final SqlFunction function;
    private final ColumnType declared;
    private final InputStream in;
    private final byte[] bytes = new byte[MAX_ROW_BYTES];
    private int at;
    private int limit;

    /** The table name and key type that precede a row's value, as bytes and parsed. */
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    private record RowPrefix(byte[] bytes, CallTarget target, ColumnType layout) {}

    BlockReader(SqlFunction function, InputStream in) {
        this.function = function;
        this.declared = ColumnType.parse(function.argumentType);
        this.in = in;
    }

    /** Negative once ClickHouse has closed the input. */
    long nextRowCount() throws IOException {
        long rows = 0;
        while (at < limit || fill()) {
            byte digit = bytes[at++];
            if (digit == '\n') {
                return rows;
            }
            if (digit < '0' || digit > '9') {
                throw new IOException("a block does not start with its row count; run `hapax udf install` again");
            }
            rows = 10 * rows + digit - '0';
        }
        return -1;
    }

    /** Reads at least one row and at most that many, until the batch is full. Returns how many. */
    int readInto(CallBatch batch, long most) throws IOException {
        int rows = 0;
        while (rows < most && !batch.isFull()) {
            RowPrefix prefix = readPrefix();
            batch.switchTo(prefix.target);
            do {
                int end = endOfRow(prefix);
                batch.add(bytes, at + prefix.bytes.length, end);
                at = end;
                rows++;
            } while (rows < most && !batch.isFull() && startsWith(prefix.bytes));
        }
        return rows;
    }

    private boolean startsWith(byte[] prefix) {
        return prefix.length <= limit - at && Arrays.equals(bytes, at, at + prefix.length, prefix, 0, prefix.length);
    }

    private int endOfRow(RowPrefix prefix) throws IOException {
        int end;
        do {
            end = prefix.layout.skipBinary(bytes, at + prefix.bytes.length, limit);
        } while (mustRetry(end));
        return end;
    }

    private RowPrefix readPrefix() throws IOException {
        int nameEnd;
        int end;
        ColumnType layout = declared;
        do {
            nameEnd = BinaryValues.skipString(bytes, at, limit);
            end = nameEnd;
            if (nameEnd >= 0 && function.takesKeys()) {
                var type = new EncodedType(bytes, nameEnd, limit);
                layout = type.read(0);
                end = type.end();
            }
        } while (mustRetry(end));
        if (layout.kind() == ColumnType.Kind.NOTHING) {
            throw new IOException("the key is NULL; leave such rows out. A LowCardinality(Nullable) column always has"
                    + " one, unless the table is given as materialize('db.table')");
        }
        int name = BinaryValues.varintEnd(bytes, at);
        var target = new CallTarget(
                new String(bytes, name, nameEnd - name, UTF_8), HexFormat.of().formatHex(bytes, nameEnd, end));
        return new RowPrefix(Arrays.copyOfRange(bytes, at, end), target, layout);
    }

    /** Reads more input if the row is incomplete. That moves the row within the buffer, so the caller must parse it again. */
    private boolean mustRetry(int end) throws IOException {
        if (end == BinaryValues.UNREADABLE) {
            throw new IOException("the argument has a type that no key can have");
        }
        if (end == BinaryValues.CUT_SHORT && !fill()) {
            throw new EOFException("ClickHouse's block ends inside a row");
        }
        return end < 0;
    }

    private boolean fill() throws IOException {
        System.arraycopy(bytes, at, bytes, 0, limit - at);
        limit -= at;
        at = 0;
        if (limit == bytes.length) {
            throw new IOException("the arguments of one row take more than 1 MiB");
        }
        int read = in.read(bytes, limit, bytes.length - limit);
        limit += Math.max(read, 0);
        return read >= 0;
    }
}
