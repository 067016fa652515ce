package io.hapax.simulation;

import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import io.hapax.types.TableSchema;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.stream.IntStream;

/**
 * A row as its sender wrote it.
 *
 * @param id differs between any two rows, also of the same key
 * @param expiry the second from which a TTL may delete it; 0 for never
 */
record Row(int id, int key, int partition, long expiry, Flaw flaw) {
    enum Flaw {
        NONE,
        UNPARSABLE,
        POISONS_VIEW
    }

    boolean isExpiredAt(long seconds) {
        return expiry != 0 && expiry <= seconds;
    }

    static Keys encode(IntStream keys, TableSchema schema) {
        int width = schema.keyColumns().get(0).type().equals("UInt32") ? Integer.BYTES : Long.BYTES;
        var builder = new KeysBuilder();
        keys.forEach(key -> {
            builder.putNumber(key, width);
            builder.endKey();
        });
        return builder.build();
    }

    static int decode(byte[] key) {
        return ByteBuffer.wrap(key).order(ByteOrder.LITTLE_ENDIAN).getInt();
    }

    @Override
    public String toString() {
        return "k" + key + "/p" + partition + (expiry == 0 ? "" : "/e" + expiry)
                + (flaw == Flaw.NONE ? "" : "/" + flaw);
    }

    static List<Integer> decode(Keys keys) {
        return IntStream.range(0, keys.count())
                .mapToObj(index -> decode(keys.get(index)))
                .toList();
    }
}
