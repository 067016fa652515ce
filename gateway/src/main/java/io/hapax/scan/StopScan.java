package io.hapax.scan;

import org.jspecify.annotations.Nullable;

/** Unwinds a scan, at most once a call, so that the loops need not check each step. It has no stack trace. */
final class StopScan extends RuntimeException {
    private static final long serialVersionUID = 1;

    private final @Nullable FallbackReason reason;

    private StopScan(@Nullable FallbackReason reason) {
        super(null, null, false, false);
        this.reason = reason;
    }

    /** More bytes are needed. */
    static StopScan cutShort() {
        return new StopScan(null);
    }

    static StopScan declining(FallbackReason reason) {
        return new StopScan(reason);
    }

    /** The reason to decline, or null to wait for more bytes. */
    @Nullable
    FallbackReason reason(boolean endOfInput) {
        return endOfInput ? finalReason() : reason;
    }

    /** The reason to decline when no more bytes will come. */
    FallbackReason finalReason() {
        return reason == null ? FallbackReason.SYNTAX : reason;
    }
}
