package io.hapax.load.soak;

import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Usage;
import java.util.List;

/** The processes and guarded tables of one soak, all on the loopback address. One thread changes it. */
interface Deployment extends GatewayCalls, AutoCloseable {
    List<SoakTable> tables();

    /** The table that has a summing view. */
    Usage usage();

    Clients.Pace pace();

    @Override
    void close();
}
