// Searches for keys, and forgets or erases those that were found.
import { html } from 'htm/preact';
import { useState } from 'preact/hooks';
import { call, parseExact } from './api.js';
import { count, plural } from './format.js';
import { useAction, useQuery } from './hooks.js';
import { Key, Rows } from './lists.js';
import { Badge, Button, Card, Checkbox, Confirm, DialogButton, Facts, Failure, Field, Form, Loaded, Notice, Toggle } from './ui.js';

function parseJson(text, what) {
  try {
    return parseExact(text);
  } catch {
    throw new Error(`${what} is not valid JSON: ${text}`);
  }
}

/** ClickHouse reads scalars from JSON strings, which keeps every digit. Only Bool must be unquoted. */
const toJson = ({ name, type }, text) => (text !== null && /^(\w+\()*Bool\b/.test(type) ? parseJson(text, name) : text);

function parseLines(columns, text) {
  const lines = text.split('\n').filter((line) => line.trim() !== '');
  return lines.map((line, index) =>
    (columns.length === 1 ? { [columns[0].name]: toJson(columns[0], line) } : parseJson(line, `Line ${index + 1}`)));
}

/** The columns by which a primary-key table can also be searched, if any. */
function prefixOf({ primaryKey, key }) {
  const bucketKey = primaryKey?.options['bucket.key']?.split(',').map((name) => name.trim());
  const prefix = bucketKey && key.filter((name) => bucketKey.includes(name) || primaryKey.partitionedBy.includes(name));
  return prefix?.length < key.length ? prefix : null;
}

/** For each key `{key, rows, known}`, whatever the kind of table. */
async function search(table, keys, byPrefix) {
  if (!table.primaryKey) {
    return (await call('POST', `${table.path}/keys`, { keys })).keys;
  }
  const { rows } = await call('POST', `${table.path}/lookup`, byPrefix ? { prefixes: keys } : { keys });
  return keys.map((key, index) => ({ key, rows: [rows[index] ?? []].flat() }));
}

function verdict(table, { known, rows }) {
  const fate = table.mode === 'observe' ? 'counted as a duplicate, and stored' : 'dropped';
  if (table.primaryKey) {
    return rows.length > 0 ? ['good', 'Found'] : ['', 'No row'];
  }
  if (known === undefined) {
    return ['', 'No visible row', 'This account sees no row with this key. Telling whether the key is known takes INSERT.'];
  }
  if (known) {
    return rows.length > 0
      ? [rows.length > 1 ? 'warn' : 'good', rows.length > 1 ? 'Stored more than once' : 'Known', `Another row with this key is ${fate}.`]
      : ['info', 'Known, without a row', `A row with this key is ${fate}. Its row expired, was deleted or erased, or is hidden from this account.`];
  }
  return ['', 'Not known', rows.length > 0
    ? 'The key is older than the guard remembers, or was just written directly. A row with it is stored again.'
    : 'A row with this key is stored, unless its earlier row was deleted and a view may still count that.'];
}

function ForgetDialog({ table, findings, onDone }) {
  async function forget() {
    const { forgotten, stillStored } = await call('POST', `${table.path}/forget`, { keys: findings.map(({ key }) => key) });
    onDone();
    return `${plural(forgotten, 'key')} forgotten${stillStored > 0 ? `; ${count(stillStored)} still stored` : ''}.`;
  }
  return html`
    <${Confirm} title="Forget ${plural(findings.length, 'key')}?" label="Forget" danger action=${forget}>
      <p>The next row with such a key is stored, and a view that counted its earlier row counts it twice.</p>
      <p>The gateway reads the whole table to make sure that no row has the key.</p>
    <//>`;
}

function EraseDialog({ table, findings, onDone }) {
  const [understood, setUnderstood] = useState(false);
  const rows = findings.flatMap((finding) => finding.rows);
  async function erase() {
    const { erased, remains } = await call('POST', `${table.path}/erase`, { keys: findings.map(({ key }) => key) });
    onDone();
    return html`
      <${Notice} tone="good" title="Erased" />
      <${Facts} items=${Object.entries(erased).map(([name, number]) => [name, plural(number, 'row')])} />
      <div><h3>What remains</h3><ul>${remains.map((sentence) => html`<li>${sentence}</li>`)}</ul></div>`;
  }
  return html`
    <${Confirm} title="Erase ${plural(findings.length, 'key')}" label="Erase for good" danger disabled=${!understood} action=${erase}>
      <p>
        Their rows are physically removed from ${table.table} and from ${table.primaryKey ? 'its changelog' : 'its audit and side tables'}, as are
        the dead letters that can be matched. A replay does not bring them back. The keys themselves remain, and so does whatever views made of the rows.
      </p>
      ${rows.length > 0 && html`<${Rows} rows=${rows} />`}
      <${Checkbox} checked=${understood} onChange=${setUnderstood}>I understand that this cannot be undone<//>
    <//>`;
}

function InsertDialog({ table, findings, onDone }) {
  async function insert() {
    await call('POST', `${table.path}/lookup`, { keys: findings.map(({ key }) => key), insertIfNotExists: true });
    onDone();
    return `${plural(findings.length, 'key')} inserted.`;
  }
  return html`
    <${Confirm} title="Insert ${plural(findings.length, 'key')}?" label="Insert" action=${insert}>
      <p>Each gets a row in which the other columns are NULL, and an auto-increment id if the table has one.</p>
    <//>`;
}

function Findings({ table, findings, byPrefix, onChanged }) {
  const action = (dialog, label, chosen, kind) => chosen.length > 0 && html`
    <${DialogButton} kind=${kind} dialog=${dialog} table=${table} findings=${chosen} onDone=${onChanged}>${label}<//>`;
  const rowless = findings.filter(({ rows }) => rows.length === 0);
  return html`
    ${findings.map((finding) => {
      const [tone, status, explanation] = verdict(table, finding);
      return html`
        <article class="entry">
          <header><${Key} value=${finding.key} /><${Badge} tone=${tone}>${status}<//></header>
          ${explanation && html`<p>${explanation}</p>`}
          ${finding.rows.length > 0 && html`<${Rows} rows=${finding.rows} />`}
        </article>`;
    })}
    ${!byPrefix && html`
      <div class="actions">
        ${table.primaryKey ? action(InsertDialog, 'Insert missing…', rowless) : action(ForgetDialog, 'Forget…', rowless.filter(({ known }) => known))}
        ${action(EraseDialog, 'Erase…', findings, 'danger')}
      </div>`}`;
}

function KeySearch({ table, allColumns }) {
  const prefix = prefixOf(table);
  const [mode, setMode] = useState('one');
  const [values, setValues] = useState(new Map());
  const [lines, setLines] = useState('');
  const columns = (mode === 'prefix' ? prefix : table.key).map((name) => allColumns.find((column) => column.name === name) ?? { name, type: '' });
  const valueOf = ({ name }) => (values.has(name) ? values.get(name) : '');
  const setValue = ({ name }, value) => setValues(new Map(values).set(name, value));
  const entered = () => (mode === 'several'
    ? parseLines(columns, lines)
    : [Object.fromEntries(columns.map((column) => [column.name, toJson(column, valueOf(column))]))]);
  const { run, busy, error, result, reset } = useAction(async (keys = entered()) => search(table, keys, mode === 'prefix'));

  const modes = html`
    <${Toggle} label="Search for" options=${{ one: 'One key', several: 'Several', ...(prefix && { prefix: 'Prefix' }) }} value=${mode}
      onChange=${(next) => [setMode(next), reset()]} />`;
  const example = JSON.stringify(Object.fromEntries(columns.map(({ name }) => [name, '…'])));
  return html`
    <${Card} id="key-search" title=${table.primaryKey ? 'Look up a row' : 'Why was my row dropped?'} actions=${modes}
      hint="Finds a key’s rows under your own account. You can erase them from here.">
      <${Form} class="search" onSubmit=${run}>
        ${mode === 'several' ? html`
          <${Field} as="textarea" name="keys" rows="5" required value=${lines} onInput=${setLines}
            label=${columns.length === 1 ? `Up to 100 values of ${columns[0].name}, one on each line` : `Up to 100 keys, one on each line, as in ${example}`} />`
        : columns.map((column) => html`
          <div class="key-field">
            <${Field} label=${html`${column.name} <span class="hint">${column.type}</span>`} name=${column.name}
              disabled=${valueOf(column) === null} value=${valueOf(column) ?? ''} onInput=${(text) => setValue(column, text)} />
            ${/^(LowCardinality\()?Nullable\(/.test(column.type) && html`
              <${Checkbox} checked=${valueOf(column) === null} onChange=${(isNull) => setValue(column, isNull ? null : '')}>NULL<//>`}
          </div>`)}
        <${Button} type="submit" kind="primary" busy=${busy}>Search<//>
      <//>
      <${Failure} error=${error} />
      <div class="stack outcome" role="status">
        ${result && html`<${Findings} table=${table} findings=${result} byPrefix=${mode === 'prefix'} onChanged=${() => run(result.map(({ key }) => key))} />`}
      </div>
    <//>`;
}

export function KeysTab({ table }) {
  const query = useQuery(`${table.path}/columns`);
  return html`<${Loaded} query=${query}>${({ columns }) => html`<${KeySearch} table=${table} allColumns=${columns} />`}<//>`;
}
