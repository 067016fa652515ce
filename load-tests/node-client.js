// Inserts a file of JSON lines as objects, through ClickHouse's own Node client.
//   node node-client.js URL TABLE FILE
const { readFileSync } = require('node:fs');
const { createClient } = require('@clickhouse/client');

const [url, table, file] = process.argv.slice(2);
const values = readFileSync(file, 'utf8').trimEnd().split('\n').map((line) => JSON.parse(line));
const client = createClient({
  url,
  username: process.env.HAPAX_CLICKHOUSE_USER,
  password: process.env.HAPAX_CLICKHOUSE_PASSWORD,
});
client.insert({ table, values, format: 'JSONEachRow' }).finally(() => client.close());
