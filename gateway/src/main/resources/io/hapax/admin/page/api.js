// The admin calls. The login stays in this module's memory: the gateway relays ClickHouse's replies under the same
// origin, so whatever the browser stored could be read by a page that a query produced.
let authorization = null;

/** An error that the gateway answered with. Any other failure means that it could not be reached. */
export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const isLoginRefused = (error) => error instanceof ApiError && [401, 403].includes(error.status);

export function logIn(user, password) {
  const bytes = new TextEncoder().encode(`${user}:${password}`);
  authorization = `Basic ${btoa(String.fromCharCode(...bytes))}`;
}

/** Parses JSON, keeping as text any number whose digits a double would change, such as a large UInt64 or a Decimal. */
export const parseExact = (text) =>
  JSON.parse(text, (name, value, context) =>
    typeof value === 'number' && context && String(value) !== context.source ? context.source : value);

export async function call(method, path, body, signal) {
  let response, value;
  try {
    const headers = authorization ? { Authorization: authorization } : {};
    response = await fetch(path, { method, headers, signal, credentials: 'omit', body: JSON.stringify(body) });
    value = parseExact(await response.text());
  } catch (cause) {
    throw new Error('The gateway does not answer', { cause });
  }
  if (!response.ok) {
    throw new ApiError(response.status, value.error ?? value.message);
  }
  return value;
}

export const sourcePath = (name) => `/admin/sources/${encodeURIComponent(name)}`;
