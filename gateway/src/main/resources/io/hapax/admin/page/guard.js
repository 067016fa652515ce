// The flow that guards a table, or changes its key: table, key, review.
import { html } from 'htm/preact';
import { useState } from 'preact/hooks';
import { call } from './api.js';
import { Preview, usePreview } from './cleanup.js';
import { Findings, useDoctor } from './doctor.js';
import { count, plural } from './format.js';
import { useAction, useApp, useQuery } from './hooks.js';
import { Filter, List, matches } from './lists.js';
import { decode, findTable, segmentOf, tableLink } from './names.js';
import { MODES, RememberField } from './settings.js';
import { ActionButton, Badge, Button, Card, Checkbox, Choice, Confirm, DialogButton, Failure, Form, Loaded, Names, Notice, PageHeader } from './ui.js';

const AUDIT_DAYS = 7;

const Steps = ({ current }) => html`
  <ol class="steps">
    ${['Table', 'Key', 'Review'].map((label, step) => html`
      <li class=${step < current ? 'done' : ''} aria-current=${step === current ? 'step' : null}>${label}</li>`)}
  </ol>`;

function TableStep({ catalog }) {
  const guarded = new Set(useApp().tables.map((table) => table.path));
  const [filter, setFilter] = useState('');
  const isGuarded = (table) => guarded.has(table.path);
  const name = (table) => html`<a class="name" href=${isGuarded(table) ? tableLink(table) : `#/guard/${segmentOf(table)}`}>${table.table}</a>`;
  const columns = [
    { label: 'Table', value: (table) => table.table, cell: name },
    { label: 'Status', value: (table) => Number(isGuarded(table)), cell: (table) => isGuarded(table) && html`<${Badge} tone="good">Guarded<//>` },
    { label: 'Engine', optional: true, value: (table) => table.engine, cell: (table) => table.engine },
    { label: 'Rows', numeric: true, value: (table) => table.rows ?? -1, cell: (table) => (table.rows === undefined ? '–' : count(table.rows)) },
  ];
  return html`
    <${Steps} current=${0} />
    <${Card} id="catalog" title="Which table?" hint="The MergeTree and Distributed tables that your account can see.">
      <div class="toolbar"><${Filter} label="Filter tables" value=${filter} onInput=${setFilter} /></div>
      <${List} columns=${columns} items=${catalog.filter((table) => matches(table.table, filter))} itemKey=${(table) => table.path} sortBy="Status"
        empty=${catalog.length === 0 ? 'There is none. Create a table in ClickHouse first.' : undefined} />
    <//>`;
}

function KeyStep({ table, chosen, onChange, onNext }) {
  const query = useQuery(`${table.path}/columns`);
  const toggle = (name, on) => onChange(on ? [...chosen, name] : chosen.filter((other) => other !== name));
  const render = ({ columns }) => html`
    <${Form} onSubmit=${onNext}>
      <div class="columns" role="group" aria-label="Key columns">
        ${columns.map(({ name, type, keyProblem }) => html`
          <${Checkbox} name=${name} checked=${chosen.includes(name)} disabled=${Boolean(keyProblem)} onChange=${(on) => toggle(name, on)}>
            <code>${name}</code> <span class="hint">${keyProblem ?? type}</span>
          <//>`)}
      </div>
      <div class="actions">
        <a class="button" href="#/guard">Back</a>
        <${Button} type="submit" kind="primary" disabled=${chosen.length === 0}>Check this key<//>
      </div>
    <//>`;
  return html`
    <${Steps} current=${1} />
    <${Card} id="key" title="Which columns identify an event?" hint="Two rows that agree in all of them are duplicates. An event id is the usual choice.">
      <${Loaded} query=${query}>${render}<//>
    <//>`;
}

/** Saves the guard and opens the table's page. */
function useSave(table) {
  const { refresh } = useApp();
  return async (options) => {
    await call('PUT', table.path, options);
    await refresh();
    location.hash = tableLink(table);
  };
}

