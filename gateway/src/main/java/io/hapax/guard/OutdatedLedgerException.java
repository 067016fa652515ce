package io.hapax.guard;

import java.io.IOException;

/** The ledger cannot be caught up, and must make way for an empty one. */
final class OutdatedLedgerException extends IOException {
    private static final long serialVersionUID = 1;

    OutdatedLedgerException() {
        super("its rows were changed around the gateway");
    }
}
