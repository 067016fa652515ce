// The admin calls. The login stays in this module's memory: the gateway relays ClickHouse's replies under the same
// origin, so whatever the browser stored could be read by a page that a query produced.
let authorization = null;

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export function logIn(user, password) {
  const bytes = new TextEncoder().encode(`${user}:${password}`);
  authorization = `Basic ${btoa(String.fromCharCode(...bytes))}`;
}

export function logOut() {
  authorization = null;
}

export async function call(method, path, body, reviver) {
  const response = await fetch(path, {
    method,
    credentials: 'omit',
    headers: authorization ? { Authorization: authorization } : {},
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(method === 'GET' ? 20_000 : 600_000),
  });
  const value = JSON.parse(await response.text(), reviver);
  if (!response.ok) {
    throw new Refusal(response.status, value.error ?? value.message);
  }
  return value;
}

/** A reviver that keeps all the digits of a UInt64 or a Decimal, where the browser can. */
export function exactNumbers(name, value, context) {
  return typeof value === 'number' && JSON.rawJSON ? JSON.rawJSON(context.source) : value;
}
