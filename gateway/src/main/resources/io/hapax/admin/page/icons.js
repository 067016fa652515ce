import { html } from 'htm/preact';

const CIRCLE = 'M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0';

const PATHS = {
  overview: 'M3 12h4l3-7 4 14 3-7h4',
  table: 'M5 4h14a1.5 1.5 0 0 1 1.5 1.5v13A1.5 1.5 0 0 1 19 20H5a1.5 1.5 0 0 1-1.5-1.5v-13A1.5 1.5 0 0 1 5 4M3.5 9.5h17M3.5 14.5h17M9.5 9.5V20',
  source: 'M3 7h8M3 12h14M3 17h8M13.5 8l4 4-4 4M21 5v14',
  shield: 'M12 3l7.5 3v5.5c0 4.5-3 7.8-7.5 9.5c-4.5-1.7-7.5-5-7.5-9.5V6zM9 12l2.2 2.2L15 10',
  plus: 'M12 5v14M5 12h14',
  search: 'M4 10.5a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0M15.5 15.5L20 20',
  close: 'M6 6l12 12M18 6L6 18',
  good: `${CIRCLE}M8.5 12.3l2.4 2.4 4.6-5`,
  info: `${CIRCLE}M12 11v5M12 8v.1`,
  warn: 'M12 4l9 15.5H3zM12 10v4M12 16.7v.1',
  bad: `${CIRCLE}M12 7.5v5.5M12 16.2v.1`,
};

export const Icon = ({ name }) => html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${PATHS[name]} /></svg>`;
