// Duplicates that a table already holds: a preview, their removal, and a check of every row.
import { html } from 'htm/preact';
import { useEffect, useState } from 'preact/hooks';
import { call } from './api.js';
import { Comparison } from './duplicates.js';
import { count, decimal, plural, share } from './format.js';
import { useAction, useQuery } from './hooks.js';
import { sqlNameNear } from './names.js';
import { Button, Card, Confirm, DialogButton, Facts, Failure, Figures, Loaded, Notice, Progress, Sql } from './ui.js';

const STEPS = { searching: 'Searching for duplicates', removing: 'Removing duplicates', verifying: 'Verifying the table' };

/** A dry run of deduplicate, on the given key or the guard's. */
export const usePreview = (table, key) => useQuery(table && `${table.path}/deduplicate`, { body: { dryRun: true, key } });

const changedSums = ({ sumChanges }) => Object.entries(sumChanges).filter(([, change]) => Number(change) !== 0);

const SumChanges = ({ preview }) => changedSums(preview).length > 0 && html`
  <div>
    <h3>Without the duplicates, sums change by</h3>
    <${Facts} items=${changedSums(preview).map(([column, change]) => [html`<code>${column}</code>`, html`<strong>${decimal(change)}</strong>`])} />
  </div>`;

export function Preview({ query }) {
  function render(preview) {
    const { rows, duplicateRows, duplicateKeys, differingRows, differingColumns, examples } = preview;
    if (duplicateRows === 0) {
      return html`<${Notice} tone="good" title="No duplicates">${rows > 0 ? `No two of its ${plural(rows, 'row')} share a key.` : 'The table is empty.'}<//>`;
    }
    const differing = ({ kept, removed }) => Object.keys(kept).filter((column) => JSON.stringify(kept[column]) !== JSON.stringify(removed[column]));
    return html`
      <${Figures} items=${[
        ['Duplicate rows', count(duplicateRows), `${share(duplicateRows, rows)} of ${count(rows)}`],
        ['Keys concerned', count(duplicateKeys)],
        ['Differ from the first row', count(differingRows), Object.keys(differingColumns).join(', ')],
      ]} />
      ${differingRows > duplicateRows / 2 && html`
        <${Notice} tone="warn" title="Most of these rows are not copies">
          They differ from the first row of their key, so this key may not identify an event. A guard would drop such rows.
        <//>`}
      <${SumChanges} preview=${preview} />
      <details>
        <summary>${plural(examples.length, 'example')}</summary>
        ${examples.map((example) => html`
          <${Comparison} keyValue=${example.key} note="${count(example.copies)} copies" differing=${differing(example)}
            rows=${[example.kept, example.removed]} labels=${['First', 'Duplicate']} />`)}
      </details>`;
  }
  return html`<${Loaded} query=${query} label="Reading the table’s keys">${render}<//>`;
}

function RemoveDialog({ table, preview, onStarted }) {
  const start = () => call('POST', `${table.path}/deduplicate`, {}).finally(onStarted).then(() => 'Removing the duplicates.');
  return html`
    <${Confirm} title="Remove ${plural(preview.duplicateRows, 'duplicate row')}?" label="Remove duplicates" danger action=${start}>
      <p>Each key keeps one row, and inserts go on meanwhile. The removed rows are kept in a side table until you drop it.</p>
      ${preview.differingRows > 0 && html`
        <${Notice} tone="warn">Rows that differ from the row that stays: ${count(preview.differingRows)}.<//>`}
      <${SumChanges} preview=${preview} />
      ${preview.views.length > 0 && html`
        <${Notice} tone="info">These views keep counting the duplicates until you repair them, which is offered afterwards: ${preview.views.join(', ')}<//>`}
    <//>`;
}

function Removal({ table, job }) {
  if (job.state === 'failed') {
    return html`<${Notice} tone="bad" title="The removal failed">${job.message} Every key still has a row, and running it again finishes the job.<//>`;
  }
  if (job.state !== 'done') {
    return html`<${Notice} tone="info" title=${STEPS[job.state]}><${Progress} ...${job.progress} /><//>`;
  }
  return job.removedRows > 0 && html`
    <${Notice} tone="good" title="${plural(job.removedRows, 'row')} removed">
      They are kept in ${job.sideTable}${job.servers.length > 1 && ` on ${job.servers.join(', ')}`}. Once you no longer need them:
      <${Sql}>${`DROP TABLE ${sqlNameNear(table, job.sideTable)}`}<//>
    <//>`;
}

function StoredDuplicates({ table }) {
  const [polling, setPolling] = useState(false);
  const job = useQuery(`${table.path}/deduplicate`, { every: polling && 1000 });
  const running = job.data?.state in STEPS && job.error?.status !== 404;
  useEffect(() => setPolling(running), [running]);
  // A preview reads the whole table, so it starts by itself only where the guard has counted duplicates.
  const [wanted, setWanted] = useState(table.storedDuplicates > 0);
  const preview = usePreview(wanted && !running ? table : null);
  const [outdated, setOutdated] = useState(null);
  useEffect(() => void (outdated && preview.reload()), [outdated]);

  function started() {
    setOutdated(preview.data);
    return job.reload();
  }
  const current = preview.data && preview.data === outdated ? { error: preview.error } : preview;
  const action = current.data?.duplicateRows > 0
    ? html`<${DialogButton} kind="danger" dialog=${RemoveDialog} table=${table} preview=${current.data} onStarted=${started}>Remove duplicates…<//>`
    : !wanted && html`<${Button} onClick=${() => setWanted(true)}>Search for duplicates<//>`;
  return html`
    <${Card} id="cleanup" title="Duplicates in the table" hint="Rows stored before the guard enforced, or directly into ClickHouse." actions=${!running && action}>
      ${job.data && job.error?.status !== 404 && html`<${Removal} table=${table} job=${job.data} />`}
      ${!running && wanted && html`<${Preview} query=${current} />`}
    <//>`;
}

function Verify({ table }) {
  const { run, busy, error, result } = useAction(() => call('POST', `${table.path}/verify`));
  return html`
    <${Card} id="verify" title="Verify" hint="Compares the key of every row with the keys that the guard knows. Inserts go on meanwhile."
      actions=${html`<${Button} busy=${busy} onClick=${run}>Verify now<//>`}>
      <${Failure} error=${error} />
      ${result && html`
        <div role="status">
          <${Notice} tone=${result.ok ? 'good' : 'warn'} title=${result.ok ? 'The table and the guard agree' : 'The table needs attention'} />
        </div>
        <${Figures} items=${[
          ['Rows', count(result.rows)],
          ['Keys', count(result.keys)],
          ['Duplicate rows', count(result.duplicateRows)],
          ['Unknown rows', count(result.unknownRows), 'would be stored again'],
          ['Keys without a row', count(result.keysWithoutRow), 'expired or remembered'],
        ]} />`}
    <//>`;
}

export const CleanupTab = ({ table }) => html`<${StoredDuplicates} table=${table} /><${Verify} table=${table} />`;
