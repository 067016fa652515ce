-- Each run of a gateway, so that the others can find it. Whoever can write here can pass for a gateway.
CREATE TABLE IF NOT EXISTS hapax.gateways
(
    id          String,
    url         String COMMENT 'From --advertise',
    public_key  String COMMENT 'X25519; new at every start',
    certificate String COMMENT 'PEM, if it serves HTTPS',
    gone        Bool,
    at          DateTime64(6) DEFAULT now64(6)
)
ENGINE = ReplacingMergeTree(at)
ORDER BY id
TTL toDateTime(at) + INTERVAL 1 DAY DELETE WHERE gone;

-- The shards of each guarded Distributed table. A table's row of the highest revision counts.
CREATE TABLE IF NOT EXISTS hapax.layouts
(
    database String,
    table    String,
    revision UInt64,
    layout   String COMMENT 'JSON'
)
ENGINE = ReplacingMergeTree(revision)
ORDER BY (database, table)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;

-- Whether a shard may hold keys that the layout puts on another, as its owner last found.
CREATE TABLE IF NOT EXISTS hapax.surveys
(
    layout  UUID,
    shard   UInt32,
    version UInt64 COMMENT 'The epoch of the owner times 2^32, plus a count of its own; the greatest Int64 for good',
    strays  Bool
)
ENGINE = ReplacingMergeTree(version)
ORDER BY (layout, shard)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;
