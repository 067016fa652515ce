package io.hapax.load.rig;

import java.io.IOException;

/** Something running that takes inserts and passes on the rows whose key is new. */
public interface Service extends AutoCloseable {
    Endpoint endpoint();

    /** All its processes, which never include ClickHouse. */
    Cpu cpu();

    @Override
    void close() throws IOException;
}
