import { html } from 'htm/preact';
import { plural } from './format.js';
import { useQuery } from './hooks.js';
import { CloseButton, Dialog, Loaded, Notice, Sql } from './ui.js';

const TONES = { error: 'bad', warning: 'warn', note: 'info', ok: 'good' };

export const useDoctor = (table, key) => useQuery(`${table.path}/doctor`, { body: { key } });

/** The doctor's findings, the worst first, with the checks that passed folded away. */
export function Findings({ doctor }) {
  function render({ findings }) {
    const show = (severity) => findings.filter((finding) => finding.severity === severity).map(({ text, statements }) => html`
      <${Notice} tone=${TONES[severity]}>${text}${statements.length > 0 && html`<${Sql}>${statements.join('\n')}<//>`}<//>`);
    const passed = show('ok');
    return html`
      <div class="findings">
        ${['error', 'warning', 'note'].map(show)}
        <details><summary>${plural(passed.length, 'check')} passed</summary>${passed}</details>
      </div>`;
  }
  return html`<${Loaded} query=${doctor} label="Checking the server, its grants and the table">${render}<//>`;
}

export function DoctorDialog({ table }) {
  const doctor = useDoctor(table, table.key);
  return html`
    <${Dialog} title="Doctor: ${table.table}">
      <div class="stack"><${Findings} doctor=${doctor} /><footer><${CloseButton} /></footer></div>
    <//>`;
}
