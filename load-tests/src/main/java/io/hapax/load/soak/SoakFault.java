package io.hapax.load.soak;

import java.io.IOException;
import java.util.List;
import java.util.Random;

/** A kind of fault that a soak can inject. */
interface SoakFault<S extends Deployment> {
    String name();

    /** Whether it can hide a commit's outcome for good, and so put a view in doubt. */
    boolean mayHideOutcome();

    /** Returns once the fault has taken effect and its cause is gone. */
    void inject(S deployment, Clients clients) throws IOException;

    static <T> T any(List<T> choices, Random random) {
        return choices.get(random.nextInt(choices.size()));
    }
}
