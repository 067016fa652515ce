// Table names in the console's addresses and in SQL. Both start from the table's `path`, in which the database and the
// table are encoded apart, since its display name is ambiguous when either has a dot.
const TABLES = '/admin/tables/';

export const segmentOf = (table) => table.path.slice(TABLES.length);
export const tableLink = (table, tab) => `#/tables/${segmentOf(table)}${tab ? `/${tab}` : ''}`;
export const sourceLink = (source, tab) => `#/sources/${encodeURIComponent(source.name)}${tab ? `/${tab}` : ''}`;

/** Browsers leave a stray % in the address as it is. */
export function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function split(segment) {
  const [database, ...rest] = segment.split('.');
  return [decode(database), decode(rest.join('.'))];
}

export function findTable(tables, segment) {
  const [database, name] = split(segment);
  return tables.find((table) => table.table === `${database}.${name}` && split(segmentOf(table))[0] === database);
}

const identifier = (name) => `\`${name.replace(/[\\`]/g, '\\$&')}\``;

export const sqlString = (text) => `'${text.replace(/[\\']/g, '\\$&')}'`;

/** Quotes a `database.table` that the gateway named, and that is normally in the same database as `table`. */
export function sqlNameNear(table, name) {
  const [database] = split(segmentOf(table));
  const dot = name.startsWith(`${database}.`) ? database.length : name.indexOf('.');
  return `${identifier(name.slice(0, dot))}.${identifier(name.slice(dot + 1))}`;
}

/** The quoted name of the table, or of the one beside it that has the suffix. */
export function sqlName(table, suffix = '') {
  const [database, name] = split(segmentOf(table));
  return `${identifier(database)}.${identifier(name + suffix)}`;
}