function RekeyDialog({ table, columns }) {
  const save = useSave(table);
  const rekey = () => save({ key: columns, rekey: true }).then(() => `${table.table} has its new key.`);
  return html`
    <${Confirm} title="Change the key of ${table.table}?" label="Change key" danger action=${rekey}>
      <p>From <${Names} names=${table.key} /> to <${Names} names=${columns} />. This changes which rows count as duplicates from now on.</p>
      <p>The ${plural(table.keys, 'key')} known now will be deleted, and the new ones read from the table. Inserts wait meanwhile.</p>
    <//>`;
}

function NewGuard({ table, columns, back }) {
  const [mode, setMode] = useState('observe');
  const [remember, setRemember] = useState('stored');
  const [audit, setAudit] = useState(true);
  const save = useSave(table);
  const { run, busy, error } = useAction(() => save({ key: columns, mode, remember, auditDays: audit ? AUDIT_DAYS : 0 }));
  return html`
    <${Card} id="start" title="Start" hint="Observe first, and enforce from the table’s page once the figures look right.">
      <${Form} onSubmit=${run}>
        <${Choice} label="Mode" options=${MODES} value=${mode} onChange=${setMode} />
        <${RememberField} value=${remember} onChange=${setRemember} />
        <${Checkbox} name="audit" checked=${audit} onChange=${setAudit}>
          Keep duplicates for ${AUDIT_DAYS} days in ${table.table}_duplicates, to compare them with the stored rows
        <//>
        <${Failure} error=${error} />
        <div class="actions">
          ${back}
          <${Button} type="submit" kind="primary" busy=${busy}>${mode === 'observe' ? 'Start observing' : 'Start enforcing'}<//>
        </div>
      <//>
    <//>`;
}

function ReviewStep({ table, guard, columns, onBack }) {
  const doctor = useDoctor(table, columns);
  const refused = doctor.data?.guardable === false;
  const preview = usePreview(doctor.data && !refused ? table : null, columns);
  const back = html`<${Button} onClick=${onBack}>Back<//>`;
  const ready = Boolean(doctor.data) && !refused;
  const sameKey = JSON.stringify(columns) === JSON.stringify(guard?.key);
  return html`
    <${Steps} current=${2} />
    <${Card} id="doctor" title="Checks" hint=${html`Of the server, the gateway’s account, and the key <${Names} names=${columns} />`}
      actions=${(doctor.data || doctor.error) && html`<${ActionButton} action=${() => doctor.reload().then(() => 'Checked again.')}>Check again<//>`}>
      ${ready && html`<${Notice} tone="good" title="The table can be guarded on this key" />`}
      <${Findings} doctor=${doctor} />
    <//>
    ${ready && html`
      <${Card} id="preview" title="Duplicates already there" hint="Guarding leaves them alone. You can remove them afterwards."><${Preview} query=${preview} /><//>`}
    ${ready && !guard ? html`<${NewGuard} table=${table} columns=${columns} back=${back} />` : html`
      <div class="actions">
        ${back}
        ${ready && !sameKey && html`<${DialogButton} kind="danger" dialog=${RekeyDialog} table=${guard} columns=${columns}>Change key…<//>`}
      </div>`}`;
}

function KeyAndReview({ table }) {
  const guard = useApp().tables.find(({ path }) => path === table.path);
  const [columns, setColumns] = useState(guard?.key ?? []);
  const [reviewing, setReviewing] = useState(false);
  return html`
    <${PageHeader} key=${reviewing} title="${guard ? 'Change the key of' : 'Guard'} ${table.table}" parent="Tables">
      ${guard && html`It is guarded on <${Names} names=${guard.key} />`}
    <//>
    ${reviewing
      ? html`<${ReviewStep} table=${table} guard=${guard} columns=${columns} onBack=${() => setReviewing(false)} />`
      : html`<${KeyStep} table=${table} chosen=${columns} onChange=${setColumns} onNext=${() => setReviewing(true)} />`}`;
}

export function GuardPage({ segment }) {
  const query = useQuery('/admin/catalog');
  const table = segment && query.data && findTable(query.data.tables, segment);
  return table ? html`<${KeyAndReview} table=${table} />` : html`
    <${PageHeader} title="Guard a table" parent="Tables" />
    <${Loaded} query=${query}>
      ${({ tables }) => html`
        ${segment && html`<${Notice} tone="warn">There is no table ${decode(segment)}, or this account cannot see it.<//>`}
        <${TableStep} catalog=${tables} />`}
    <//>`;
}
