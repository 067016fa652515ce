package io.hapax.protocol;

import io.hapax.rows.InsertFormat;
import io.hapax.types.TableSchema;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Optional;

/**
 * One INSERT. Its token is never used for other bytes.
 *
 * @param scannedUnder the schema under which its keys were found; empty if it does not matter
 * @param mayHoldTimes whether its rows may have a {@code Time} as text
 * @param payload what follows the shape's header
 */
public record Commit(
        String token,
        InsertFormat format,
        Optional<TableSchema> scannedUnder,
        boolean mayHoldTimes,
        int rowCount,
        Payload payload) {

    public interface Payload {
        void writeTo(OutputStream out) throws IOException;

        /** The same rows in consecutive slices of that many, and one with the rest. A payload may also stay whole. */
        default List<Payload> slices(int rowsEach) {
            return List.of(this);
        }
    }

    /** The same commit with a copy of its rows, since senders reuse their buffers once they are answered. */
    public Commit detached() {
        var copy = new ByteArrayOutputStream();
        try {
            payload.writeTo(copy);
        } catch (IOException impossible) {
            throw new UncheckedIOException(impossible);
        }
        return new Commit(token, format, scannedUnder, mayHoldTimes, rowCount, copy::writeTo);
    }
}
