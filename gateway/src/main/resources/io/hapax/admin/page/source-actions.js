// Pausing, rewinding and deleting a source.
import { html } from 'htm/preact';
import { useState } from 'preact/hooks';
import { call, sourcePath } from './api.js';
import { count, plural } from './format.js';
import { useApp, useQuery } from './hooks.js';
import { ActionButton, Checkbox, Choice, Confirm, Field, Loaded, Notice } from './ui.js';

/** Pauses a source, or resumes one that is paused or stopped. */
export function PauseButton({ source }) {
  const resuming = source.state === 'paused' || source.state === 'stopped';
  const action = () => call('POST', `${sourcePath(source.name)}/${resuming ? 'resume' : 'pause'}`)
    .then(() => `${source.name} is ${resuming ? 'resumed' : 'paused'}.`);
  return html`<${ActionButton} action=${action}>${resuming ? 'Resume' : 'Pause'}<//>`;
}

const TARGETS = {
  time: ['A time', 'The first record at or after it.'],
  start: ['The start', 'All that Kafka still has.'],
};

const recordsBetween = (partitions, sign) => partitions.reduce((sum, { from, to }) => sum + Math.max(0, sign * (from - to)), 0);

export function RewindDialog({ source }) {
  const table = useApp().tables.find((any) => any.table === source.table);
  const upserts = Boolean(table?.primaryKey);
  const forgets = /^\d/.test(table?.remember);
  const [target, setTarget] = useState('time');
  const [time, setTime] = useState('');
  const [reload, setReload] = useState(false);
  const path = `${sourcePath(source.name)}/rewind`;
  const to = target === 'start' ? 'start' : new Date(time).toJSON();
  const preview = useQuery(to && path, { body: { to, dryRun: true } });
  const rewind = () => call('POST', path, { to, reload })
    .then(({ partitions }) => `${source.name} reads ${plural(recordsBetween(partitions, 1), 'record')} again.`);
  const render = ({ partitions }) => html`
    <${Notice} tone="info" title="About ${plural(recordsBetween(partitions, 1), 'record')} will be read again">
      ${upserts ? 'They are upserts into a primary-key table.' : 'Rows whose key is already stored are dropped.'}
    <//>
    ${forgets && html`<${Notice} tone="warn">The guard remembers keys for ${table.remember}. Rows stored before that may be stored twice.<//>`}
    ${recordsBetween(partitions, -1) > 0 && html`
      <${Notice} tone="warn" title="Unread records that will be skipped: ${count(recordsBetween(partitions, -1))}" />`}`;
  return html`
    <${Confirm} title="Rewind ${source.name}" label="Rewind" danger=${reload || forgets} disabled=${!preview.data} action=${rewind}>
      <${Choice} label="Read again from" options=${TARGETS} value=${target} onChange=${setTarget} />
      ${target === 'time' && html`
        <${Field} label="Time in ${Intl.DateTimeFormat().resolvedOptions().timeZone}" name="time" type="datetime-local" value=${time} onInput=${setTime} />`}
      ${!upserts && html`
        <${Checkbox} checked=${reload} onChange=${setReload}>
          Also store rows that were deleted from the table. A view that counted them will count them twice.
        <//>`}
      ${to && html`<${Loaded} query=${preview} label="Asking Kafka">${render}<//>`}
    <//>`;
}

export function DeleteSourceDialog({ source }) {
  async function remove() {
    await call('DELETE', sourcePath(source.name));
    location.hash = '#/sources';
    return `${source.name} is deleted.`;
  }
  return html`
    <${Confirm} title="Delete ${source.name}?" label="Delete" danger action=${remove}>
      <p>Nothing more reaches ${source.table} from it, and Kafka may delete the records that it has not read.</p>
      <p>The table’s rows, the dead letters and the offsets of the group ${source.group} stay.</p>
    <//>`;
}
