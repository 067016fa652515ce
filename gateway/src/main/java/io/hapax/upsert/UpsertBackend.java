package io.hapax.upsert;

import io.hapax.parts.PartFilter;
import io.hapax.protocol.Session;
import io.hapax.rows.Keys;
import java.io.IOException;
import java.util.List;
import java.util.Map;

/** Reads and removes rows of a primary-key table's storage. Commits go through the table backend. Every call blocks. */
public interface UpsertBackend {
    /** The columns that come before the table's own in a commit. */
    List<String> HEAD = List.of("_kind", "_change_type", "_bucket", "_log_offset", "_event");

    /** Their ordinals are a stored format. */
    enum Kind {
        /** A key's latest state, which replaces the one before. It has the type and offset of its last change. */
        ROW,
        CHANGE,
        /** An event id that has been applied. Its offset is at least the first of its commit. */
        EVENT
    }

    /** Their ordinals are a stored format. */
    enum Change {
        INSERT,
        UPDATE_BEFORE,
        UPDATE_AFTER,
        DELETE
    }

    /**
     * A key's latest state without its values, or an event id.
     *
     * @param id the auto-increment id; 0 for none
     */
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    record Entry(Kind kind, Change change, int bucket, long offset, long id, byte[] key) {}

    interface Sink<T> {
        /** Returns whether to go on. */
        boolean accept(T item) throws IOException;
    }

    /** Reads the current rows of those keys that have one, in any order. */
    void readRows(Keys keys, Sink<byte[]> rows) throws IOException;

    /** Reads the selected parts' entries from each bucket's offset on, in the order of their ids. */
    void readEntries(List<Long> fromOffsets, PartFilter parts, Sink<Entry> entries) throws IOException;

    /** Reads all entries of one partition, in the order of their ids. */
    void readEntries(String partitionId, Sink<Entry> entries) throws IOException;

    /** The number of current rows and event ids together. */
    long countLive() throws IOException;

    /** The ids of the partitions, each with its value in that column. */
    Map<String, String> partitions(String column) throws IOException;

    void dropPartition(Session session, String id) throws IOException;

    void truncate(Session session) throws IOException;
}
