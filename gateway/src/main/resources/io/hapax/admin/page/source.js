// One source's page.
import { html } from 'htm/preact';
import { call, sourcePath } from './api.js';
import { Problems, problemsOf, Status } from './attention.js';
import { count, dateTime, duration, plainError, plural } from './format.js';
import { useApp, useQuery } from './hooks.js';
import { Key, List, Value } from './lists.js';
import { sourceLink, sqlName, sqlString, tableLink } from './names.js';
import { DeleteSourceDialog, PauseButton, RewindDialog } from './source-actions.js';
import { SourceForm } from './source-form.js';
import { ifKnown, topicsOf } from './sources.js';
import { Button, Card, Confirm, DialogButton, Empty, Figures, Loaded, Names, Notice, PageHeader, Sql, Tabs } from './ui.js';

function OverviewTab({ source }) {
  const { activity } = source;
  const largest = Math.max(1, ...source.partitions.map(({ lag }) => lag));
  const figure = (label, name, format) =>
    ({ label, numeric: true, optional: true, value: (partition) => partition[name] ?? -1, cell: (partition) => ifKnown(partition[name], format) });
  const nameOf = ({ topic, partition }) => `${topic} / ${partition}`;
  const columns = [
    { label: 'Partition', value: nameOf, cell: nameOf },
    figure('Oldest offset', 'start'),
    figure('Committed', 'committed'),
    figure('End', 'end'),
    figure('Behind by', 'lagSeconds', duration),
    { label: 'Lag', numeric: true, value: ({ lag }) => lag, cell: ({ lag }) => html`${count(lag)} <progress value=${lag} max=${largest} aria-hidden="true" />` },
  ];
  return html`
    <${Card} id="progress" title="Progress" hint="Counts of records and rows start when the gateway does.">
      <${Figures} items=${[
        ['Lag', ifKnown(source.lag), source.lagSeconds > 0 && `${duration(source.lagSeconds)} behind`],
        ['Records read', count(activity.records), activity.skipped > 0 && `${count(activity.skipped)} without rows`],
        ['Rows written', count(activity.written)],
        ['Duplicates', count(activity.duplicates)],
        ['Dead letters', ifKnown(source.deadLetters)],
      ]} />
    <//>
    <${Card} id="partitions" title="Partitions" hint=${html`Of the consumer group <code>${source.group}</code>`}>
      <${List} columns=${columns} items=${source.partitions} itemKey=${nameOf} sortBy="Partition" empty="Kafka has not named any yet." />
    <//>`;
}

function RetryDialog({ source, total, onDone }) {
  async function retry() {
    const { stored, rejected, reason } = await call('POST', `${sourcePath(source.name)}/dead-letters/retry`).finally(onDone);
    return rejected === 0 ? `${plural(stored, 'record')} stored.` : html`
      <${Notice} tone="warn" title="${plural(stored, 'record')} stored, and ${count(rejected)} rejected again">${reason && plainError(reason)}<//>`;
  }
  return html`
    <${Confirm} title="Retry ${plural(total, 'dead letter')}?" label="Retry" action=${retry}>
      <p>Each is read with the source’s present settings and written to ${source.table}. Fix the cause first, in the table or the source.</p>
      <p>Those that are stored leave ${source.deadLetterTable}, and the others stay.</p>
    <//>`;
}

const DeadLetter = ({ topic, partition, offset, rejectedAt, reason, recordKey, value, headers }) => html`
  <article class="entry divided">
    <header><strong>${topic} / ${partition}, offset ${offset}</strong><span class="hint">${dateTime(rejectedAt)}</span></header>
    <p class="alarming">${plainError(reason)}</p>
    <pre tabindex="0"><${Value} value=${value} /></pre>
    <span class="key">
      ${recordKey && html`<${Key} value=${{ key: recordKey }} />`}
      ${headers.map((header) => html`<${Key} value=${{ [`header ${header.name}`]: header.value }} />`)}
    </span>
  </article>`;

function DeadLettersTab({ source, table }) {
  const query = useQuery(`${sourcePath(source.name)}/dead-letters?limit=50`);
  const { total = 0, deadLetters = [] } = query.data ?? {};
  const actions = html`
    <${Button} onClick=${query.reload}>Refresh<//>
    ${total > 0 && html`<${DialogButton} kind="primary" dialog=${RetryDialog} source=${source} total=${total} onDone=${query.reload}>Retry all…<//>`}`;
  const render = () => (total === 0
    ? html`<${Empty} icon="good" title="No dead letters" />`
    : deadLetters.map(({ key, ...letter }) => html`<${DeadLetter} recordKey=${key} ...${letter} />`));
  return html`
    <${Card} id="dead-letters" title="Dead letters" actions=${actions}
      hint="Records that could not be stored.${total > deadLetters.length ? ` The newest ${deadLetters.length} of ${count(total)}.` : ''}">
      <${Loaded} query=${query}>${render}<//>
      ${total > 0 && table && html`
        <div>
          <h3>To discard them all for good</h3>
          <${Sql}>${`ALTER TABLE ${sqlName(table, '_dead_letters')} DELETE WHERE source = ${sqlString(source.name)}`}<//>
        </div>`}
    <//>`;
}

const SettingsTab = ({ source }) => html`
  <${SourceForm} source=${source} />
  <${Card} title="Delete" hint="Stops the source for good. Its rows, dead letters and offsets stay."
    actions=${html`<${DialogButton} kind="danger" dialog=${DeleteSourceDialog} source=${source}>Delete…<//>`} />`;

const TABS = { '': ['Overview', OverviewTab], 'dead-letters': ['Dead letters', DeadLettersTab], settings: ['Settings', SettingsTab] };

export function SourcePage({ source, tab }) {
  const table = useApp().tables.find((any) => any.table === source.table);
  const actions = html`<${PauseButton} source=${source} /><${DialogButton} dialog=${RewindDialog} source=${source}>Rewind…<//>`;
  return html`
    <${PageHeader} title=${source.name} parent="Sources" badges=${html`<${Status} of=${source} />`} actions=${actions}>
      Reads <${Names} names=${topicsOf(source)} /> as ${source.format} into ${table ? html`<a href=${tableLink(table)}>${source.table}</a>` : source.table}
    <//>
    <${Problems} problems=${problemsOf(source)} />
    <${Tabs} tabs=${TABS} current=${tab} link=${(name) => sourceLink(source, name)} source=${source} table=${table} />`;
}
