const formatter = (options) => new Intl.NumberFormat('en', options).format;

export const count = formatter({ maximumFractionDigits: 0 });
export const compact = formatter({ notation: 'compact', maximumSignificantDigits: 3 });
export const percent = formatter({ style: 'percent', maximumFractionDigits: 1 });
export const clock = new Intl.DateTimeFormat('en-GB', { timeStyle: 'medium' }).format;

export const share = (part, whole) => (whole > 0 ? percent(part / whole) : '–');
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? '' : 's'}`;

export function bytes(number) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, number)) / 3));
  return `${compact(number / 1000 ** power)} ${['B', 'kB', 'MB', 'GB', 'TB'][power]}`;
}
