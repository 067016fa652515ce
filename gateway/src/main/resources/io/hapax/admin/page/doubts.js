// A doubt is a materialized view that may disagree with its table.
import { html } from 'htm/preact';
import { useState } from 'preact/hooks';
import { call } from './api.js';
import { plural } from './format.js';
import { sqlName } from './names.js';
import { Choice, Confirm, Sql } from './ui.js';

const pathOf = (table, doubt) => `${table.path}/doubts/${encodeURIComponent(doubt.id)}`;

export function describeDoubt({ view, kind, rows }) {
  return `View ${view} ${{
    lacks_rows: `lacks ${plural(rows, 'row')}`,
    may_lack_rows: `may lack ${plural(rows, 'row')}`,
    may_hold_lost_rows: `may count ${plural(rows, 'row')} that the table lost`,
    may_hold_duplicates: `may still count ${plural(rows, 'removed duplicate')}`,
  }[kind]}`;
}

export function RepairDialog({ table, doubt }) {
  const certain = doubt.kind === 'lacks_rows';
  const [how, setHow] = useState(certain ? 'fill' : 'rebuild');
  const options = {
    ...(doubt.kind.includes('lack') && {
      fill: ['Add the missing rows', certain
        ? 'Runs the view over these rows only. It has none of them.'
        : 'Runs the view over these rows only. Any that it already has will be counted twice.'],
    }),
    rebuild: ['Rebuild the view', 'Empties the view’s target table and computes it again from the whole table. Until that ends, queries see partial sums.'],
  };
  const repair = () => call('POST', `${pathOf(table, doubt)}/repair`, { how }).then(() => `${doubt.view} is repaired.`);
  return html`
    <${Confirm} title="Repair ${doubt.view}" label=${how === 'fill' ? 'Add rows' : 'Empty and rebuild'} danger=${how !== 'fill' || !certain} action=${repair}>
      <p>${describeDoubt(doubt)}. If the view itself is failing, fix it first.</p>
      ${doubt.where && html`<${Sql}>${`SELECT * FROM ${sqlName(table)} WHERE ${doubt.where}`}<//>`}
      <${Choice} label="Repair" options=${options} value=${how} onChange=${setHow} />
    <//>`;
}

export function ClearDoubtDialog({ table, doubt }) {
  const clear = () => call('DELETE', pathOf(table, doubt)).then(() => 'The doubt is dismissed.');
  return html`
    <${Confirm} title="Dismiss this doubt?" label="Dismiss" danger action=${clear}>
      <p>${describeDoubt(doubt)}.</p>
      <p>Dismissing changes no data, and the gateway forgets which rows are concerned. Do it once you have fixed the view yourself.</p>
    <//>`;
}
