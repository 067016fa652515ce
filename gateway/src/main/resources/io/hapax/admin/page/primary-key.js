// The rows and the changelog of a primary-key table.
import { html } from 'htm/preact';
import { useState } from 'preact/hooks';
import { count, plural } from './format.js';
import { useQuery } from './hooks.js';
import { Rows } from './lists.js';
import { sqlName } from './names.js';
import { Badge, Button, Card, Checkbox, Empty, Loaded, Sql } from './ui.js';

const SHOWN = 50;
const CHANGES = { '+I': ['good', 'Insert'], '-U': ['', 'Before'], '+U': ['info', 'Update'], '-D': ['bad', 'Delete'] };

export function RowsTab({ table }) {
  const query = useQuery(`${table.path}/rows?limit=${SHOWN}`);
  const render = ({ rows }) => (rows.length > 0 ? html`<${Rows} rows=${rows} />` : html`<${Empty} icon="table" title="No rows to show" />`);
  const hint = table.keys > SHOWN ? `${SHOWN} of ${count(table.keys)}. Find any other with the key search.` : plural(table.keys, 'row');
  return html`
    <${Card} id="rows" title="Current rows" hint=${hint} actions=${html`<${Button} onClick=${query.reload}>Refresh<//>`}>
      <${Loaded} query=${query}>${render}<//>
      <${Sql}>${`SELECT * FROM ${sqlName(table)}`}<//>
    <//>`;
}

const newestFirst = (a, b) =>
  String(b._commit_timestamp).localeCompare(a._commit_timestamp) || a._bucket - b._bucket || b._log_offset - a._log_offset;

export function ChangelogTab({ table }) {
  const [following, setFollowing] = useState(true);
  const query = useQuery(`${table.path}/changelog?last=${SHOWN}&limit=${SHOWN * table.buckets}`, { every: following && 2000 });
  function render({ changes }) {
    const shown = changes.toSorted(newestFirst).slice(0, SHOWN);
    const labels = shown.map(({ _change_type: type }) => html`<${Badge} tone=${CHANGES[type][0]}>${type} ${CHANGES[type][1]}<//>`);
    const rows = shown.map(({ _change_type, _commit_timestamp, _bucket, _log_offset, ...row }) => ({ _commit_timestamp, ...row, _bucket, _log_offset }));
    return shown.length > 0 ? html`<${Rows} rows=${rows} labels=${labels} />` : html`<${Empty} icon="table" title="No changes to show" />`;
  }
  return html`
    <${Card} id="changelog" title="Latest changes" hint="Newest first. An update is the new row above the old one."
      actions=${html`<${Checkbox} checked=${following} onChange=${setFollowing}>Follow<//>`}>
      <${Loaded} query=${query}>${render}<//>
      <${Sql}>${`SELECT * FROM ${sqlName(table, '$changelog')} ORDER BY _bucket, _log_offset`}<//>
    <//>`;
}
