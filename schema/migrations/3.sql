-- The keys of the rows over which a view is in doubt. The doubts themselves are in the checkpoint.
CREATE TABLE IF NOT EXISTS hapax.doubts
(
    guard UUID,
    doubt String,
    key   String COMMENT 'The key columns in RowBinary'
)
ENGINE = MergeTree
PARTITION BY guard
ORDER BY (doubt, key)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;

-- Keys whose rows were erased on request. The table's guard drops them until it is released.
CREATE TABLE IF NOT EXISTS hapax.erased
(
    database    String,
    table       String,
    key_columns Array(String),
    key_types   Array(String),
    key         String COMMENT 'The key columns in RowBinary'
)
ENGINE = ReplacingMergeTree
PARTITION BY (database, table)
ORDER BY (key_columns, key_types, key)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;

-- What each gateway did for each table in each five seconds, for the console's charts.
CREATE TABLE IF NOT EXISTS hapax.history
(
    database       LowCardinality(String),
    table          LowCardinality(String),
    time           DateTime('UTC') CODEC(Delta, ZSTD),
    received       UInt64 CODEC(T64, ZSTD),
    duplicates     UInt64 CODEC(T64, ZSTD),
    failed_inserts UInt64 CODEC(T64, ZSTD)
)
ENGINE = MergeTree
PARTITION BY toDate(time)
ORDER BY (toStartOfHour(time), database, table, time)
TTL time + INTERVAL 7 DAY
SETTINGS ttl_only_drop_parts = 1;
