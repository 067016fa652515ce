package io.hapax.protocol;

/** A ClickHouse session, which runs one statement at a time. Its name is opened once and never again. */
public record Session(WriterEpoch owner, int index) {
    /** How many commits may be in flight. They use the lowest indexes. */
    public static final int FOR_COMMITS = 4;

    /** A fence closes this many, so it must not become less than in an earlier release. */
    public static final int COUNT = FOR_COMMITS + 2;

    static Session ofCheckpoints(WriterEpoch owner) {
        return new Session(owner, FOR_COMMITS);
    }

    static Session ofCoordinator(WriterEpoch owner) {
        return new Session(owner, FOR_COMMITS + 1);
    }
}
