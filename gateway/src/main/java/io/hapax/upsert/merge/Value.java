package io.hapax.upsert.merge;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.types.BinaryValues;
import io.netty.buffer.ByteBuf;

/** One RowBinary value within a row. */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
record Value(byte[] bytes, int from, int to) {
    int length() {
        return to - from;
    }

    /** A String's bytes, without its length. */
    Value content() {
        return new Value(bytes, BinaryValues.varintEnd(bytes, from), to);
    }

    void writeTo(ByteBuf out) {
        out.writeBytes(bytes, from, length());
    }

    String text() {
        Value content = content();
        return new String(bytes, content.from, content.length(), UTF_8);
    }
}
