package io.hapax.cluster;

import io.hapax.api.DedupTable;
import java.util.List;

/** What this gateway knows of its peers. No method blocks. */
public interface Membership {
    /** The last state of each peer whose leases have not expired. */
    List<GatewayState> states();

    /** False while some peer has neither answered nor timed out, and so may own anything. */
    boolean isComplete();

    /** False for a moment after this process was paused, when the states may be far out of date. */
    boolean isCurrent();

    /** The shard's guard in that gateway. Its calls throw {@link MovedException} if the gateway is gone. */
    DedupTable guardIn(String gateway, Lease.Spec spec);
}
