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

    /** The bytes of a row before its value, and what they say. */
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    private record Head(byte[] bytes, Subject subject, ColumnType layout) {}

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

    /** Reads at least one row and at most that many, until the questions are full. Returns how many. */
    int readInto(Questions questions, long most) throws IOException {
        int rows = 0;
        while (rows < most && !questions.isFull()) {
            Head head = readHead();
            questions.turnTo(head.subject);
            do {
                int end = endOfRow(head);
                questions.add(bytes, at + head.bytes.length, end);
                at = end;
                rows++;
            } while (rows < most && !questions.isFull() && startsWith(head.bytes));
        }
        return rows;
    }

    private boolean startsWith(byte[] head) {
        return head.length <= limit - at && Arrays.equals(bytes, at, at + head.length, head, 0, head.length);
    }

    private int endOfRow(Head head) throws IOException {
        int end;
        do {
            end = head.layout.skipBinary(bytes, at + head.bytes.length, limit);
        } while (mustRetry(end));
        return end;
    }

    private Head readHead() throws IOException {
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
        var subject = new Subject(
                new String(bytes, name, nameEnd - name, UTF_8), HexFormat.of().formatHex(bytes, nameEnd, end));
        return new Head(Arrays.copyOfRange(bytes, at, end), subject, layout);
    }

    /** Reads more if the row was cut short, which moves it. */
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
