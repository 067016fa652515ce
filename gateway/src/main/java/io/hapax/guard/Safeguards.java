package io.hapax.guard;

/** The three mechanisms that exactness rests on. Only the simulation turns one off, to show that it would notice. */
record Safeguards(boolean fence, boolean deferral, boolean freshness) {
    static final Safeguards ALL = new Safeguards(true, true, true);
}
