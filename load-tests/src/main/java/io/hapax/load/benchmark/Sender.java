package io.hapax.load.benchmark;

/** Inserts the same kind of batch again and again. */
@FunctionalInterface
interface Sender {
    /** Returns the number of rows. */
    int send() throws Exception;

    default void close() {}
}
