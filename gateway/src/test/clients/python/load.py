"""Inserts a batch through clickhouse-connect for each line of input. The benchmark's ClientProcess describes that."""

import os
import sys

import clickhouse_connect

url, database, table, count = sys.argv[1:]
client = clickhouse_connect.get_client(
    dsn=url,
    database=database,
    username=os.environ["HAPAX_CLICKHOUSE_USER"],
    password=os.environ["HAPAX_CLICKHOUSE_PASSWORD"],
    settings={"async_insert": 0},
)
rows = range(int(count))
columns = [
    [f"customer-{row * 31 % 999}" for row in rows],
    [1_800_000_000 + row * 7919 % 86_400 for row in rows],
    [f"meter-{row % 7}" for row in rows],
    [row / 100 for row in rows],
]
for line in sys.stdin:
    prefix = line.strip()
    client.insert(table, [[f"{prefix}{row:06}" for row in rows], *columns], column_oriented=True)
    print(count, flush=True)
