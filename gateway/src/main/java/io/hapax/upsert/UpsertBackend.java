package io.hapax.upsert;

import io.hapax.parts.PartFilter;
import io.hapax.protocol.Session;
import io.hapax.rows.Keys;
import io.hapax.upsert.merge.Change;
import java.io.IOException;
import java.util.List;
import java.util.Map;

/** Reads and removes rows of a primary-key table's storage. Commits go through the table backend. Every call blocks. */
public interface UpsertBackend {
    /** The columns that come before the table's own in a commit. */
    List<String> HEAD = List.of("_kind", "_change_type", "_bucket", "_log_offset", "_position", "_event");

    /**
     * The storage is sorted by {@code _position} and key, and keeps one row for each such pair. A change's position is its
     * offset. Event ids are numbered from this position on.
     */
    long EVENTS_POSITION = 1L << 62;

    /** The position of every current row, so that a key's new row replaces its old one. */
    long ROWS_POSITION = Long.MAX_VALUE;

    /** The ordinals are a stored format. */
    enum Kind {
        /** A key's row or tombstone, with the type and offset of its last change. Its {@code _event} is its version. */
        ROW,
        CHANGE,
        /** An event id that has been applied. Its offset is at least the first of its commit. */
        EVENT
    }

    /**
     * A key's row or tombstone without its values, or an event id.
     *
     * @param id the auto-increment id; 0 for none
     * @param versioned whether the key has a version
     */
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    record Entry(Kind kind, Change change, int bucket, long offset, long id, boolean versioned, byte[] key) {}

    /** A key's row, or its tombstone. */
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    record StoredRow(boolean exists, byte[] version, byte[] row) {}

    /** A partition's id in ClickHouse, and the values of its columns as text. */
    record Partition(String id, List<String> values) {}

    interface Sink<T> {
        /** Returns whether to go on. */
        boolean accept(T item) throws IOException;
    }

    /** The settings that each commit carries. */
    Map<String, String> commitSettings();

    /** Whether the table's name still stands for a view of a storage. It may also throw if not. */
    boolean hasView() throws IOException;

    /** Reads the rows and tombstones of those keys, in any order. */
    void readRows(Keys keys, Sink<StoredRow> rows) throws IOException;

    /** Reads the selected parts' entries from each bucket's offset on, in the order of their ids. */
    void readEntries(List<Long> fromOffsets, PartFilter parts, Sink<Entry> entries) throws IOException;

    /** Reads all entries of one partition, in the order of their ids. */
    void readEntries(String partitionId, Sink<Entry> entries) throws IOException;

    /** The number of current rows and event ids together. */
    long countLive() throws IOException;

    /** A number greater than that of every stored event id. */
    long nextEventNumber() throws IOException;

    /** The partitions that have those values in those columns, in the order of their values. */
    List<Partition> partitions(Map<String, String> values) throws IOException;

    /** Makes a partition exist before it has a row. */
    void addPartition(Session session, Map<String, String> values) throws IOException;

    void dropPartition(Session session, String id) throws IOException;

    void truncate(Session session) throws IOException;

    /** Deletes the earlier rows and changes of keys that have been erased, and returns once no query sees them. */
    void purgeErased(Keys keys) throws IOException;
}
