// What needs a person: each problem of a table or a source, with its cause and the buttons that fix it.
import { html } from 'htm/preact';
import { useState } from 'preact/hooks';
import { call } from './api.js';
import { DoctorDialog } from './doctor.js';
import { ClearDoubtDialog, describeDoubt, RepairDialog } from './doubts.js';
import { count, dateTime, duration, plainError, plural } from './format.js';
import { sourceLink, tableLink } from './names.js';
import { ChangeGuardDialog, ReleaseDialog } from './settings.js';
import { PauseButton } from './source-actions.js';
import { ActionButton, Badge, Button, DialogButton, Notice } from './ui.js';

const SEVERITY = ['bad', 'warn', 'info', 'good'];
const MAX_LAG_SECONDS = 120;
const SHOWN_AT_FIRST = 5;

const link = (href, label) => html`<a class="button" href=${href}>${label}</a>`;

/** A problem has a `tone`, a `status` of a word or two, a `title`, and maybe a `cause` and `actions`. */
function* problemsOfTable(table) {
  const doctor = !table.primaryKey && html`<${DialogButton} dialog=${DoctorDialog} table=${table}>Run doctor<//>`;
  if (table.state === 'stopped') {
    const guardAgain = () => call('PUT', table.path, {}).then(() => `${table.table} is guarded again.`);
    yield {
      tone: 'bad', status: 'Stopped', title: 'The guard has stopped', cause: table.message,
      actions: !table.primaryKey && html`
        <${ActionButton} action=${guardAgain}>Guard again<//>
        <${DialogButton} dialog=${ReleaseDialog} table=${table}>Release…<//>`,
    };
  } else if (table.state === 'unavailable') {
    yield { tone: 'bad', status: 'Unavailable', title: 'The table is unavailable, and the gateway keeps trying', cause: table.message, actions: doctor };
  }
  if (table.failures) {
    const { inserts, all, since, message } = table.failures;
    yield {
      tone: all ? 'bad' : 'warn',
      status: all ? 'Refusing inserts' : 'Some inserts fail',
      title: all ? `Every insert since ${dateTime(since).slice(11)} has failed (${count(inserts)})` : `${plural(inserts, 'insert')} failed since ${dateTime(since).slice(11)}`,
      cause: message,
      actions: html`${link(tableLink(table, 'columns'), 'See columns')}${doctor}`,
    };
  }
  for (const sentence of table.attention) {
    const removed = sentence.includes('hapax_reload');
    yield {
      tone: 'warn',
      status: removed ? 'Refusing rows' : 'Check the table',
      title: removed ? 'Rows that were deleted are being sent again' : 'The table needs a change',
      cause: sentence,
      actions: removed ? html`<${DialogButton} dialog=${ChangeGuardDialog} table=${table} change=${{ remember: 'forever' }}>Remember forever…<//>` : doctor,
    };
  }
  if (table.unfinishedCommits > 0) {
    yield {
      tone: 'warn', status: 'View failing', title: 'A materialized view is failing',
      cause: `It lacks the rows of ${plural(table.unfinishedCommits, 'insert')}. The gateway retries for five minutes, so fixing the view now is enough.`,
    };
  }
  for (const doubt of table.doubts) {
    yield {
      tone: 'warn', status: 'View in doubt', title: describeDoubt(doubt), cause: doubt.reason,
      actions: html`
        <${DialogButton} dialog=${RepairDialog} table=${table} doubt=${doubt}>Repair…<//>
        <${DialogButton} dialog=${ClearDoubtDialog} table=${table} doubt=${doubt}>Dismiss…<//>`,
    };
  }
  if (table.mode === 'observe') {
    yield {
      tone: 'info', status: 'Observing', title: 'Duplicates are counted, and still stored',
      cause: `The table holds ${plural(table.storedDuplicates, 'duplicate row')}. Enforce the guard once the figures look right.`,
      actions: html`<${DialogButton} dialog=${ChangeGuardDialog} table=${table} change=${{ mode: 'enforce' }}>Enforce…<//>`,
    };
  } else if (table.storedDuplicates > 0) {
    yield {
      tone: 'warn', status: 'Has duplicates', title: `The table holds ${plural(table.storedDuplicates, 'duplicate row')}`,
      cause: 'They were stored before the guard enforced, or directly into ClickHouse. Sums over the table count them.',
      actions: link(tableLink(table, 'cleanup'), 'Review and remove'),
    };
  }
}

