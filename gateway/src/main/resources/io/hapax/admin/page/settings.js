// Changing and releasing a guard.
import { html } from 'htm/preact';
import { useState } from 'preact/hooks';
import { call } from './api.js';
import { DoctorDialog } from './doctor.js';
import { count, memory, plural } from './format.js';
import { useApp } from './hooks.js';
import { segmentOf } from './names.js';
import { Button, Card, Choice, Confirm, DialogButton, Field, Form, Names, Notice } from './ui.js';

export const MODES = {
  observe: ['Observe', 'Counts duplicates and stores them all the same. No insert changes.'],
  enforce: ['Enforce', 'Drops every row whose key is already stored.'],
};

const MEMORIES = {
  stored: ['While the row is stored', 'A deleted row can be sent again. One that expired by TTL cannot.'],
  forever: ['Forever', 'Whatever becomes of the row.'],
  window: ['For a time', 'Bounds the number of keys. A later retry is stored again.'],
};

export function RememberField({ value, onChange }) {
  const kind = value === 'stored' || value === 'forever' ? value : 'window';
  return html`
    <${Choice} label="Remember a key" options=${MEMORIES} value=${kind} onChange=${(next) => onChange(next === 'window' ? '30d' : next)} />
    ${kind === 'window' && html`
      <${Field} label="For at least" name="remember" class="short" hint="Such as 30d, 12h or 15m." required pattern="[1-9][0-9]*[dhms]"
        value=${value} onInput=${onChange} />`}`;
}

/** What each changed field will do, as [tone, sentence]. */
function* consequences(table, { mode, remember, auditDays, buckets }, sources) {
  if (mode === 'enforce') {
    yield ['info', `From now on, a row whose key is known is dropped. ${table.activity.received > 0
      ? `That would have been ${count(table.activity.duplicates)} of the ${plural(table.activity.received, 'row')} received since the guard started.`
      : 'No row has passed through the gateway yet.'} Duplicates that are already stored stay until you remove them.`];
    if (table.audit?.differing > 0) {
      yield ['warn', `Duplicates that differed from the stored row: ${count(table.audit.differing)}. Such rows will be dropped too.`];
    }
  } else if (mode) {
    yield ['warn', `Duplicates will be stored, and every retry doubles its rows.${sources.length > 0 ? ' The table’s sources need an enforcing guard, and will stop.' : ''}`];
  }
  if (remember === 'forever') {
    yield ['info', 'A key stays known after its row is deleted, so a row that is sent again is dropped as a duplicate.'];
  } else if (remember) {
    yield ['warn', `Keys will be remembered ${memory(remember)}, no longer ${memory(table.remember)}. A row whose key is forgotten is stored again.`];
  }
  if (auditDays > 0) {
    yield ['info', `Duplicates are copied to ${table.table}_duplicates, and kept there for ${plural(auditDays, 'day')}.`];
  } else if (auditDays === 0) {
    yield ['warn', 'Duplicates are no longer kept. Those already recorded stay until they expire.'];
  }
  if (buckets) {
    yield ['warn', 'All keys are read from the table again, and inserts wait meanwhile. Keys whose row has expired or was deleted are forgotten.'];
  }
}

const useSourcesOf = (table) => useApp().sources.filter((source) => source.table === table.table);

/** `change` has only the fields that differ, so that nobody else's change to another field is undone. */
export function ChangeGuardDialog({ table, change, onDone }) {
  const effects = [...consequences(table, change, useSourcesOf(table))];
  const enforcing = Object.keys(change).length === 1 && change.mode === 'enforce';
  const apply = () => call('PUT', table.path, change).then(onDone).then(() => `The guard of ${table.table} is ${enforcing ? 'enforcing' : 'changed'}.`);
  return html`
    <${Confirm} title="${enforcing ? 'Enforce' : 'Change'} the guard of ${table.table}?" label=${enforcing ? 'Enforce' : 'Apply'}
      danger=${effects.some(([tone]) => tone === 'warn')} action=${apply}>
      ${effects.map(([tone, sentence]) => html`<${Notice} tone=${tone}>${sentence}<//>`)}
    <//>`;
}

export function ReleaseDialog({ table }) {
  const [typed, setTyped] = useState('');
  const sources = useSourcesOf(table);
  async function release() {
    await call('DELETE', table.path);
    location.hash = '#/tables';
    return `${table.table} is released.`;
  }
  return html`
    <${Confirm} title="Release ${table.table}?" label="Release" danger disabled=${typed !== table.table} action=${release}>
      <p>Inserts pass straight through again, duplicates included. The table’s rows stay as they are.</p>
      <p>The guard’s ${plural(table.keys, 'key')} will be deleted. A new guard learns only those that still have a row.</p>
      ${sources.length > 0 && html`<${Notice} tone="warn">These sources will stop: ${sources.map(({ name }) => name).join(', ')}<//>`}
      <${Field} label="Type the table’s name to confirm" name="confirmation" value=${typed} onInput=${setTyped} />
    <//>`;
}

export function SettingsTab({ table }) {
  const { openDialog } = useApp();
  const [edits, setEdits] = useState({});
  const shown = { ...table, ...edits };
  const edit = (name) => (value) => setEdits({ ...edits, [name]: value });
  const change = Object.fromEntries(Object.entries(edits)
    .map(([name, value]) => [name, typeof table[name] === 'number' ? Number(value) : value])
    .filter(([name, value]) => value !== table[name]));
  const review = () => openDialog(html`<${ChangeGuardDialog} table=${table} change=${change} onDone=${() => setEdits({})} />`);
  return html`
    <${Card} id="settings" title="Guard" actions=${html`<${DialogButton} dialog=${DoctorDialog} table=${table}>Run doctor<//>`}>
      <${Form} onSubmit=${review}>
        <${Choice} label="Mode" options=${MODES} value=${shown.mode} onChange=${edit('mode')} />
        <${RememberField} value=${shown.remember} onChange=${edit('remember')} />
        <div class="fields">
          <${Field} label="Days to keep duplicates" name="auditDays" type="number" min="0" max="3650" required hint="In an audit table; 0 for none."
            value=${shown.auditDays} onInput=${edit('auditDays')} />
          <${Field} label="Buckets" name="buckets" type="number" min="1" max="256" required hint="Parts of the index that work in parallel."
            value=${shown.buckets} onInput=${edit('buckets')} />
        </div>
        <div class="actions"><${Button} type="submit" kind="primary" disabled=${Object.keys(change).length === 0}>Review changes…<//></div>
      <//>
    <//>
    <${Card} title="Key" hint=${html`Rows are duplicates when they agree in <${Names} names=${table.key} />`}
      actions=${html`<a class="button" href="#/guard/${segmentOf(table)}">Change key…</a>`} />
    <${Card} title="Release" hint="Stops guarding the table, and deletes the guard’s keys."
      actions=${html`<${DialogButton} kind="danger" dialog=${ReleaseDialog} table=${table}>Release…<//>`} />`;
}
