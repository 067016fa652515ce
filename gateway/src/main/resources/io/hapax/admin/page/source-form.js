// Creates a source, or edits one.
import { html } from 'htm/preact';
import { useState } from 'preact/hooks';
import { call, sourcePath } from './api.js';
import { useAction, useApp, useQuery } from './hooks.js';
import { Icon } from './icons.js';
import { segmentOf, sourceLink } from './names.js';
import { GuardButton } from './tables.js';
import { Button, Card, Checkbox, Confirm, Empty, Facts, Failure, Field, Form, PageHeader } from './ui.js';

const BROKERS = 'bootstrap.servers';
const REGISTRY = 'schema.registry.url';
const FORMATS = ['JSONEachRow', 'AvroConfluent', 'JSONConfluent', 'Avro', 'CSV', 'CSVWithNames', 'TSV', 'RowBinary', 'Native', 'Parquet'];
const NEW_SOURCE = { name: '', topics: [], format: 'JSONEachRow', columns: [], settings: {}, properties: {} };

/** Edits a list of [name, value]. */
function Pairs({ label, hint, names: [first, second], suggestions, pairs, onChange }) {
  const input = (index, part, name) => html`
    <input aria-label="${label}: ${name}" placeholder=${name} list=${part === 0 ? suggestions : null} required=${part === 0} autocapitalize="none"
      value=${pairs[index][part]} onInput=${(event) => onChange(pairs.with(index, pairs[index].with(part, event.target.value)))} />`;
  return html`
    <fieldset class="pairs">
      <legend>${label}</legend>
      <p class="hint">${hint}</p>
      ${pairs.map(([name], index) => html`
        <div>
          ${input(index, 0, first)}${input(index, 1, second)}
          <${Button} kind="quiet" aria-label="Remove ${name}" onClick=${() => onChange(pairs.toSpliced(index, 1))}><${Icon} name="close" /><//>
        </div>`)}
      <${Button} kind="small" onClick=${() => onChange([...pairs, ['', '']])}><${Icon} name="plus" />Add ${first}<//>
    </fieldset>`;
}

function toForm(source, tables) {
  const { [BROKERS]: brokers = '', [REGISTRY]: registry = '', ...properties } = source.properties;
  const table = tables.find((any) => any.table === source.table);
  return {
    name: source.name,
    table: table ? segmentOf(table) : '',
    brokers,
    registry,
    byPattern: Boolean(source.topicPattern),
    topics: source.topicPattern ?? source.topics.join(', '),
    format: source.format,
    start: source.start ?? '',
    debezium: source.envelope === 'debezium',
    columns: source.columns,
    fields: Object.entries(source.fields ?? {}),
    settings: Object.entries(source.settings),
    properties: Object.entries(properties),
  };
}

function toDefinition(form) {
  const registry = form.registry.trim();
  return {
    table: form.table,
    ...(form.byPattern ? { topicPattern: form.topics } : { topics: form.topics.split(/[\s,]+/).filter(Boolean) }),
    format: form.format.trim(),
    start: form.start.trim() || undefined,
    envelope: form.debezium ? 'debezium' : undefined,
    columns: form.columns,
    fields: Object.fromEntries(form.fields),
    settings: Object.fromEntries(form.settings),
    properties: { [BROKERS]: form.brokers.trim(), ...(registry && { [REGISTRY]: registry }), ...Object.fromEntries(form.properties) },
  };
}

function ChangeSourceDialog({ source, before, after }) {
  const show = (value) => (value === undefined ? 'none' : JSON.stringify(value));
  const changes = Object.keys({ ...before, ...after }).filter((name) => show(before[name]) !== show(after[name]));
  const save = () => call('PUT', sourcePath(source.name), after).then(() => `${source.name} is changed.`);
  return html`
    <${Confirm} title="Change ${source.name}?" label="Apply" action=${save}>
      <${Facts} items=${changes.map((name) => [name, html`<del>${show(before[name])}</del><ins>${show(after[name])}</ins>`])} />
      <p>The change applies to the records read from now on. Rewind the source to read earlier ones again.</p>
    <//>`;
}

