package io.hapax.guard;

/** A ClickHouse session, which runs one statement at a time. Its name is opened once and never again. */
public record Session(Owner owner, int slot) {
    /** Commits use the slots below this one. A change must still close the slots of older releases. */
    static final int LANES = 4;

    static final int SLOTS = LANES + 1;

    /** Borrows the first lane, which is free while commits are paused. */
    static Session ofKeeper(Owner owner) {
        return new Session(owner, 0);
    }

    static Session ofCheckpoints(Owner owner) {
        return new Session(owner, LANES);
    }
}
