package io.hapax.cluster;

import io.hapax.api.DedupTable;
import java.util.List;

/** The other gateways, as this one hears them. No method blocks. */
public interface Membership {
    /** The last view of each whose leases have not run out. */
    List<GatewayState> states();

    /** False while a gateway has neither answered nor failed to, so that it may own anything. */
    boolean isComplete();

    /** False for a moment after this process was frozen, when the views may be far out of date. */
    boolean isCurrent();

    /** The unit's guard in that gateway. Its calls throw {@link MovedException} if the gateway is gone. */
    DedupTable guardIn(String gateway, Lease.Spec spec);
}
