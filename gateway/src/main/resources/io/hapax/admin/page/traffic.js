// The charts of rows and duplicates, for one table or for all.
import { html } from 'htm/preact';
import { useEffect, useRef } from 'preact/hooks';
import uPlot from 'uplot';
import { compact, count, dateTime, percent, share } from './format.js';
import { useApp, useQuery } from './hooks.js';
import { Card, Figures, Loaded, Toggle } from './ui.js';

const HEIGHT = 190;
const RANGES = { '15m': '15 min', '1h': '1 hour', '24h': '24 hours', '7d': '7 days' };
const POLL_MILLIS = { '15m': 2500, '1h': 5000, '24h': 60_000, '7d': 300_000 };

/** The counts of the chosen range, under `/admin` or a table's path. */
export function useHistory(path) {
  const { range } = useApp();
  return useQuery(`${path}/history?range=${range}`, { every: POLL_MILLIS[range] });
}

export function RangeToggle() {
  const { range, setRange } = useApp();
  return html`<${Toggle} label="Time range" options=${RANGES} value=${range} onChange=${setRange} />`;
}

const color = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function timeLabels(plot, ticks, axis, space, step) {
  return ticks.map((tick) => (step >= 86400 ? dateTime(tick * 1000).slice(5, 10) : dateTime(tick * 1000).slice(11, 16)));
}

/** The points between two gaps, which no line would show. */
function isolated(plot, series) {
  const values = plot.data[series];
  return [...values.keys()].filter((index) => values[index] !== null && values[index - 1] == null && values[index + 1] == null);
}

/** Each of `series` has a `label`, a `tone` and one of `values` for each of `times`. The axis reaches at least `floor`. */
function Chart({ title, times, series, format, floor }) {
  const container = useRef();
  const plot = useRef();
  const data = [times, ...series.map(({ values }) => values)];

  useEffect(() => {
    const axis = { stroke: () => color('muted'), font: `11px ${color('sans')}`, ticks: { show: false } };
    const size = () => ({ width: container.current.clientWidth, height: HEIGHT });
    plot.current = new uPlot({
      ...size(),
      padding: [10, 14, 0, 0],
      cursor: { y: false, drag: { x: false }, sync: { key: 'traffic' } },
      scales: { y: { range: (chart, min, max) => [0, Math.max(floor, (max ?? 0) * 1.1)] } },
      axes: [
        { ...axis, size: 28, space: 64, grid: { show: false }, values: timeLabels },
        { ...axis, size: 44, space: 38, grid: { stroke: () => color('line'), width: 1 }, values: (chart, ticks) => ticks.map(format) },
      ],
      series: [
        { label: '', value: (chart, time) => (time ? dateTime(time * 1000).slice(5) : '') },
        ...series.map(({ label, tone }) => ({
          label,
          width: 1.75,
          stroke: () => color(tone),
          fill: () => `${color(tone)}22`,
          points: { show: true, size: 5, fill: () => color(tone), filter: isolated },
          value: (chart, value) => (value === null ? '' : format(value)),
        })),
      ],
    }, data, container.current);
    const resizing = new ResizeObserver(() => container.current && plot.current.setSize(size()));
    resizing.observe(container.current);
    return () => {
      resizing.disconnect();
      plot.current.destroy();
    };
  }, []);
  useEffect(() => plot.current.setData(data));

  return html`<figure class="chart"><figcaption>${title}</figcaption><div ref=${container} /></figure>`;
}

/** `extra` figures come after the totals. A primary-key table has upserts and no duplicate rate. */
export function Traffic({ history, upserts, extra = [] }) {
  function render({ samples }) {
    const total = samples.at(-1);
    const increases = (name) => samples.slice(1).map((sample, index) => sample[name] - samples[index][name]);
    const seconds = (samples[1].time - samples[0].time) / 1000;
    const perSecond = (values) => values.map((value) => value / seconds);
    const times = samples.slice(1).map((sample) => sample.time / 1000);
    const [received, duplicates] = [increases('received'), increases('duplicates')];
    const rates = received.map((rows, index) => (rows > 0 ? duplicates[index] / rows : null));
    return html`
      <${Figures} items=${[
        ['Rows received', count(total.received)],
        ['Duplicates', count(total.duplicates)],
        !upserts && ['Duplicate rate', share(total.duplicates, total.received)],
        ['Failed inserts', html`<span class=${total.failedInserts > 0 ? 'alarming' : ''}>${count(total.failedInserts)}</span>`],
        ...extra,
      ]} />
      <div class="charts">
        <${Chart} key="rows" title="Rows per second" times=${times} format=${compact} floor=${1} series=${[
          { label: 'Received', tone: 'accent', values: perSecond(received) },
          { label: 'Duplicates', tone: 'amber', values: perSecond(duplicates) },
        ]} />
        ${!upserts && html`
          <${Chart} key="rate" title="Duplicate rate" times=${times} format=${percent} floor=${0.01}
            series=${[{ label: 'Of rows received', tone: 'amber', values: rates }]} />`}
        ${total.failedInserts > 0 && html`
          <${Chart} key="failed" title="Failed inserts per minute" times=${times} format=${compact} floor=${0}
            series=${[{ label: 'Failed', tone: 'bad', values: perSecond(increases('failedInserts')).map((rate) => rate * 60) }]} />`}
      </div>`;
  }
  return html`<${Card} id="traffic" title="Traffic" actions=${html`<${RangeToggle} />`}><${Loaded} query=${history}>${render}<//><//>`;
}
