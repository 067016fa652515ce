package io.hapax.api;

/**
 * A table compared, key by key, with what its guard knows.
 *
 * @param duplicateRows rows whose key an earlier row has too
 * @param unknownRows rows whose key the guard would let through again; always a fault
 * @param keysWithoutRow keys that the guard would drop though no row has them; a fault unless a TTL or
 *     {@code "remember": "forever"} explains them
 */
public record VerifyReport(long rows, long keys, long duplicateRows, long unknownRows, long keysWithoutRow) {}
