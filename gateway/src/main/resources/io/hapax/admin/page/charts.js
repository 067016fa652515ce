import { html, svg } from './dom.js';
import { clock, compact, count, percent, share } from './format.js';

const MAX_POINTS = 150;
const WINDOW_SAMPLES = 10;
const SIZE = 100;

/** Rows a second, each point averaged over a window, since rows come in batches. */
function rates(samples) {
  const stride = Math.ceil(samples.length / MAX_POINTS);
  const window = Math.min(WINDOW_SAMPLES, Math.floor(samples.length / 2));
  return samples.flatMap((sample, i) => {
    const before = samples[i - window];
    if (!before || window === 0 || (samples.length - 1 - i) % stride !== 0) {
      return [];
    }
    const perSecond = (field) => (1000 * (sample[field] - before[field])) / (sample.time - before.time);
    return { time: sample.time, received: perSecond('received'), duplicates: perSecond('duplicates') };
  });
}

/** The least round number that is at least the value, and whose half is round too. */
function ceiling(value) {
  const magnitude = 10 ** Math.floor(Math.log10(value));
  return magnitude * [1, 2, 3, 4, 6, 8, 10].find((factor) => factor * magnitude >= value);
}

function chart({ title, points, series, top, label, describe }) {
  const step = SIZE / (points.length - 1);
  const line = (value) => points.map((point, i) => `${i * step},${SIZE - (SIZE * value(point)) / top}`).join(' ');
  return html('figure', {},
    html('figcaption', {},
      html('h3', {}, title),
      series.length > 1 && series.map(({ name }) => html('span', { class: `legend ${name}` }, name))),
    html('div', { class: 'scale' }, [top, top / 2, 0].map((value) => html('span', {}, label(value)))),
    svg('svg', { viewBox: `0 0 ${SIZE} ${SIZE}`, preserveAspectRatio: 'none', role: 'img', 'aria-label': `${title}: ${describe(points.at(-1))}` },
      [0, SIZE / 2, SIZE].map((y) => svg('line', { x1: 0, x2: SIZE, y1: y, y2: y })),
      series.map(({ name, value }) => svg('g', { class: name },
        svg('polygon', { points: `0,${SIZE} ${line(value)} ${SIZE},${SIZE}` }),
        svg('polyline', { points: line(value) }))),
      points.map((point, i) => svg('rect', { x: (i - 0.5) * step, width: step, height: SIZE },
        svg('title', {}, `${clock(point.time)}: ${describe(point)}`)))),
    html('div', { class: 'times' }, [points[0], points.at(-1)].map((point) => html('span', {}, clock(point.time)))));
}

export function charts(samples) {
  const points = rates(samples);
  if (points.length < 2) {
    return html('p', { class: 'hint' }, 'The charts begin in a few seconds.');
  }
  const duplicateRate = (point) => (point.received > 0 ? point.duplicates / point.received : 0);
  return [
    chart({
      title: 'Rows a second',
      points,
      series: ['received', 'duplicates'].map((name) => ({ name, value: (point) => point[name] })),
      top: ceiling(Math.max(10, ...points.map((point) => point.received))),
      label: compact,
      describe: (point) => `${count(point.received)} received, ${count(point.duplicates)} duplicates`,
    }),
    chart({
      title: 'Duplicate rate',
      points,
      series: [{ name: 'duplicates', value: duplicateRate }],
      top: ceiling(Math.max(1, ...points.map((point) => 100 * duplicateRate(point)))) / 100,
      label: percent,
      describe: (point) => share(point.duplicates, point.received),
    }),
  ];
}
