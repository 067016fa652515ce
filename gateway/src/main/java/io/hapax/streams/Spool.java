package io.hapax.streams;

import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.SequenceInputStream;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import org.apache.commons.io.output.ChunkedOutputStream;
import org.apache.commons.io.output.ThresholdingOutputStream;
import org.jspecify.annotations.Nullable;

/**
 * Keeps bytes for later: a few in memory, and the rest in a temporary file. The file is unlinked as soon as it is open,
 * so a crash leaves no rows on disk. One thread writes; any number may then replay.
 */
public final class Spool extends ThresholdingOutputStream {
    /** Also the size of each read and write, since the JDK keeps a direct buffer of the largest size for each thread. */
    private static final int MEMORY_BYTES = 32 << 10;

    private final ByteArrayOutputStream memory = new ByteArrayOutputStream();
    private OutputStream out = memory;
    private @Nullable FileChannel file;

    public Spool() {
        super(MEMORY_BYTES);
    }

    public long size() {
        return getByteCount();
    }

    @Override
    protected OutputStream getOutputStream() {
        return out;
    }

    @Override
    protected void thresholdReached() throws IOException {
        file = FileChannel.open(Files.createTempFile("hapax-", ".spool"), READ, WRITE, DELETE_ON_CLOSE);
        OutputStream whole = Channels.newOutputStream(file);
        out = ChunkedOutputStream.builder()
                .setOutputStream(whole)
                .setBufferSize(MEMORY_BYTES)
                .get();
    }

    /** All that was written, from the start. */
    public InputStream replay() {
        return new SequenceInputStream(new ByteArrayInputStream(memory.toByteArray()), new BulkInput() {
            private long position;

            @Override
            protected int readSome(byte[] target, int offset, int length) throws IOException {
                var space = ByteBuffer.wrap(target, offset, Math.min(length, MEMORY_BYTES));
                int count = file == null ? -1 : file.read(space, position);
                position += Math.max(count, 0);
                return count;
            }
        });
    }
}
