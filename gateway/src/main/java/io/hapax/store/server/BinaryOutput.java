package io.hapax.store.server;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;

/** The two pieces that RowBinary and Native build their framing from. */
public final class BinaryOutput {
    private BinaryOutput() {}

    public static void writeVarint(OutputStream out, long value) throws IOException {
        long rest = value;
        for (; rest >= 0x80; rest >>>= 7) {
            out.write((int) (rest | 0x80));
        }
        out.write((int) rest);
    }

    public static void writeString(OutputStream out, byte[] bytes) throws IOException {
        writeVarint(out, bytes.length);
        out.write(bytes);
    }

    public static void writeString(OutputStream out, String text) throws IOException {
        writeString(out, text.getBytes(StandardCharsets.UTF_8));
    }
}