export function SourceForm({ source }) {
  const { tables, sources, refresh, openDialog } = useApp();
  const [form, setForm] = useState(toForm(source ?? NEW_SOURCE, tables));
  const set = (name) => (value) => setForm({ ...form, [name]: value });
  const text = (name) => ({ name, value: form[name], onInput: set(name) });
  const columns = useQuery(form.table ? `/admin/tables/${form.table}/columns` : null).data?.columns.map(({ name }) => name) ?? [];
  const targets = tables.filter((table) => table.table === source?.table || !sources.some((any) => any.deadLetterTable === table.table));

  const create = useAction(async () => {
    const name = form.name.trim();
    if (sources.some((other) => other.name === name)) {
      throw new Error(`There is a source ${name} already. Choose another name, or edit that source.`);
    }
    const created = await call('PUT', sourcePath(name), toDefinition(form));
    await refresh();
    location.hash = sourceLink(created);
  });
  const [before, after] = [source && toDefinition(toForm(source, tables)), toDefinition(form)];
  const review = () => openDialog(html`<${ChangeSourceDialog} source=${source} before=${before} after=${after} />`);

  return html`
    <${Form} id="source" onSubmit=${source ? review : create.run}>
      <${Card} title="From Kafka">
        <div class="fields">
          ${!source && html`<${Field} label="Name of the source" required ...${text('name')} />`}
          <${Field} label="Brokers" placeholder="kafka-1:9092,kafka-2:9092" required ...${text('brokers')} />
          <${Field} label=${form.byPattern ? 'Topic pattern' : 'Topics'} placeholder=${form.byPattern ? 'usage-.*' : 'usage, refunds'} required ...${text('topics')} />
        </div>
        <${Checkbox} checked=${form.byPattern} onChange=${set('byPattern')}>Read every topic that matches a regular expression<//>
        <${Pairs} label="Consumer properties" hint="For TLS and logins. Give a secret as env:HAPAX_SECRET_NAME or file:NAME."
          names=${['property', 'value']} pairs=${form.properties} onChange=${set('properties')} />
      <//>
      <${Card} title="Into ClickHouse">
        <div class="fields">
          <${Field} as="select" label="Table" required ...${text('table')} onInput=${(table) => setForm({ ...form, table, columns: [] })}>
            <option value="">Choose a table</option>
            ${targets.map((table) => html`
              <option value=${segmentOf(table)} disabled=${table.mode === 'observe'}>${table.table}${table.mode === 'observe' && ' (only observing)'}</option>`)}
          <//>
          <${Field} label="Format of the records" list="formats" required ...${text('format')} />
          ${(form.format.endsWith('Confluent') || form.registry) && html`
            <${Field} label="Schema registry" placeholder="http://registry:8081" ...${text('registry')} />`}
        </div>
        <${Checkbox} checked=${form.debezium} onChange=${set('debezium')}>Records are Debezium change events<//>
        <${Pairs} label="Fields" hint="For a column that is not a top-level field: a path such as data.id, or _key, _headers.name, _topic, _partition, _offset or _timestamp."
          names=${['column', 'field']} suggestions="columns" pairs=${form.fields} onChange=${set('fields')} />
        <details open=${Boolean(source?.columns.length)}>
          <summary>More options</summary>
          <div class="stack">
            <${Field} label="Where a new partition starts" placeholder="earliest" hint="earliest, latest, or a time such as 2026-01-01T00:00:00Z." ...${text('start')} />
            <fieldset>
              <legend>Columns that a record supplies</legend>
              <p class="hint">${form.columns.length > 0 ? `In this order: ${form.columns.join(', ')}` : 'All, unless you choose some.'}</p>
              <div class="columns">
                ${columns.map((name) => html`
                  <${Checkbox} checked=${form.columns.includes(name)}
                    onChange=${(on) => set('columns')(on ? [...form.columns, name] : form.columns.filter((other) => other !== name))}><code>${name}</code><//>`)}
              </div>
            </fieldset>
            <${Pairs} label="Parsing settings" hint="ClickHouse settings such as date_time_input_format." names=${['setting', 'value']}
              pairs=${form.settings} onChange=${set('settings')} />
          </div>
        </details>
      <//>
      <datalist id="formats">${FORMATS.map((format) => html`<option value=${format} />`)}</datalist>
      <datalist id="columns">${columns.map((name) => html`<option value=${name} />`)}</datalist>
      <${Failure} error=${create.error} />
      <div class="actions">
        <${Button} type="submit" kind="primary" busy=${create.busy} disabled=${JSON.stringify(before) === JSON.stringify(after)}>
          ${source ? 'Review changes…' : 'Create source'}
        <//>
      </div>
    <//>`;
}

export function NewSourcePage() {
  const possible = useApp().tables.some((table) => table.mode === 'enforce');
  return html`
    <${PageHeader} title="New source" parent="Sources" />
    ${possible ? html`<${SourceForm} />` : html`
      <${Card}>
        <${Empty} icon="shield" title="A source needs an enforcing guard" action=${html`<${GuardButton} />`}>
          Kafka delivers at least once, and it is the guard that drops the repeats.
        <//>
      <//>`}`;
}
