-- Daily unique users as bitmaps. Run it through the gateway; docs/functions.md explains it.
CREATE DATABASE IF NOT EXISTS analytics;

-- Gives each user one small integer, for good.
CREATE TABLE IF NOT EXISTS analytics.uid_mapping
(
    user_id STRING,
    uid     INT,
    PRIMARY KEY (user_id) NOT ENFORCED
)
WITH ('auto-increment.fields' = 'uid', 'bucket.num' = '2');

CREATE TABLE IF NOT EXISTS analytics.visits
(
    day     Date,
    user_id String,
    page    LowCardinality(String)
)
ENGINE = MergeTree
ORDER BY day;

-- The first way: a view adds each insert's users. A day has several rows until they merge, so read them with
-- groupBitmapMerge(users).
CREATE TABLE IF NOT EXISTS analytics.daily_users
(
    day   Date,
    users AggregateFunction(groupBitmap, UInt32)
)
ENGINE = AggregatingMergeTree
ORDER BY day;

CREATE MATERIALIZED VIEW IF NOT EXISTS analytics.visits_to_daily_users TO analytics.daily_users AS
SELECT day, groupBitmapState(toUInt32(hapax_id('analytics.uid_mapping', user_id))) AS users
FROM analytics.visits
GROUP BY day;

-- The second way: the gateway folds bitmaps as they are written. A day has exactly one row, so read it with
-- bitmapCardinality(users).
CREATE TABLE IF NOT EXISTS analytics.daily_users_folded
(
    day   DATE,
    users BYTES,
    PRIMARY KEY (day) NOT ENFORCED
)
WITH ('table.merge-engine' = 'aggregation', 'fields.users.agg' = 'rbm32');

-- Run this again as visits arrive. A union counts nobody twice, so the runs may overlap.
INSERT INTO analytics.daily_users_folded
SELECT day, groupBitmapState(toUInt32(hapax_id('analytics.uid_mapping', user_id)))
FROM analytics.visits
GROUP BY day;
