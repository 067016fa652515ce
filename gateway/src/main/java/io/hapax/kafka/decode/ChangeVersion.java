package io.hapax.kafka.decode;

import com.dynatrace.hash4j.hashing.Hashing;
import java.nio.ByteBuffer;
import org.apache.kafka.common.TopicPartition;

/**
 * Where a change stands in its database's log and in Kafka. A primary-key table keeps the version of each key's last change,
 * a delete included, and applies a change only if it {@link #supersedes} that one. Its bytes are a stored format.
 *
 * <p>No single number orders changes. Offsets do not compare across partitions, and a key moves when partitions are added.
 * Log positions start again after a restore or a failover, and a snapshot's position can be past that of a change which
 * was not yet committed when the snapshot was taken.
 *
 * @param partition a hash of the topic and the partition
 * @param sourceMillis when the database made the change
 * @param recordMillis the record's timestamp
 */
public record ChangeVersion(
        Log log, Kind kind, long position, long sourceMillis, long partition, long offset, long recordMillis) {
    private static final int BYTES = 2 + 5 * Long.BYTES;

    /** Their order is stored. */
    enum Kind {
        UPSERT,
        SNAPSHOT,
        DELETE,
        TOMBSTONE
    }

    /** The kinds of position. Their order is stored. */
    enum Log {
        NONE(0),
        /** PostgreSQL's, which starts again only in a restored database. */
        WAL(60_000),
        /** MySQL's, which differs from server to server. */
        BINLOG(0);

        /** A change that is this much later, and yet has a lower position, comes from a new log. */
        final long newLogAfterMillis;

        Log(long newLogAfterMillis) {
            this.newLogAfterMillis = newLogAfterMillis;
        }
    }

    static ChangeVersion of(SourceRecord record, Log log, Kind kind, long position, long sourceMillis) {
        TopicPartition place = record.partition();
        long partition = Hashing.xxh3_64().hashCharsToLong(place.topic()) + place.partition();
        return new ChangeVersion(log, kind, position, sourceMillis, partition, record.offset(), record.timestamp());
    }

    /** Whether the change with the first version is to be applied after the one with the second. */
    public static boolean supersedes(byte[] incoming, byte[] stored) {
        return parse(incoming).supersedes(parse(stored));
    }

    boolean supersedes(ChangeVersion stored) {
        boolean samePartition = partition == stored.partition;
        // A lower offset with a later time is from a topic that was deleted and created again.
        if (samePartition && offset <= stored.offset && recordMillis <= stored.recordMillis) {
            return false;
        }
        // A tombstone has no position, and must not take that of its delete away.
        if (kind == Kind.TOMBSTONE && stored.kind == Kind.DELETE) {
            return false;
        }
        boolean comparable =
                log != Log.NONE && log == stored.log && (kind == Kind.SNAPSHOT || stored.kind != Kind.SNAPSHOT);
        if (comparable && position != stored.position) {
            return position > stored.position || sourceMillis - stored.sourceMillis > log.newLogAfterMillis;
        }
        return samePartition || recordMillis > stored.recordMillis;
    }

    @SuppressWarnings("EnumOrdinal")
    byte[] toBytes() {
        return ByteBuffer.allocate(BYTES)
                .put((byte) log.ordinal())
                .put((byte) kind.ordinal())
                .putLong(position)
                .putLong(sourceMillis)
                .putLong(partition)
                .putLong(offset)
                .putLong(recordMillis)
                .array();
    }

    @SuppressWarnings("EnumOrdinal")
    static ChangeVersion parse(byte[] bytes) {
        ByteBuffer in = ByteBuffer.wrap(bytes);
        return new ChangeVersion(
                Log.values()[in.get()],
                Kind.values()[in.get()],
                in.getLong(),
                in.getLong(),
                in.getLong(),
                in.getLong(),
                in.getLong());
    }
}
