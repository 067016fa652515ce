package io.hapax.load.micro;

import io.hapax.load.rig.Tables;
import io.hapax.load.traffic.Workload;
import io.hapax.rows.Batch;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;

/** Finding the rows and keys of one batch of billing rows, read from a file named after its format. */
@State(Scope.Thread)
@SuppressWarnings("NullAway.Init") // JMH sets the fields.
public class ScannerBenchmark {
    @Param("")
    public String directory;

    @Param("")
    public String format;

    private TableSchema schema;
    private byte[] body;

    @Setup
    public void read() throws IOException {
        schema = Tables.loadSchema(Path.of(directory));
        body = Files.readAllBytes(Path.of(directory, format));
    }

    @Benchmark
    @OperationsPerInvocation(Workload.BATCH_ROWS)
    public Batch scan() {
        return Tables.scan(format, schema, List.of(), body);
    }
}
