CREATE DATABASE IF NOT EXISTS billing;

-- One row for each use of a metered service. Guard it with the key metric_id.
CREATE TABLE IF NOT EXISTS billing.usage
(
    metric_id  String,
    customer   String,
    used_at    DateTime('UTC'),
    meter      LowCardinality(String),
    region     LowCardinality(String),
    resource   String,
    quantity   Decimal(18, 3),
    unit_price Decimal(18, 4),
    amount     Decimal(18, 4)
)
ENGINE = MergeTree
PARTITION BY toYYYYMM(used_at)
ORDER BY (customer, used_at);

-- What each customer owes for each month. Rows are added up as parts merge, so read them with sum().
CREATE TABLE IF NOT EXISTS billing.invoices
(
    customer String,
    month    Date,
    metrics  UInt64,
    amount   Decimal(38, 4)
)
ENGINE = SummingMergeTree
ORDER BY (customer, month);

-- The view sees every inserted row once. No later merge or delete takes a duplicate out of its sums.
CREATE MATERIALIZED VIEW IF NOT EXISTS billing.usage_to_invoices TO billing.invoices AS
SELECT customer, toStartOfMonth(used_at) AS month, count() AS metrics, sum(amount) AS amount
FROM billing.usage
GROUP BY customer, month;
