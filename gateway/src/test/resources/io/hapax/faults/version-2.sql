-- What release 0.2.0 left in ClickHouse: a table whose view is in doubt, one that remembers keys whose rows are gone, and a
-- primary-key table.
CREATE DATABASE released;
CREATE TABLE released.usage UUID 'b847618a-f52a-4d80-8679-247baa41a9d2' (`id` String, `part` UInt8, `amount` UInt64, `at` Date DEFAULT today())
    ENGINE = MergeTree PARTITION BY toYear(at) > 0 ORDER BY amount SETTINGS index_granularity = 8192, enable_block_number_column = 1, non_replicated_deduplication_window = 10000;
CREATE TABLE released.totals UUID 'e6618d56-c967-4fde-8708-2baeb71acff1' (`part` UInt8, `metrics` UInt64, `amount` UInt64)
    ENGINE = SummingMergeTree ORDER BY part SETTINGS index_granularity = 8192, non_replicated_deduplication_window = 10000;
CREATE TABLE released.poisoned UUID '531ce176-3405-414c-9289-6ea6f8e4d24e' (`amount` UInt64)
    ENGINE = Memory;
CREATE TABLE released.archive UUID '1c28bc65-7fee-4656-9a4a-75cdb8e6f552' (`id` String)
    ENGINE = MergeTree ORDER BY id SETTINGS index_granularity = 8192, enable_block_number_column = 1, non_replicated_deduplication_window = 10000;
CREATE TABLE released.`people$storage` UUID '22754755-7e0c-42b3-8c4d-9097f8c9f984' (`_kind` Enum8('row' = 0, 'change' = 1, 'event' = 2), `_change_type` Enum8('+I' = 0, '-U' = 1, '+U' = 2, '-D' = 3), `_bucket` UInt16, `_log_offset` UInt64 CODEC(Delta(8), LZ4), `_event` String, `_position` UInt64 MATERIALIZED if(_kind = 'change', _log_offset, 0) CODEC(Delta(8), LZ4), `_commit_timestamp` DateTime64(3) MATERIALIZED now64(3), `id` String, `visits` Nullable(Int64))
    ENGINE = ReplacingMergeTree(_log_offset) PARTITION BY tuple() ORDER BY (_kind, _position, _event, id) TTL toDateTime(_commit_timestamp) + 604800 WHERE _kind = 'change' SETTINGS enable_block_number_column = 1, non_replicated_deduplication_window = 100, index_granularity = 8192 COMMENT 'Part of a Hapax primary-key table';
CREATE VIEW released.people UUID '208d0fcf-d801-415c-840f-5bb48693e3ac' (`id` String, `visits` Nullable(Int64))
    AS SELECT id, visits FROM released.`people$storage` FINAL WHERE (_kind = 'row') AND (_position = 0) AND (_event = '') AND (_change_type != '-D');
CREATE VIEW released.`people$changelog` UUID '16df4486-95e1-4917-a036-9d77b0839225' (`_change_type` Enum8('+I' = 0, '-U' = 1, '+U' = 2, '-D' = 3), `_bucket` UInt16, `_log_offset` UInt64, `_commit_timestamp` DateTime64(3), `id` String, `visits` Nullable(Int64))
    AS (SELECT _change_type, _bucket, _position AS _log_offset, _commit_timestamp, id, visits FROM released.`people$storage` WHERE (_kind = 'change') AND (_commit_timestamp > (now64(3) - 604800))) COMMENT 'Part of a Hapax primary-key table';
INSERT INTO released.usage (id, part, amount) SETTINGS async_insert = 0 VALUES ('m-0', 0, 0), ('m-1', 1, 1), ('m-2', 2, 2);
INSERT INTO released.usage (id, part, amount) SETTINGS async_insert = 0 VALUES ('m-3', 0, 3), ('m-4', 1, 4), ('m-5', 2, 5);
INSERT INTO released.totals SETTINGS async_insert = 0 VALUES (0, 1, 0), (1, 1, 1), (2, 1, 2);
CREATE MATERIALIZED VIEW released.summing UUID '86f6aadb-7ce0-4a89-b5f2-bd79b8a7257e' TO released.totals (`part` UInt8, `metrics` UInt64, `amount` UInt64)
    AS SELECT part, count() AS metrics, sum(source.amount) AS amount FROM released.usage AS source WHERE NOT throwIf(source.amount IN (released.poisoned)) GROUP BY part;
INSERT INTO released.`people$storage` SETTINGS async_insert = 0 VALUES 
    ('row','+I',0,0,'','ann',1),('row','+I',0,1,'','bob',2),('row','+I',0,2,'','cy',3),('change','+I',0,0,'','ann',1),('change','+I',0,1,'','bob',2),('change','+I',0,2,'','cy',3);
INSERT INTO released.`people$storage` SETTINGS async_insert = 0 VALUES 
    ('row','+U',0,4,'','ann',11),('change','-U',0,3,'','ann',1),('change','+U',0,4,'','ann',11);
INSERT INTO hapax.guards (database, table, revision, id, options, released) SETTINGS async_insert = 0 VALUES 
    ('released','usage',1,'f206d59f-6a03-462e-bbc1-40c7082534e5','{"key":["id"],"buckets":2,"remember":"stored","mode":"enforce","auditDays":0}',false),
    ('released','people',1,'da39324a-b19e-42fe-ad8f-39e7640b6fca','{"key":["id"],"buckets":1,"remember":"stored","mode":"enforce","auditDays":0,"primaryKey":{"columns":[{"name":"id","type":"String","comment":""},{"name":"visits","type":"Nullable(Int64)","comment":""}],"key":["id"],"partitionedBy":[],"options":{"bucket.num":"1","fields.visits.agg":"sum","table.merge-engine":"aggregation"},"comment":""}}',false),
    ('released','archive',1,'9733ff00-7684-434a-b492-dc0d19f54463','{"key":["id"],"buckets":1,"remember":"forever","mode":"enforce","auditDays":0}',false);
