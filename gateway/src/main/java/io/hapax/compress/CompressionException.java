package io.hapax.compress;

import java.io.IOException;

/** A body cannot be decoded. A failure to receive it is never reported as one of these. */
public final class CompressionException extends IOException {
    private static final long serialVersionUID = 1;

    public enum Kind {
        UNKNOWN_ENCODING,
        /** The body is truncated, damaged, or not in the encoding that it claims. */
        CORRUPT,
        /** Other bodies hold the memory that this one needs, so a retry may succeed. */
        BUSY,
        /** Decoding would exceed one of the limits in {@link Compression}. */
        TOO_LARGE
    }

    public final Kind kind;

    CompressionException(Kind kind, String message) {
        super(message);
        this.kind = kind;
    }
}
