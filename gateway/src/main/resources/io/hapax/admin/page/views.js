import { badge, html, notice } from './dom.js';
import { bytes, count, plural, share } from './format.js';

const TONES = { ready: 'good', running: 'good', retrying: 'bad', unavailable: 'bad', stopped: 'bad' };

const DOUBTS = {
  lacks_rows: (rows) => `lacks ${rows} that the table holds`,
  may_lack_rows: (rows) => `may lack ${rows} that the table holds`,
  may_hold_lost_rows: (rows) => `may hold ${rows} that the table lost`,
};

const state = (item) => badge(TONES[item.state] ?? 'busy', item.state.replace('_', ' '));
const code = (text) => html('code', {}, text);
const holdsDuplicates = (table) => table.mode === 'enforce' && table.storedDuplicates > 0;
const inDoubt = (table) => table.doubts.length > 0 || table.unfinishedCommits > 0;

export const linkTo = (table) => `#${table.path.split('/').pop()}`;

export function summary(tables, sources) {
  const failing = [...tables, ...sources].filter((item) => TONES[item.state] === 'bad');
  const unwell = new Set([...failing, ...tables.filter((table) => inDoubt(table) || holdsDuplicates(table) || table.attention.length > 0)]);
  if (unwell.size === 0) {
    return badge('good', 'All is well');
  }
  return badge(failing.length > 0 ? 'bad' : 'warn', `${unwell.size} ${unwell.size === 1 ? 'needs' : 'need'} attention`);
}

/** Columns maps each heading to its cell. Those from firstNumber on are set right. */
function listing(items, columns, firstNumber, isCurrent = () => false) {
  const align = (index) => (index >= firstNumber ? 'number' : undefined);
  return html('table', {},
    html('thead', {}, html('tr', {}, Object.keys(columns).map((name, i) => html('th', { class: align(i) }, name)))),
    html('tbody', {}, items.map((item) => html('tr', { 'aria-current': isCurrent(item) ? 'true' : undefined },
      Object.entries(columns).map(([name, cell], i) => html('td', { class: align(i), 'data-label': name }, cell(item)))))));
}

function progress({ progress: read }) {
  return read && html('span', { class: 'progress' },
    html('progress', { max: Math.max(1, read.rowsExpected), value: read.rowsRead }),
    `${count(read.rowsRead)} of ${plural(read.rowsExpected, 'row')}`);
}

export function tableList(tables, selected) {
  if (tables.length === 0) {
    return html('p', { class: 'hint' }, 'No table that you can see is guarded yet. Guard one below.');
  }
  return listing(tables, {
    Table: (table) => html('a', { href: linkTo(table) }, table.table),
    State: (table) => [
      state(table),
      table.mode === 'observe' && badge('busy', 'observing'),
      inDoubt(table) && badge('warn', 'view in doubt'),
      holdsDuplicates(table) && badge('warn', 'holds duplicates'),
      progress(table),
    ],
    Keys: (table) => count(table.keys),
    Received: (table) => count(table.activity.received),
    Duplicates: (table) => share(table.activity.duplicates, table.activity.received),
  }, 2, (table) => table === selected);
}

export function sourceList(sources) {
  return listing(sources, {
    Source: (source) => html('strong', {}, source.name),
    State: (source) => [state(source), source.message && html('p', { class: 'hint' }, source.message)],
    Route: (source) => `${source.topics.join(', ')} → ${source.table}`,
    Lag: (source) => (source.lag === undefined ? '–' : count(source.lag)),
    Records: (source) => count(source.activity.records),
    Rejected: (source) => count(source.activity.rejected),
  }, 3);
}

function doubt(table, { id, view, kind, rows, where, since, reason }) {
  return notice('warn',
    html('strong', {}, `View ${view} ${DOUBTS[kind](plural(rows, 'row'))}.`),
    html('p', {}, `Since ${new Date(since).toLocaleString()}: ${reason}`),
    where && html('p', {}, 'The rows: ', code(where)),
    html('p', {}, 'To repair it: ', code(`POST ${table.path}/doubts/${id}/repair`)));
}

function notices(table) {
  const { message, unfinishedCommits, storedDuplicates, audit } = table;
  return [
    message && notice(TONES[table.state] ?? 'busy', message),
    table.attention.map((line) => notice('warn', line)),
    table.doubts.map((one) => doubt(table, one)),
    unfinishedCommits > 0 && notice('warn', `A failing view lacks the rows of ${plural(unfinishedCommits, 'request')}, to be sent again once it works.`),
    holdsDuplicates(table) && notice('warn', `The table holds ${plural(storedDuplicates, 'duplicate row')}, stored before or around the guard.`),
    audit?.differing > 0 && notice('warn', `${plural(audit.differing, 'duplicate')} differed from the stored row: `,
      code(`SELECT * FROM ${audit.table} WHERE differs`)),
    audit?.skipped > 0 && notice('warn', `The audit skipped ${plural(audit.skipped, 'row')}. ${audit.message}.`),
  ];
}

function lease({ shard, owner, standbys }) {
  return html('p', { class: 'hint' },
    shard ? `Shard ${shard} is` : 'It is', owner ? [' written by ', code(owner)] : ' between owners',
    standbys.length > 0 && [' · standing by: ', code(standbys.join(', '))]);
}

export function facts(table) {
  const { activity } = table;
  const figures = {
    Received: count(activity.received),
    Written: count(activity.written),
    [table.mode === 'observe' || table.primaryKey ? 'Duplicates' : 'Duplicates dropped']: count(activity.duplicates),
    Keys: count(table.keys),
    Index: bytes(table.indexBytes),
    Queued: bytes(activity.queuedBytes),
  };
  return [
    html('h2', {}, table.table),
    html('p', { class: 'hint' },
      table.primaryKey ? 'Primary key ' : 'Key ', code(table.key.join(', ')),
      table.remember === 'forever' && ' · remembered forever',
      /^\d/.test(table.remember) && ` · remembered for ${table.remember}`,
      table.audit && ` · audit kept for ${plural(table.auditDays, 'day')}`,
      ' · rows are counted since the guard started'),
    table.leases.map(lease),
    html('dl', { class: 'figures' },
      Object.entries(figures).map(([name, value]) => html('div', {}, html('dt', {}, name), html('dd', {}, value)))),
    notices(table),
  ];
}

export function finding({ known, rows }, table) {
  const fate = table.mode === 'observe' ? 'is counted as a duplicate' : 'is dropped';
  const verdict = known
    ? [badge('busy', 'Known'), ` Another row with this key ${fate}.`]
    : known === false && [badge('good', 'Not known'), ' A row with this key would be stored.'];
  const text = (value) => (typeof value === 'string' ? value : JSON.stringify(value));
  return [
    html('p', {}, verdict, rows.length === 0 && known !== false && ' You can see no stored row with this key.'),
    rows.map((row) => html('dl', { class: 'row' },
      Object.entries(row).map(([name, value]) => html('div', {}, html('dt', {}, name), html('dd', {}, text(value)))))),
  ];
}
