package io.hapax.cli;

import java.io.IOException;

/** A command, with its options filled in. */
interface Subcommand {
    /** Finds all that is wrong with the options, without changing anything. */
    default void check(Problems problems) throws IOException {}

    /** Runs only if no problem was found, and returns the exit status. */
    int run(Terminal terminal) throws IOException, InterruptedException;
}
