// The rows lately dropped, from the audit table, each beside the stored row of its key.
import { html } from 'htm/preact';
import { useState } from 'preact/hooks';
import { dateTime, plural } from './format.js';
import { useQuery } from './hooks.js';
import { Key, Rows } from './lists.js';
import { sqlName } from './names.js';
import { ChangeGuardDialog } from './settings.js';
import { Badge, Button, Card, DialogButton, Empty, Loaded, Notice, Sql, Toggle } from './ui.js';

/** One key's rows, with the columns in which they differ highlighted. */
export const Comparison = ({ keyValue, note, differing, ...rows }) => html`
  <article class="entry">
    <header>
      <${Key} value=${keyValue} />
      ${differing.length > 0 ? html`<${Badge} tone="warn">Differs in ${differing.join(', ')}<//>` : html`<${Badge}>Identical<//>`}
      <span class="hint">${note}</span>
    </header>
    <${Rows} marked=${differing} ...${rows} />
  </article>`;

export function DuplicatesTab({ table }) {
  const [shown, setShown] = useState('all');
  const audited = table.auditDays > 0;
  const query = useQuery(audited ? `${table.path}/duplicates?differing=${shown === 'differing'}` : null);
  if (!audited) {
    const start = html`<${DialogButton} kind="primary" dialog=${ChangeGuardDialog} table=${table} change=${{ auditDays: 7 }}>Keep them for 7 days…<//>`;
    return html`
      <${Card}>
        <${Empty} icon="search" title="Duplicates are counted, but not kept" action=${start}>
          Keep them in an audit table to see each beside the stored row, and to catch different rows that share a key.
        <//>
      <//>`;
  }
  const label = table.mode === 'observe' ? 'Repeat' : 'Dropped';
  const render = ({ duplicates }) => (duplicates.length === 0
    ? html`<${Empty} icon="good" title=${shown === 'all' ? 'No duplicates are recorded' : 'No recorded duplicate differs from its stored row'} />`
    : duplicates.map(({ key, row, stored, differingColumns, recordedAt }) => html`
      <${Comparison} keyValue=${key} differing=${differingColumns} note=${dateTime(recordedAt)}
        rows=${[...stored, row]} labels=${[...stored.map(() => 'Stored'), label]} />`));
  const actions = html`
    <${Toggle} label="Show" options=${{ all: 'All', differing: 'Only differing' }} value=${shown} onChange=${setShown} />
    <${Button} onClick=${query.reload}>Refresh<//>`;
  return html`
    <${Card} id="duplicates" title="Recent duplicates" actions=${actions}
      hint="A retry is identical to the stored row. One that differs means that two events share a key.">
      ${table.audit?.skipped > 0 && html`
        <${Notice} tone="warn" title="${plural(table.audit.skipped, 'duplicate')} could not be recorded">${table.audit.message}<//>`}
      <${Loaded} query=${query}>${render}<//>
      <${Sql}>${`SELECT * FROM ${sqlName(table, '_duplicates')} ORDER BY recorded_at DESC`}<//>
    <//>`;
}
