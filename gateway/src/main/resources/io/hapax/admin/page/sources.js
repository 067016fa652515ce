import { html } from 'htm/preact';
import { useState } from 'preact/hooks';
import { severityOf, Status, statusOf } from './attention.js';
import { count, duration } from './format.js';
import { useApp } from './hooks.js';
import { Icon } from './icons.js';
import { Filter, List, matches } from './lists.js';
import { sourceLink } from './names.js';
import { Card, Empty, Names, PageHeader } from './ui.js';

export const topicsOf = (source) => (source.topicPattern ? [source.topicPattern] : source.topics);

/** Formats a figure that is absent while Kafka cannot be asked. */
export const ifKnown = (value, format = count) => (value === undefined ? '–' : format(value));

export function SourceList({ sources, ...list }) {
  const figure = (label, name, format, optional) =>
    ({ label, optional, numeric: true, value: (source) => source[name] ?? -1, cell: (source) => ifKnown(source[name], format) });
  const columns = [
    { label: 'Source', value: (source) => source.name, cell: (source) => html`<a class="name" href=${sourceLink(source)}>${source.name}</a>` },
    { label: 'Status', value: severityOf, cell: (source) => html`<${Status} of=${source} />` },
    { label: 'Topics', optional: true, cell: (source) => html`<${Names} names=${topicsOf(source)} />` },
    { label: 'Table', optional: true, value: (source) => source.table, cell: (source) => source.table },
    figure('Lag', 'lag', count),
    figure('Behind by', 'lagSeconds', duration, true),
    figure('Dead letters', 'deadLetters', count, true),
  ];
  return html`<${List} columns=${columns} items=${sources} itemKey=${(source) => source.name} sortBy="Status" ...${list} />`;
}

export function SourcesPage() {
  const { sources } = useApp();
  const [filter, setFilter] = useState('');
  const create = html`<a class="button primary" href="#/new-source"><${Icon} name="plus" />New source</a>`;
  const shown = sources.filter((source) => matches([source.name, source.table, ...topicsOf(source), statusOf(source).status].join(' '), filter));
  return html`
    <${PageHeader} title="Sources" actions=${sources.length > 0 && create} />
    <${Card} id="sources">
      ${sources.length === 0 ? html`
        <${Empty} icon="source" title="No sources yet" action=${create}>
          A source reads Kafka topics into a guarded table. Whatever it reads twice is stored once.
        <//>` : html`
        <div class="toolbar"><${Filter} label="Filter sources" value=${filter} onInput=${setFilter} /></div>
        <${SourceList} sources=${shown} />`}
    <//>`;
}
