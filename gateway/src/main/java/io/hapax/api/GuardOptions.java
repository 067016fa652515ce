package io.hapax.api;

import com.fasterxml.jackson.annotation.JsonInclude;
import io.hapax.upsert.merge.Declaration;
import io.hapax.upsert.merge.UpsertSchema;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A guard's options, as stored in {@code hapax.guards}.
 *
 * @param key the columns whose values together identify a row
 * @param buckets the number of hash partitions of the dictionary
 * @param auditDays how long duplicate rows are kept in the audit table; 0 for no audit
 * @param primaryKey null for a guarded table
 */
public record GuardOptions(
        List<String> key,
        int buckets,
        Remember remember,
        Mode mode,
        int auditDays,
        @JsonInclude(JsonInclude.Include.NON_NULL) @Nullable Declaration primaryKey) {
    public static final int DEFAULT_BUCKETS = 8;
    public static final int MAX_BUCKETS = 256;
    public static final int MAX_AUDIT_DAYS = 3650;

    /** What happens to a row whose key is known. */
    public enum Mode {
        ENFORCE,
        /** It is counted and stored. */
        OBSERVE
    }

    public GuardOptions {
        key = List.copyOf(key);
    }

    /** Without an audit. */
    public GuardOptions(List<String> key, int buckets, Remember remember, Mode mode) {
        this(key, buckets, remember, mode, 0);
    }

    public GuardOptions(List<String> key, int buckets, Remember remember, Mode mode, int auditDays) {
        this(key, buckets, remember, mode, auditDays, null);
    }

    public static GuardOptions of(UpsertSchema schema) {
        return new GuardOptions(
                schema.declaration.key(), schema.buckets, Remember.STORED, Mode.ENFORCE, 0, schema.declaration);
    }

    public static GuardOptions keyedBy(String... key) {
        return new GuardOptions(List.of(key), DEFAULT_BUCKETS, Remember.STORED, Mode.ENFORCE);
    }

    /** A primary-key table has a second set of dictionary buckets for event ids. */
    public int dictionaryBuckets() {
        return primaryKey == null ? buckets : 2 * buckets;
    }

    /** Whether a guard can change to the other options and keep its dictionary. */
    public boolean hasSameKeysAs(GuardOptions other) {
        return key.equals(other.key) && buckets == other.buckets;
    }

    public boolean forever() {
        return remember.equals(Remember.FOREVER);
    }

    public boolean observes() {
        return mode == Mode.OBSERVE;
    }
}
