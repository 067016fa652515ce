package io.hapax.protocol;

import io.hapax.dictionary.BucketEnd;
import io.hapax.dictionary.KeyDictionary;
import io.hapax.rows.Keys;
import java.io.IOException;
import java.util.List;
import java.util.Optional;

/** The checkpoints, and the durable form of each segment's dictionary. Thread-safe. */
public interface CheckpointStore {
    Optional<Checkpoint> last() throws IOException;

    void save(Session session, Checkpoint checkpoint) throws IOException;

    /** Stores each bucket's keys between the two extents, marked with the writer. Returns in how many rows. */
    long saveKeys(
            Session session,
            int segment,
            long writer,
            KeyDictionary dictionary,
            List<BucketEnd> from,
            List<BucketEnd> to)
            throws IOException;

    long countRows(int segment, DictionaryManifest manifest) throws IOException;

    /** Reads one bucket's keys in order, from that ordinal up to the first that is missing. */
    void readKeys(int segment, DictionaryManifest manifest, int bucket, int from, KeySink sink) throws IOException;

    /** Deletes the keys of all segments with a lower number. */
    void deleteKeysBefore(Session session, int segment) throws IOException;

    interface KeySink {
        void accept(Keys keys) throws IOException;
    }
}
