import { html } from 'htm/preact';
import { Problems, urgentProblems } from './attention.js';
import { count, plural } from './format.js';
import { useApp } from './hooks.js';
import { SourceList } from './sources.js';
import { GuardButton, NoTables, TableList } from './tables.js';
import { Traffic, useHistory } from './traffic.js';
import { Card, Notice, PageHeader } from './ui.js';

const SHOWN = 6;

function AllWell({ tables, sources }) {
  const observing = tables.filter((table) => table.mode === 'observe').length;
  const starting = [...tables, ...sources].filter(({ state }) => state === 'starting' || state === 'reading').length;
  return html`
    <section id="attention">
      <${Notice} tone=${starting > 0 ? 'info' : 'good'} title="Nothing needs attention">
        ${plural(tables.length, 'table')} and ${plural(sources.length, 'source')}.${observing > 0 && ` Only observing: ${count(observing)}.`}
        ${starting > 0 && ` Still starting: ${count(starting)}.`}
      <//>
    </section>`;
}

export function OverviewPage() {
  const { tables, sources, unhealthy } = useApp();
  const history = useHistory('/admin');
  const problems = urgentProblems([...tables, ...sources]);
  if (tables.length + sources.length === 0) {
    return html`<${PageHeader} title="Overview" /><${Card}><${NoTables} /><//>`;
  }
  return html`
    <${PageHeader} title="Overview" actions=${html`<${GuardButton} />`} />
    ${problems.length > 0 ? html`<${Problems} problems=${problems} named />` : !unhealthy && html`<${AllWell} tables=${tables} sources=${sources} />`}
    <${Traffic} history=${history} />
    <${Card} id="tables" title="Tables" actions=${html`<a href="#/tables">All tables</a>`}>
      <${TableList} tables=${tables} history=${history} sortBy="Received" pageSize=${SHOWN} />
    <//>
    ${sources.length > 0 && html`
      <${Card} id="sources" title="Sources" actions=${html`<a href="#/sources">All sources</a>`}>
        <${SourceList} sources=${sources} pageSize=${SHOWN} />
      <//>`}`;
}
