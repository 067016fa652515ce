// The components that the pages are made of. A `tone` is good, info, warn or bad.
import { html } from 'htm/preact';
import { useEffect, useId, useLayoutEffect, useRef } from 'preact/hooks';
import { count, plainError } from './format.js';
import { useAction, useApp } from './hooks.js';
import { Icon } from './icons.js';

export const Badge = ({ tone = '', children }) => html`<span class="badge ${tone}">${children}</span>`;

export const Names = ({ names }) => html`<span class="names">${names.map((name) => html`<code>${name}</code>`)}</span>`;

export const Notice = ({ tone, title, actions, children }) => html`
  <div class="notice ${tone}">
    <${Icon} name=${tone} />
    <div class="text">${title && html`<strong>${title}</strong>`}${children && html`<div>${children}</div>`}</div>
    ${actions && html`<div class="actions">${actions}</div>`}
  </div>`;

export const Failure = ({ error }) => error && html`<div role="alert"><${Notice} tone="bad">${plainError(error.message)}<//></div>`;

export const Spinner = ({ children = 'Loading' }) => html`<p class="spinner" role="status">${children}</p>`;

/** Renders a query's data with the child function, or else its failure or a spinner. */
export const Loaded = ({ query, label, children }) =>
  query.data ? children(query.data) : query.error ? html`<${Failure} error=${query.error} />` : html`<${Spinner}>${label}<//>`;

