package io.hapax.guard;

import io.hapax.rows.Shape;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;

/**
 * One INSERT. Its token is never used for other bytes.
 *
 * @param payload what follows the shape's header
 */
public record Commit(String token, Shape shape, int rowCount, Payload payload) {
    public interface Payload {
        void writeTo(OutputStream out) throws IOException;
    }

    /** The same commit with a copy of its rows, since senders reuse their buffers once they are answered. */
    Commit detached() {
        var copy = new ByteArrayOutputStream();
        try {
            payload.writeTo(copy);
        } catch (IOException impossible) {
            throw new UncheckedIOException(impossible);
        }
        return new Commit(token, shape, rowCount, copy::writeTo);
    }
}
