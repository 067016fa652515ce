package io.hapax.scan;

import io.hapax.rows.Batch;
import io.hapax.rows.InsertFormat;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.BitSet;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.IntStream;

/** All that a scanner made of one body. */
record Scanned(List<Batch> batches, int consumed, FallbackReason declined, InsertFormat remainder) {
    /** The keys in hexadecimal. */
    List<String> keys() {
        return batches.stream()
                .map(Batch::keys)
                .flatMap(keys -> IntStream.range(0, keys.count()).mapToObj(keys::get))
                .map(HexFormat.of().withUpperCase()::formatHex)
                .toList();
    }

    BitSet all() {
        var rows = new BitSet();
        rows.set(0, batches.stream().mapToInt(batch -> batch.keys().count()).sum());
        return rows;
    }

    /** The insert that commits the chosen rows of all batches together. */
    Insert commit(Insert original, BitSet rows) {
        var out = new ByteArrayOutputStream();
        int first = 0;
        for (Batch batch : batches) {
            try {
                batch.write(rows.get(first, first + batch.keys().count()), out);
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
            first += batch.keys().count();
        }
        return insert(batches.get(0).format().under(original.settings()), out.toByteArray(), 0);
    }

    /** The insert of what was declined. */
    Insert rest(Insert original) {
        return insert(remainder.under(original.settings()), original.body(), consumed);
    }

    private static Insert insert(InsertFormat shape, byte[] rows, int from) {
        ByteBuffer body = ByteBuffer.allocate(shape.header().remaining() + rows.length - from)
                .put(shape.header().duplicate())
                .put(rows, from, rows.length - from);
        return new Insert(shape.name(), shape.columns(), shape.settings(), body.array());
    }
}
