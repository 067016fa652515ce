package io.hapax.load.benchmark;

/** Inserts the same kind of batch again and again. */
@FunctionalInterface
interface Sender {
    /** Returns how many of the batch's rows were new. */
    int send() throws Exception;
}
