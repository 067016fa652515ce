"""Inserts rows through clickhouse-connect. OtherLanguagesTest describes the arguments and the output."""

import os
import sys
from urllib.parse import urlsplit

import clickhouse_connect
import pandas
import pyarrow
import sqlalchemy

url, database, method, *pairs = sys.argv[1:]
rows = [{"id": key, "amount": int(amount)} for key, amount in (pair.split("=") for pair in pairs)]
address = urlsplit(url)
account = {
    "host": address.hostname,
    "port": address.port,
    "username": os.environ["CLICKHOUSE_USER"],
    "password": os.environ["CLICKHOUSE_PASSWORD"],
    "database": database,
}
client = clickhouse_connect.get_client(**account)

if method == "rows":
    client.insert("usage", [list(row.values()) for row in rows], column_names=["id", "amount"])
elif method == "pandas":
    client.insert_df("usage", pandas.DataFrame(rows))
elif method == "arrow":
    client.insert_arrow("usage", pyarrow.Table.from_pylist(rows))
elif method == "sqlalchemy":
    engine = sqlalchemy.create_engine(sqlalchemy.URL.create("clickhousedb", **account))
    usage = sqlalchemy.Table("usage", sqlalchemy.MetaData(), schema=database, autoload_with=engine)
    with engine.begin() as connection:
        connection.execute(usage.insert(), rows)
else:
    sys.exit(f"unknown method {method}")

print(client.query("SELECT sum(amount) FROM usage").first_row[0])
