package io.hapax.simulation;

import io.hapax.protocol.Commit;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.BitSet;
import java.util.List;
import java.util.function.LongUnaryOperator;

/**
 * A commit, and what its gateway could know when it first sent it.
 *
 * @param readUpTo gives, for a tick, the tick up to which the gateway had read the table's rows by then
 * @param acknowledged the keys that any gateway had acknowledged
 */
record SentCommit(String token, List<Row> rows, LongUnaryOperator readUpTo, BitSet acknowledged) {
    static byte[] bytesOf(Commit.Payload payload) {
        var bytes = new ByteArrayOutputStream();
        try {
            payload.writeTo(bytes);
        } catch (IOException impossible) {
            throw new UncheckedIOException(impossible);
        }
        return bytes.toByteArray();
    }
}
