package io.hapax.scan;

import io.hapax.rows.Batch;
import io.hapax.rows.InsertFormat;
import io.hapax.types.TableSchema;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.BitSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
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

    /** The insert of all scanned rows as a Native block with a slice for each batch, unless the encoder declines them. */
    Optional<Insert> encoded(Insert original, TableSchema schema, NumberParsing numbers) {
        if (batches.isEmpty()) {
            return Optional.empty();
        }
        InsertFormat format = batches.get(0).format().under(original.settings());
        int rows = all().cardinality();
        List<NativeEncoder> slices = NativeEncoder.open(format, schema, rows, batches.size(), numbers);
        try {
            for (int i = 0; i < slices.size(); i++) {
                try (NativeEncoder slice = slices.get(i)) {
                    batches.get(i).writeAll(slice);
                }
            }
            Optional<NativeBlock> block = slices.isEmpty() ? Optional.empty() : NativeBlock.of(slices, rows);
            if (block.isEmpty()) {
                return Optional.empty();
            }
            var bytes = new ByteArrayOutputStream();
            block.get().writeTo(bytes);
            return Optional.of(new Insert(
                    "Native",
                    block.get().columnNames(),
                    Map.of("input_format_native_allow_types_conversion", "0"),
                    bytes.toByteArray()));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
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
