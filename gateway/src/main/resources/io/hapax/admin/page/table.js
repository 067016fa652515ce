// One table's page.
import { html } from 'htm/preact';
import { Problems, problemsOf, Status } from './attention.js';
import { CleanupTab } from './cleanup.js';
import { DuplicatesTab } from './duplicates.js';
import { bytes, count, memory, plural } from './format.js';
import { useApp, useQuery } from './hooks.js';
import { KeysTab } from './keys.js';
import { List } from './lists.js';
import { tableLink } from './names.js';
import { ChangelogTab, RowsTab } from './primary-key.js';
import { SettingsTab } from './settings.js';
import { SourceList } from './sources.js';
import { Traffic, useHistory } from './traffic.js';
import { Badge, Card, Facts, Loaded, Names, Notice, PageHeader, Progress, Tabs } from './ui.js';

function OverviewTab({ table }) {
  const sources = useApp().sources.filter((source) => source.table === table.table);
  const history = useHistory(table.path);
  const { activity, primaryKey } = table;
  const writers = table.leases.map(({ shard, owner, standbys }) => [
    shard ? `Writer of shard ${shard}` : 'Written by',
    `${owner ?? 'No gateway yet'}${standbys.length > 0 ? `, with ${standbys.join(', ')} standing by` : ''}`,
  ]);
  return html`
    <${Traffic} history=${history} upserts=${Boolean(primaryKey)} extra=${[[primaryKey ? 'Rows in the table' : 'Keys known', count(table.keys)]]} />
    ${sources.length > 0 && html`<${Card} title="Sources"><${SourceList} sources=${sources} /><//>`}
    <${Card} id="details" title="Details">
      <${Facts} items=${[
        ...writers,
        !primaryKey && ['Keys are remembered', memory(table.remember)],
        !primaryKey && ['Duplicates are kept', table.auditDays > 0 ? `for ${plural(table.auditDays, 'day')}` : 'not at all'],
        ...Object.entries(primaryKey?.options ?? {}).map(([name, value]) => [html`<code>${name}</code>`, value]),
        ['Index', `${bytes(table.indexBytes)} in ${plural(table.buckets, 'bucket')}`],
        ['Waiting to be written', bytes(activity.queuedBytes)],
        ['Since the guard started', `${plural(activity.written, 'row')} written, ${plural(activity.fences, 'take-over')}, ${plural(activity.rebuilds, 'full scan')}`],
      ]} />
    <//>`;
}

function ColumnsTab({ table }) {
  const query = useQuery(`${table.path}/columns`);
  const columns = [
    { label: 'Column', cell: ({ name }) => html`<code>${name}</code> ${table.key.includes(name) && html`<${Badge} tone="info">Key<//>`}` },
    { label: 'Type', cell: ({ type }) => html`<code>${type}</code>` },
    { label: 'Default', optional: true, cell: (column) => column.default && html`<code>${column.default}</code>` },
  ];
  return html`
    <${Card} title="Columns">
      <${Loaded} query=${query}>${(data) => html`<${List} columns=${columns} items=${data.columns} itemKey=${({ name }) => name} />`}<//>
    <//>`;
}

const GUARDED_TABS = {
  '': ['Overview', OverviewTab],
  duplicates: ['Recent duplicates', DuplicatesTab],
  keys: ['Key search', KeysTab],
  cleanup: ['Clean up', CleanupTab],
  columns: ['Columns', ColumnsTab],
  settings: ['Settings', SettingsTab],
};

const PRIMARY_KEY_TABS = {
  '': ['Overview', OverviewTab],
  rows: ['Rows', RowsTab],
  changelog: ['Changelog', ChangelogTab],
  keys: ['Key search', KeysTab],
  columns: ['Columns', ColumnsTab],
};

export function TablePage({ table, tab }) {
  const { progress } = table;
  return html`
    <${PageHeader} title=${table.table} parent="Tables" badges=${html`<${Status} of=${table} />`}>
      ${table.primaryKey ? 'Keeps the current row of each ' : table.mode === 'observe' ? 'Counts repeats of ' : 'Stores one row for each '}
      <${Names} names=${table.key} />
    <//>
    ${table.state === 'reading' && html`
      <${Notice} tone="info" title="Reading the table’s keys">
        <${Progress} done=${progress?.rowsRead} total=${progress?.rowsExpected} unit="rows" />
      <//>`}
    <${Problems} problems=${problemsOf(table)} />
    <${Tabs} tabs=${table.primaryKey ? PRIMARY_KEY_TABS : GUARDED_TABS} current=${tab} link=${(name) => tableLink(table, name)} table=${table} />`;
}
