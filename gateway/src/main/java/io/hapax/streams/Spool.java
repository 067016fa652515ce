package io.hapax.streams;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.SequenceInputStream;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.StandardOpenOption;
import org.jspecify.annotations.Nullable;

/**
 * Keeps bytes for later: a few in memory, and more in a temporary file that goes when the spool is closed or the
 * process ends. For one thread.
 */
public final class Spool extends OutputStream {
    private static final int MEMORY_BYTES = 32 << 10;

    private final ByteArrayOutputStream memory = new ByteArrayOutputStream();
    private @Nullable FileChannel file;
    private long size;

    public long size() {
        return size;
    }

    @Override
    public void write(int value) throws IOException {
        write(new byte[] {(byte) value}, 0, 1);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
        if (file == null && size + length > MEMORY_BYTES) {
            file = FileChannel.open(
                    Files.createTempFile("hapax-", ".spool"),
                    StandardOpenOption.READ,
                    StandardOpenOption.WRITE,
                    StandardOpenOption.DELETE_ON_CLOSE);
        }
        if (file == null) {
            memory.write(bytes, offset, length);
        } else {
            // In steps, since the JDK keeps a direct buffer of the largest size for each thread.
            for (int done = 0; done < length; ) {
                done += file.write(ByteBuffer.wrap(bytes, offset + done, Math.min(length - done, MEMORY_BYTES)));
            }
        }
        size += length;
    }

    /** All that was written, from the start. */
    public InputStream replay() {
        var first = new ByteArrayInputStream(memory.toByteArray());
        FileChannel rest = file;
        return rest == null
                ? first
                : new SequenceInputStream(first, new BulkInput() {
                    private long position;

                    @Override
                    protected int readSome(byte[] target, int offset, int length) throws IOException {
                        int count =
                                rest.read(ByteBuffer.wrap(target, offset, Math.min(length, MEMORY_BYTES)), position);
                        position += Math.max(count, 0);
                        return count;
                    }
                });
    }

    @Override
    public void close() throws IOException {
        if (file != null) {
            file.close();
        }
    }
}
