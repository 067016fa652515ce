// Inserts rows through @clickhouse/client. OtherLanguagesTest describes the arguments and the output.
import { createClient } from '@clickhouse/client';

const [url, database, method, ...pairs] = process.argv.slice(2);
const rows = pairs.map((pair) => pair.split('=')).map(([id, amount]) => ({ id, amount: Number(amount) }));
const client = createClient({
  url,
  database,
  username: process.env.CLICKHOUSE_USER,
  password: process.env.CLICKHOUSE_PASSWORD,
  compression: { request: method === 'gzip', response: method === 'gzip' },
});

if (method === 'arrays') {
  await client.insert({ table: 'usage', values: rows.map(Object.values) });
} else {
  await client.insert({ table: 'usage', values: rows, format: 'JSONEachRow' });
}

const result = await client.query({ query: 'SELECT sum(amount) AS total FROM usage', format: 'JSONEachRow' });
console.log(String((await result.json())[0].total));
await client.close();
