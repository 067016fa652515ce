import { html } from 'htm/preact';
import { useState } from 'preact/hooks';
import { severityOf, Status, statusOf, urgentProblems } from './attention.js';
import { count, percent, share } from './format.js';
import { useApp } from './hooks.js';
import { Icon } from './icons.js';
import { Filter, List, matches } from './lists.js';
import { tableLink } from './names.js';
import { RangeToggle, useHistory } from './traffic.js';
import { Card, Empty, Names, PageHeader, Toggle } from './ui.js';

const KINDS = {
  all: ['All', () => true],
  attention: ['Need attention', (table) => urgentProblems([table]).length > 0],
  observing: ['Observing', (table) => table.mode === 'observe'],
  primaryKey: ['Primary key', (table) => table.primaryKey],
};

export const GuardButton = () => html`<a class="button primary" href="#/guard"><${Icon} name="plus" />Guard a table</a>`;

export const NoTables = () => html`
  <${Empty} icon="shield" title="No table is guarded yet" action=${html`<${GuardButton} />`}>
    A guarded table stores each key once. Pick one to see the duplicates it holds today; nothing changes until you say so.
  <//>`;

export function TableList({ tables, history, ...list }) {
  const totals = new Map(history.data?.tables.map((total) => [total.path, total]));
  const received = (table) => totals.get(table.path)?.received ?? 0;
  const duplicates = (table) => totals.get(table.path)?.duplicates ?? 0;
  const rate = (table) => (received(table) > 0 ? duplicates(table) / received(table) : -1);
  const status = (table) => html`
    <${Status} of=${table} />
    ${table.progress?.rowsExpected > 0 && html` <span class="hint">${percent(table.progress.rowsRead / table.progress.rowsExpected)}</span>`}`;
  const columns = [
    { label: 'Table', value: (table) => table.table, cell: (table) => html`<a class="name" href=${tableLink(table)}>${table.table}</a>` },
    { label: 'Status', value: severityOf, cell: status },
    { label: 'Key', optional: true, cell: (table) => html`<${Names} names=${table.key} />${table.primaryKey && html` <span class="hint">primary</span>`}` },
    { label: 'Keys', numeric: true, optional: true, value: (table) => table.keys, cell: (table) => count(table.keys) },
    { label: 'Received', numeric: true, optional: true, value: received, cell: (table) => count(received(table)) },
    { label: 'Duplicates', numeric: true, optional: true, value: rate, cell: (table) => share(duplicates(table), received(table)) },
  ];
  return html`<${List} columns=${columns} items=${tables} itemKey=${(table) => table.path} ...${list} />`;
}

export function TablesPage() {
  const { tables } = useApp();
  const history = useHistory('/admin');
  const [filter, setFilter] = useState('');
  const [kind, setKind] = useState('all');
  const kinds = Object.fromEntries(Object.entries(KINDS).map(([name, [label]]) => [name, label]));
  const shown = tables.filter(KINDS[kind][1])
    .filter((table) => matches([table.table, ...table.key, statusOf(table).status].join(' '), filter));
  return html`
    <${PageHeader} title="Tables" actions=${tables.length > 0 && html`<${GuardButton} />`} />
    <${Card} id="tables">
      ${tables.length === 0 ? html`<${NoTables} />` : html`
        <div class="toolbar">
          <${Filter} label="Filter tables" value=${filter} onInput=${setFilter} />
          <${Toggle} label="Show" options=${kinds} value=${kind} onChange=${setKind} />
          <${RangeToggle} />
        </div>
        <${TableList} tables=${shown} history=${history} sortBy="Status" />`}
    <//>`;
}
