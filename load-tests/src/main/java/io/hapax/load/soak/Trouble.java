package io.hapax.load.soak;

import java.io.IOException;
import java.util.List;
import java.util.Random;

/** A kind of fault on a stage. */
interface Trouble<S extends Stage> {
    String name();

    /** Whether it can hide a commit's outcome for good, and so put a view in doubt. */
    boolean kills();

    /** Returns once the fault has struck and its cause is gone. */
    void inflict(S stage, Clients clients) throws IOException;

    static <T> T any(List<T> choices, Random random) {
        return choices.get(random.nextInt(choices.size()));
    }
}
