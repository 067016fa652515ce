package io.hapax.scan;

import org.jspecify.annotations.Nullable;

/** Unwinds a scan, at most once a call, so that the loops need not check each step. It has no stack trace. */
final class Stop extends RuntimeException {
    private static final long serialVersionUID = 1;

    private final @Nullable FallbackReason reason;

    private Stop(@Nullable FallbackReason reason) {
        super(null, null, false, false);
        this.reason = reason;
    }

    /** The bytes so far do not decide. */
    static Stop cutShort() {
        return new Stop(null);
    }

    static Stop declining(FallbackReason reason) {
        return new Stop(reason);
    }

    static void require(boolean condition, FallbackReason otherwise) {
        if (!condition) {
            throw new Stop(otherwise);
        }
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
