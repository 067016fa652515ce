// Tables of things, with sorting and paging, and tables of ClickHouse rows.
import { html } from 'htm/preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { count } from './format.js';
import { Icon } from './icons.js';
import { Button } from './ui.js';

const collator = new Intl.Collator('en', { numeric: true });
const compare = (a, b) => (typeof a === 'number' ? a - b : collator.compare(a, b));

/** Whether the text holds every word of the filter. */
export const matches = (text, filter) => filter.toLowerCase().split(/\s+/).every((word) => text.toLowerCase().includes(word));

/** A search box that the key `/` jumps to. */
export function Filter({ label, value, onInput }) {
  const input = useRef();
  useEffect(() => {
    function focusOnSlash(event) {
      if (event.key === '/' && !event.target.closest('input, textarea, select, dialog')) {
        event.preventDefault();
        input.current.focus();
      }
    }
    addEventListener('keydown', focusOnSlash);
    return () => removeEventListener('keydown', focusOnSlash);
  }, []);
  return html`
    <div class="filter">
      <${Icon} name="search" />
      <input ref=${input} type="search" aria-label=${label} placeholder=${label} autocapitalize="none" value=${value}
        onInput=${(event) => onInput(event.target.value)} />
      <kbd aria-hidden="true">/</kbd>
    </div>`;
}

/**
 * A column has a `label`, a `cell` to render and, if it can be sorted, a `value`. A `numeric` one is aligned right and
 * sorts largest first, and an `optional` one is left out on a phone. `sortBy` is the label of the first sort column,
 * and the first column breaks ties.
 */
export function List({ columns, items, itemKey, sortBy, pageSize = 50, empty = 'Nothing matches.' }) {
  const [sort, setSort] = useState({ label: sortBy, reversed: false });
  const [wantedPage, setPage] = useState(0);
  const sorted = columns.find((column) => column.label === sort.label);
  const descending = Boolean(sorted?.numeric) !== sort.reversed;
  const order = (column, a, b) => compare(column.value(a), column.value(b));
  const ordered = sorted ? items.toSorted((a, b) => order(sorted, a, b) * (descending ? -1 : 1) || order(columns[0], a, b)) : items;
  const lastPage = Math.max(0, Math.ceil(items.length / pageSize) - 1);
  const page = Math.min(wantedPage, lastPage);
  const shown = ordered.slice(page * pageSize, (page + 1) * pageSize);
  const classes = (column) => `${column.numeric ? 'numeric' : ''} ${column.optional ? 'optional' : ''}`;

  function sortOn(column) {
    setSort({ label: column.label, reversed: column === sorted && !sort.reversed });
    setPage(0);
  }

  return html`
    <div class="list">
      <table>
        <thead><tr>
          ${columns.map((column) => html`
            <th class=${classes(column)} aria-sort=${column === sorted ? (descending ? 'descending' : 'ascending') : null}>
              ${column.value ? html`<button type="button" onClick=${() => sortOn(column)}>${column.label}</button>` : column.label}
            </th>`)}
        </tr></thead>
        <tbody>
          ${shown.map((item) => html`
            <tr key=${itemKey(item)}>${columns.map((column) => html`<td class=${classes(column)}>${column.cell(item)}</td>`)}</tr>`)}
        </tbody>
      </table>
      ${items.length === 0 && html`<p class="nothing" role="status">${empty}</p>`}
      ${lastPage > 0 && html`
        <footer>
          <span class="hint" role="status">${count(page * pageSize + 1)}–${count(page * pageSize + shown.length)} of ${count(items.length)}</span>
          <${Button} kind="small" disabled=${page === 0} onClick=${() => setPage(page - 1)}>Previous<//>
          <${Button} kind="small" disabled=${page === lastPage} onClick=${() => setPage(page + 1)}>Next<//>
        </footer>`}
    </div>`;
}

/** A value from ClickHouse, in which NULL and the empty string can be told from any text. */
export function Value({ value }) {
  if (value === null || value === '') {
    return html`<span class="absent">${value === null ? 'NULL' : 'empty'}</span>`;
  }
  return typeof value === 'object' ? JSON.stringify(value) : String(value ?? '');
}

export const Key = ({ value }) => html`
  <span class="key">
    ${Object.entries(value).map(([column, part]) => html`<span><span class="hint">${column}</span> <code><${Value} value=${part} /></code></span>`)}
  </span>`;

/** Rows from ClickHouse, each after its entry in `labels`, if given. The columns in `marked` are highlighted. */
export function Rows({ rows, labels, marked = [] }) {
  const columns = [...new Set(rows.flatMap(Object.keys))];
  return html`
    <div class="rows" tabindex="0" role="region" aria-label="Rows">
      <table>
        <thead><tr>${labels && html`<td />`}${columns.map((column) => html`<th>${column}</th>`)}</tr></thead>
        <tbody>
          ${rows.map((row, index) => html`
            <tr>
              ${labels && html`<th scope="row">${labels[index]}</th>`}
              ${columns.map((column) => {
                const value = html`<${Value} value=${row[column]} />`;
                return html`<td>${marked.includes(column) ? html`<mark>${value}</mark>` : value}</td>`;
              })}
            </tr>`)}
        </tbody>
      </table>
    </div>`;
}