/** Takes the focus when it appears, so that keyboards and screen readers start at the top of a new page. */
export function PageHeader({ title, parent, badges, actions, children }) {
  const heading = useRef();
  useLayoutEffect(() => {
    document.title = `${title} · Hapax`;
    heading.current.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [title]);
  return html`
    <header class="page-header">
      <div>
        ${parent && html`<a class="parent" href="#/${parent.toLowerCase()}">${parent}</a>`}
        <div class="title"><h1 ref=${heading} tabindex="-1">${title}</h1>${badges}</div>
        ${children && html`<p class="hint">${children}</p>`}
      </div>
      ${actions && html`<div class="actions">${actions}</div>`}
    </header>`;
}

export const Card = ({ id, title, hint, actions, children }) => html`
  <section id=${id} class="card">
    ${title && html`
      <header>
        <div><h2>${title}</h2>${hint && html`<p class="hint">${hint}</p>`}</div>
        ${actions && html`<div class="actions">${actions}</div>`}
      </header>`}
    ${children}
  </section>`;

export const Empty = ({ icon, title, action, children }) => html`
  <div class="empty"><${Icon} name=${icon} /><strong>${title}</strong>${children && html`<p>${children}</p>`}${action}</div>`;

/** `items` are [label, value, note]; false ones are skipped. */
export const Figures = ({ items }) => html`
  <dl class="figures">
    ${items.filter(Boolean).map(([label, value, note]) => html`
      <div><dt>${label}</dt><dd>${value}</dd>${note && html`<dd class="hint">${note}</dd>`}</div>`)}
  </dl>`;

/** `items` are [label, value]; false ones are skipped. */
export const Facts = ({ items }) => html`
  <dl class="facts">${items.filter(Boolean).map(([label, value]) => html`<dt>${label}</dt><dd>${value}</dd>`)}</dl>`;

/** `tabs` maps the last segment of each tab's address to [label, component]. The component gets the remaining properties. */
export function Tabs({ tabs, current, link, ...properties }) {
  const shown = Object.hasOwn(tabs, current) ? current : '';
  const bar = useRef();
  useLayoutEffect(() => {
    bar.current.scrollLeft = bar.current.querySelector('[aria-current]').offsetLeft - bar.current.clientWidth / 3;
  }, [shown]);
  return html`
    <nav ref=${bar} class="tabs" aria-label="Sections">
      ${Object.entries(tabs).map(([tab, [label]]) => html`<a href=${link(tab)} aria-current=${tab === shown ? 'page' : null}>${label}</a>`)}
    </nav>
    <${tabs[shown][1]} ...${properties} />`;
}

/** `options` maps each value to its label. */
export const Toggle = ({ label, options, value, onChange }) => html`
  <div class="toggle" role="group" aria-label=${label}>
    ${Object.entries(options).map(([option, text]) => html`
      <button type="button" aria-pressed=${option === value} onClick=${() => onChange(option)}>${text}</button>`)}
  </div>`;

/** Radio buttons. `options` maps each value to [label, explanation]. */
export function Choice({ label, options, value, onChange }) {
  const name = useId();
  return html`
    <fieldset class="choice">
      <legend>${label}</legend>
      ${Object.entries(options).map(([option, [title, hint]]) => html`
        <label>
          <input type="radio" name=${name} value=${option} checked=${option === value} onChange=${() => onChange(option)} />
          <span><strong>${title}</strong><span class="hint">${hint}</span></span>
        </label>`)}
    </fieldset>`;
}

/** A labelled `input`, or the element named in `as`. `onInput` gets the text. */
export const Field = ({ label, hint, as = 'input', onInput, ...input }) => html`
  <label class="field">
    <span>${label}</span>
    <${as} autocapitalize="none" autocomplete="off" spellcheck=${false}
      ...${{ [as === 'select' ? 'onChange' : 'onInput']: (event) => onInput(event.target.value), ...input }} />
    ${hint && html`<span class="hint">${hint}</span>`}
  </label>`;

export const Checkbox = ({ onChange, children, ...input }) => html`
  <label class="checkbox">
    <input type="checkbox" onChange=${(event) => onChange(event.target.checked)} ...${input} /><span>${children}</span>
  </label>`;

export function Form({ onSubmit, ...form }) {
  function submit(event) {
    event.preventDefault();
    onSubmit();
  }
  return html`<form class="stack" onSubmit=${submit} ...${form} />`;
}

/** While busy it stays enabled, since a disabled button would lose the keyboard's focus. */
export const Button = ({ kind = '', busy, ...button }) => html`<button type="button" class=${kind} aria-busy=${busy} ...${button} />`;

export const Progress = ({ done, total, unit = '' }) => html`
  <div class="progress">
    ${total > 0 ? html`<progress value=${done} max=${total} /><span>${count(done)} of ${count(total)} ${unit}</span>` : html`<progress />`}
  </div>`;

export function Sql({ children }) {
  const { notify } = useApp();
  const copy = () => navigator.clipboard.writeText(children).then(() => notify('Copied.'));
  return html`<div class="sql"><pre>${children}</pre>${navigator.clipboard && html`<${Button} kind="small" onClick=${copy}>Copy<//>`}</div>`;
}

/** A modal dialog. Show it with `openDialog`. */
export function Dialog({ title, children }) {
  const { openDialog } = useApp();
  const element = useRef();
  useEffect(() => element.current.showModal(), []);
  return html`
    <dialog ref=${element} aria-labelledby="dialog-title" onClose=${() => openDialog(null)}>
      <h2 id="dialog-title">${title}</h2>
      ${children}
    </dialog>`;
}

export const closeDialog = () => document.querySelector('dialog')?.close();

export const CloseButton = ({ children = 'Close' }) => html`<${Button} onClick=${closeDialog}>${children}<//>`;

/**
 * Shows a change's consequences, its children, and runs `action` once the user agrees. The action returns either a
 * sentence, which closes the dialog, or a report to show in it.
 */
export function Confirm({ title, label, danger, disabled, action, children }) {
  const { notify, refresh } = useApp();
  const { run, busy, error, result } = useAction(async () => {
    // The user may close the dialog while a long action runs, and must still hear how it ended.
    const dialog = document.querySelector('dialog');
    try {
      const outcome = await action().finally(refresh);
      if (typeof outcome !== 'string' && dialog.open) {
        return outcome;
      }
      dialog.close();
      notify(typeof outcome === 'string' ? outcome : `${title}: done.`);
    } catch (failure) {
      if (!dialog.open) {
        notify(`${title}: ${plainError(failure.message)}`, 'bad');
      }
      throw failure;
    }
  });
  return html`
    <${Dialog} title=${title}>
      ${result ? html`<div class="stack" role="status">${result}<footer><${CloseButton} /></footer></div>` : html`
        <${Form} onSubmit=${run}>
          ${children}
          <${Failure} error=${error} />
          <footer>
            <${CloseButton}>${busy ? 'Hide' : 'Cancel'}<//>
            <${Button} type="submit" kind=${danger ? 'danger' : 'primary'} busy=${busy} disabled=${disabled}>${label}<//>
          </footer>
        <//>`}
    <//>`;
}

/** A button that opens `dialog`, a component, with its remaining properties. */
export function DialogButton({ dialog, kind, children, ...properties }) {
  const { openDialog } = useApp();
  return html`<${Button} kind=${kind} aria-haspopup="dialog" onClick=${() => openDialog(html`<${dialog} ...${properties} />`)}>${children}<//>`;
}

/** A button for a change that needs no confirmation. The action returns a sentence that says what happened. */
export function ActionButton({ action, ...button }) {
  const { notify, refresh } = useApp();
  const { run, busy } = useAction(() => action().then(notify, (error) => notify(error.message, 'bad')).finally(refresh));
  return html`<${Button} busy=${busy} onClick=${run} ...${button} />`;
}
