-- The gateway applies these files in order when it starts, and records each in hapax.migrations.
-- Every statement must be safe to repeat, since a start can be cut short and two can race.
CREATE DATABASE IF NOT EXISTS hapax;

CREATE TABLE IF NOT EXISTS hapax.migrations
(
    version    UInt32,
    applied_at DateTime DEFAULT now()
)
ENGINE = ReplacingMergeTree
ORDER BY version;

-- What users have asked to be guarded. A table's row of the highest revision counts.
CREATE TABLE IF NOT EXISTS hapax.guards
(
    database String,
    table    String,
    revision UInt64,
    id       UUID COMMENT 'Names its dictionary and checkpoint; new when the key changes',
    options  String COMMENT 'JSON',
    released Bool
)
ENGINE = ReplacingMergeTree(revision)
ORDER BY (database, table)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;

-- Each turn that a gateway has taken at writing a table. Only the greatest (epoch, gateway) may write.
CREATE TABLE IF NOT EXISTS hapax.owners
(
    database String,
    table    String,
    epoch    Int64,
    gateway  Int64,
    account  String COMMENT 'Only this account can close its sessions',
    retired  UInt8 COMMENT '1 once its sessions are known to be closed',
    server   UUID DEFAULT serverUUID(),
    at       DateTime DEFAULT now()
)
ENGINE = ReplacingMergeTree(retired)
ORDER BY (database, table, epoch, gateway)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;

-- Every key, in runs that carry the auto-increment id of their last.
-- A row counts only if the checkpoint names its writer for that id.
CREATE TABLE IF NOT EXISTS hapax.dictionary
(
    guard  UUID,
    shard  UInt16,
    id     UInt64 CODEC(Delta, LZ4),
    writer Int64,
    key    String COMMENT 'A run of key records; up to release 0.2.0, one key in RowBinary'
)
ENGINE = MergeTree
PARTITION BY guard
ORDER BY (shard, id)
-- It is read only to restore keys, so it takes wide merges, which rewrite each key less often.
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, merge_selector_base = 16;

CREATE TABLE IF NOT EXISTS hapax.checkpoints
(
    guard    UUID,
    sequence Int64,
    state    String COMMENT 'JSON: the dictionary rows, the bitmaps of their ids, the parts that it covers, and the views in doubt',
    live     String COMMENT 'Up to release 0.2.0, the bitmap of the stored keys',
    saved_at DateTime DEFAULT now()
)
ENGINE = ReplacingMergeTree(sequence)
PARTITION BY guard
ORDER BY guard
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;

-- The Kafka sources. A name's row of the highest revision counts.
CREATE TABLE IF NOT EXISTS hapax.sources
(
    name     String,
    revision UInt64,
    spec     String COMMENT 'JSON: its definition, its group, and whether it runs. Secrets appear only by name'
)
ENGINE = ReplacingMergeTree(revision)
ORDER BY name
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;
