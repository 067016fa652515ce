package io.hapax.compress;

import java.io.IOException;

/** The body cannot be decoded, and but for {@link Busy} never will be. A failure to receive it is not one of these. */
public abstract sealed class CompressionException extends IOException {
    private static final long serialVersionUID = 1;

    private CompressionException(String message) {
        super(message);
    }

    /** The Content-Encoding is none that ClickHouse knows. */
    public static final class UnknownEncoding extends CompressionException {
        private static final long serialVersionUID = 1;

        UnknownEncoding(String message) {
            super(message);
        }
    }

    /** The body is cut short, damaged, or not in the encoding that it claims. */
    public static final class Corrupt extends CompressionException {
        private static final long serialVersionUID = 1;

        Corrupt(String message, Throwable cause) {
            super(message);
            initCause(cause);
        }
    }

    /** Other bodies take the memory that this one needs. */
    public static final class Busy extends CompressionException {
        private static final long serialVersionUID = 1;

        Busy(String message) {
            super(message);
        }
    }

    /** Decoding would pass one of the limits named in {@link Compression}. */
    public static final class TooLarge extends CompressionException {
        private static final long serialVersionUID = 1;

        TooLarge(String message) {
            super(message);
        }
    }
}
