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
