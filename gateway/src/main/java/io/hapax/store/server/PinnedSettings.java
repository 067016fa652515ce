package io.hapax.store.server;

import java.util.HashMap;
import java.util.Map;

/**
 * The settings that the gateway's own statements carry, so that the service account's profile cannot change what they
 * mean. A server is sent only those that it knows.
 */
public final class PinnedSettings {
    /** A statement runs now, in the formats that its text names. */
    private static final Map<String, String> ANY =
            Map.of("run_query_in_background", "0", "format", "", "input_format", "");

    public static final String TABLE_FIRST = "wait_for_part_commit_in_dependent_materialized_views";

    /** A table's own {@code async_insert=1} overrides the query's, but data above the maximum size is never queued. */
    static final Map<String, String> SYNCHRONOUS =
            Map.of("async_insert", "0", "wait_for_async_insert", "1", "async_insert_max_data_size", "0");

    /** A read sees every stored row, as it is stored. */
    public static final Map<String, String> READ = withAny(
            Map.of(),
            Map.entry("use_query_cache", "0"),
            Map.entry("use_query_condition_cache", "0"),
            Map.entry("output_format_json_named_tuples_as_objects", "0"),
            Map.entry("final", "0"),
            Map.entry("limit", "0"),
            Map.entry("offset", "0"),
            Map.entry("max_result_rows", "0"),
            Map.entry("max_result_bytes", "0"),
            Map.entry("max_rows_to_read", "0"),
            Map.entry("max_bytes_to_read", "0"),
            Map.entry("max_rows_in_set", "0"),
            Map.entry("max_bytes_in_set", "0"),
            Map.entry("max_execution_time", "0"),
            Map.entry("max_query_size", String.valueOf(64 << 20)),
            Map.entry("force_primary_key", "0"),
            Map.entry("force_index_by_date", "0"),
            Map.entry("apply_patch_parts", "1"),
            Map.entry("apply_mutations_on_fly", "0"));

    /** A read on a replica sees all of that replica's parts, and none of another's. */
    public static final Map<String, String> OWN_PARTS = Map.of(
            "select_sequential_consistency", "0",
            "allow_experimental_parallel_reading_from_replicas", "0",
            "automatic_parallel_replicas_mode", "0");

    /**
     * An insert is one block, and is stored whole before the reply. The table takes it first, and then the views one by
     * one. Tables that have a deduplication window record its token.
     */
    public static final Map<String, String> WRITE = withAny(
            SYNCHRONOUS,
            Map.entry("throw_if_deduplication_in_dependent_materialized_views_enabled_with_async_insert", "0"),
            Map.entry("insert_deduplicate", "1"),
            Map.entry("deduplicate_insert", "enable"),
            Map.entry("deduplicate_blocks_in_dependent_materialized_views", "1"),
            Map.entry("materialized_views_ignore_errors", "0"),
            Map.entry("parallel_view_processing", "0"),
            Map.entry(TABLE_FIRST, "1"),
            Map.entry("distributed_foreground_insert", "1"),
            Map.entry("input_format_allow_errors_num", "0"),
            Map.entry("input_format_allow_errors_ratio", "0"),
            Map.entry("input_format_parallel_parsing", "0"),
            Map.entry("input_format_max_block_size_bytes", "0"),
            Map.entry("input_format_max_block_wait_ms", "0"),
            Map.entry("input_format_connection_handling", "0"),
            Map.entry("max_insert_block_size", String.valueOf(1 << 28)),
            Map.entry("max_insert_block_size_bytes", "0"),
            Map.entry("min_insert_block_size_rows", String.valueOf(1 << 28)),
            Map.entry("min_insert_block_size_bytes", String.valueOf(1L << 34)),
            Map.entry("min_insert_block_size_rows_for_materialized_views", "0"),
            Map.entry("min_insert_block_size_bytes_for_materialized_views", "0"),
            Map.entry("timeout_overflow_mode", "throw"));

    /** DDL waits for no other replica, has no result even in a {@code Replicated} database, and may declare times. */
    public static final Map<String, String> DDL =
            Map.of("alter_sync", "1", "distributed_ddl_output_mode", "none", "enable_time_time64_type", "1");

    /** The most that a server allows by default. A session that expires all the same costs one fence. */
    public static final int SESSION_TIMEOUT_SECONDS = 3600;

    private PinnedSettings() {}

    @SafeVarargs
    private static Map<String, String> withAny(Map<String, String> base, Map.Entry<String, String>... pins) {
        var all = new HashMap<>(ANY);
        all.putAll(base);
        for (var pin : pins) {
            all.put(pin.getKey(), pin.getValue());
        }
        return Map.copyOf(all);
    }
}