function* problemsOfSource(source) {
  const edit = link(sourceLink(source, 'settings'), 'Edit source');
  const waiting = source.lag > 0 ? `Waiting in Kafka: ${plural(source.lag, 'record')}.` : '';
  if (source.state === 'stopped') {
    yield {
      tone: 'bad', status: 'Stopped', title: 'The source has stopped', cause: source.message,
      actions: html`<${PauseButton} source=${source} />${edit}`,
    };
  } else if (source.state === 'retrying') {
    yield { tone: 'bad', status: 'Retrying', title: 'The source is failing, and keeps trying', cause: source.message, actions: edit };
  } else if (source.state === 'paused') {
    yield {
      tone: 'warn', status: 'Paused', title: 'The source is paused',
      cause: `Nothing reaches ${source.table} from it. ${waiting}`,
      actions: html`<${PauseButton} source=${source} />`,
    };
  } else if (source.lagSeconds > MAX_LAG_SECONDS) {
    yield {
      tone: 'warn', status: 'Behind', title: `The source is ${duration(source.lagSeconds)} behind`,
      cause: waiting, actions: link(sourceLink(source), 'See partitions'),
    };
  }
  if (source.deadLetters > 0) {
    yield {
      tone: 'warn', status: 'Dead letters', title: `${plural(source.deadLetters, 'record')} could not be stored`,
      cause: `Such records are kept in ${source.deadLetterTable}.`, actions: link(sourceLink(source, 'dead-letters'), 'Review and retry'),
    };
  }
}

const isSource = (subject) => 'name' in subject;
const bySeverity = (a, b) => SEVERITY.indexOf(a.tone) - SEVERITY.indexOf(b.tone);
const cache = new WeakMap();

/** The problems of a table or a source, the worst first. */
export function problemsOf(subject) {
  if (!cache.has(subject)) {
    const found = [...(isSource(subject) ? problemsOfSource(subject) : problemsOfTable(subject))];
    cache.set(subject, found.map((problem) => ({ ...problem, subject })).sort(bySeverity));
  }
  return cache.get(subject);
}

/** The problems that need attention, which an observing guard does not. */
export const urgentProblems = (subjects) => subjects.flatMap(problemsOf).filter(({ tone }) => tone !== 'info').sort(bySeverity);

const STATES = {
  ready: ['good', 'Enforcing'],
  running: ['good', 'Running'],
  starting: ['info', 'Starting'],
  reading: ['info', 'Reading keys'],
  standing_by: ['info', 'Standing by'],
};

export function statusOf(subject) {
  const [worst] = problemsOf(subject);
  const [tone, status] = subject.primaryKey && subject.state === 'ready' ? ['good', 'Ready'] : STATES[subject.state] ?? STATES.starting;
  return worst && (worst.tone !== 'info' || tone === 'good') ? worst : { tone, status };
}

export const severityOf = (subject) => SEVERITY.indexOf(statusOf(subject).tone);

export function Status({ of }) {
  const { tone, status } = statusOf(of);
  return html`<${Badge} tone=${tone}>${status}<//>`;
}

/** With `named`, each problem links to its table or source. */
export function Problems({ problems, named }) {
  const [all, setAll] = useState(false);
  const name = (subject) => (isSource(subject)
    ? html`<a href=${sourceLink(subject)}>${subject.name}</a>`
    : html`<a href=${tableLink(subject)}>${subject.table}</a>`);
  return problems.length > 0 && html`
    <section id="attention" class="problems" aria-label="Needs attention">
      ${problems.slice(0, all ? undefined : SHOWN_AT_FIRST).map(({ tone, title, cause, actions, subject }) => html`
        <${Notice} tone=${tone} title=${html`${named && name(subject)}${title}`} actions=${actions}>${cause && plainError(cause)}<//>`)}
      ${problems.length > SHOWN_AT_FIRST && html`
        <${Button} kind="quiet" onClick=${() => setAll(!all)}>${all ? 'Show fewer' : `Show all ${count(problems.length)}`}<//>`}
    </section>`;
}
