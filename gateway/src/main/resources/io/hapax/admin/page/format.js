const formatter = (options) => new Intl.NumberFormat('en', options).format;

export const count = formatter({ maximumFractionDigits: 0 });
export const compact = formatter({ notation: 'compact', maximumSignificantDigits: 3 });
export const percent = formatter({ style: 'percent', maximumSignificantDigits: 3 });

const tenths = formatter({ style: 'percent', minimumFractionDigits: 1 });
const tiny = formatter({ style: 'percent', maximumSignificantDigits: 1 });

/** A share that is not zero never reads as zero. */
export const share = (part, whole) => (whole > 0 ? (part / whole < 0.001 ? tiny : tenths)(part / whole) : '–');
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? '' : 's'}`;

/** The Swedish format is ISO 8601, in the browser's time zone. */
export const dateTime = (time) => new Date(time).toLocaleString('sv-SE');

/** Groups the digits of an exact decimal without rounding it. */
export const decimal = (text) => String(text).replace(/^-?\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ','));

export function bytes(number) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, number)) / 3));
  return `${compact(number / 1000 ** power)} ${['B', 'kB', 'MB', 'GB', 'TB'][power]}`;
}

export function duration(seconds) {
  const [size, unit] = [[86400, 'd'], [3600, 'h'], [60, 'min']].find(([size]) => seconds >= 2 * size) ?? [1, 's'];
  return `${count(seconds / size)} ${unit}`;
}

export const memory = (remember) => ({ stored: 'while their row is stored', forever: 'forever' })[remember] ?? `for ${remember}`;

/** An error without ClickHouse's code and version. Its name, at the end, says the same as the code. */
export const plainError = (text) => text.replace(/Code: \d+\. DB::Exception: | \(version \d.*\)$/g, '');