INSERT INTO hapax.dictionary (guard, shard, id, writer, key) SETTINGS async_insert = 0 VALUES 
    ('da39324a-b19e-42fe-ad8f-39e7640b6fca',0,1,8874352191682147520,unhex('03616E6E')),
    ('da39324a-b19e-42fe-ad8f-39e7640b6fca',0,2,8874352191682147520,unhex('03626F62')),
    ('da39324a-b19e-42fe-ad8f-39e7640b6fca',0,3,8874352191682147520,unhex('026379')),
    ('9733ff00-7684-434a-b492-dc0d19f54463',0,1,-2101114582560586405,unhex('0161')),
    ('9733ff00-7684-434a-b492-dc0d19f54463',0,2,-2101114582560586405,unhex('0162')),
    ('f206d59f-6a03-462e-bbc1-40c7082534e5',0,1,-1500920968125449894,unhex('036D2D31')),
    ('f206d59f-6a03-462e-bbc1-40c7082534e5',0,2,-1500920968125449894,unhex('036D2D32')),
    ('f206d59f-6a03-462e-bbc1-40c7082534e5',0,3,-1500920968125449894,unhex('036D2D34')),
    ('f206d59f-6a03-462e-bbc1-40c7082534e5',0,4,-1500920968125449894,unhex('036D2D35')),
    ('f206d59f-6a03-462e-bbc1-40c7082534e5',1,100001,-1500920968125449894,unhex('036D2D30')),
    ('f206d59f-6a03-462e-bbc1-40c7082534e5',1,100002,-1500920968125449894,unhex('036D2D33'));
INSERT INTO hapax.checkpoints (guard, sequence, state, live) SETTINGS async_insert = 0 VALUES 
    ('da39324a-b19e-42fe-ad8f-39e7640b6fca',2,'{"lineage":{"stretches":[{"writer":8874352191682147520,"ends":[{"count":3,"bytes":14,"checksum":-1536018531154501782},{"count":0,"bytes":0,"checksum":0}]}]},"coverage":{"tableUuid":"22754755-7e0c-42b3-8c4d-9097f8c9f984","keyTypes":"String","parts":{"all":[{"name":"all_1_1_1","partition":"all","minBlock":1,"maxBlock":1,"version":1,"rows":6,"hash":"7e4edd16c1673edfc3b46639eb7e1242","firstExpiry":1799499725,"lastExpiry":0},{"name":"all_2_2_1","partition":"all","minBlock":2,"maxBlock":2,"version":2,"rows":3,"hash":"203a0ab9a145c62fb45fa3f5ff539cb0","firstExpiry":1799499725,"lastExpiry":0}],"replicated":false},"clock":{"time":1798894925,"uptime":3863,"replica":""},"duplicateRows":0,"marks":[{"offset":5,"idsBefore":0,"idsUsed":0}]},"doubts":[]}',unhex('000000023A3000000100000000000200100000000000010002003A30000000000000')),
    ('f206d59f-6a03-462e-bbc1-40c7082534e5',2,'{"lineage":{"stretches":[{"writer":-1500920968125449894,"ends":[{"count":4,"bytes":20,"checksum":-3060587308837393678},{"count":2,"bytes":10,"checksum":2658331091194487515}]}]},"coverage":{"tableUuid":"b847618a-f52a-4d80-8679-247baa41a9d2","keyTypes":"String","parts":{"all":[{"name":"1_1_1_0","partition":"1","minBlock":1,"maxBlock":1,"version":1,"rows":3,"hash":"c04ae7b149cec771986243b03398df76","firstExpiry":0,"lastExpiry":0},{"name":"1_2_2_0","partition":"1","minBlock":2,"maxBlock":2,"version":2,"rows":3,"hash":"3bda45022d9d86789cd47dde2da3e388","firstExpiry":0,"lastExpiry":0}],"replicated":false},"clock":{"time":1798894925,"uptime":3863,"replica":""},"duplicateRows":0,"marks":[]},"doubts":[{"id":"7af773ea07091649","view":{"database":"released","table":"summing"},"kind":"lacks_rows","rows":3,"blocks":[2],"partitions":[],"time":1798894924,"reason":"The commit could not be sent again: the partition of released.usage depends on a default such as now()"}]}',unhex('000000023B30000001000003000100000003003A30000001000000000001001000000000000100')),
    ('9733ff00-7684-434a-b492-dc0d19f54463',3,'{"lineage":{"stretches":[{"writer":-2101114582560586405,"ends":[{"count":2,"bytes":6,"checksum":-3944735604170688541}]}]},"coverage":{"tableUuid":"1c28bc65-7fee-4656-9a4a-75cdb8e6f552","keyTypes":"String","parts":{"all":[],"replicated":false},"clock":{"time":1798894925,"uptime":3863,"replica":""},"duplicateRows":0,"marks":[]},"doubts":[]}',unhex('000000013A30000001000000000001001000000000000100'));
INSERT INTO hapax.owners (database, table, epoch, gateway, account, retired, server) SETTINGS async_insert = 0 VALUES 
    ('released','archive',1,-2101114582560586406,'default',1,'00000000-0000-0000-0000-000000000000'),
    ('released','people',1,8874352191682147519,'default',1,'00000000-0000-0000-0000-000000000000'),
    ('released','usage',1,-1500920968125449895,'default',1,'00000000-0000-0000-0000-000000000000');
