package io.hapax.protocol;

/** A ClickHouse session, which runs one statement at a time. Once closed, its name is never used again. */
public record Session(WriterEpoch epoch, int index) {
    /** How many commits may be in flight. They use the lowest indexes. */
    public static final int FOR_COMMITS = 4;

    /** A fence closes this many sessions of each epoch, so it must never be less than in an earlier release. */
    public static final int COUNT = FOR_COMMITS + 2;

    static Session ofCheckpoints(WriterEpoch epoch) {
        return new Session(epoch, FOR_COMMITS);
    }

    static Session ofCoordinator(WriterEpoch epoch) {
        return new Session(epoch, FOR_COMMITS + 1);
    }
}
