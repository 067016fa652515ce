package io.hapax.udf;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedOutputStream;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Path;

/**
 * What ClickHouse runs for a function: {@code FunctionProcess NAME}, in the directory of an {@link Installation}. It
 * answers blocks of rows until its input ends. It loads nothing but the JDK and a few classes of this jar.
 */
final class FunctionProcess {
    private static final int PIPE_BYTES = 64 << 10;

    private FunctionProcess() {}

    public static void main(String[] arguments) throws IOException {
        SqlFunction function = SqlFunction.named(arguments[0]).orElseThrow();
        InputStream in = new FileInputStream(FileDescriptor.in);
        OutputStream out = new FileOutputStream(FileDescriptor.out);
        try {
            serve(function, in, new BufferedOutputStream(out, PIPE_BYTES), new GatewayCaller(Path.of(""))::call);
        } catch (IOException failure) {
            // ClickHouse puts this text in its error, unless it first fails to write the rest of the block.
            System.err.write((function + ": " + failure.getMessage()).getBytes(UTF_8));
            System.err.flush();
            out.close();
            in.transferTo(OutputStream.nullOutputStream());
            System.exit(1);
        }
    }

    static void serve(SqlFunction function, InputStream in, OutputStream out, CallBatch.Gateway gateway)
            throws IOException {
        var blocks = new BlockReader(function, in);
        for (long left = blocks.nextRowCount(); left >= 0; left = blocks.nextRowCount()) {
            while (left > 0) {
                var batch = new CallBatch(function);
                left -= blocks.readInto(batch, left);
                batch.send(gateway, out);
            }
            out.flush();
        }
    }
}
