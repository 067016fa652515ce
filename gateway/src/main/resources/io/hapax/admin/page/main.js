import { call, exactNumbers, logIn, logOut, Refusal } from './api.js';
import { charts } from './charts.js';
import { badge, html, notice, show } from './dom.js';
import { facts, finding, linkTo, sourceList, summary, tableList } from './views.js';

const REFRESH_MILLIS = 2000;

const $ = (selector) => document.querySelector(selector);
const isLoginRefused = (error) => error instanceof Refusal && [401, 403].includes(error.status);

let selected;
let timer;

/** Counts refreshes, so that a slow one cannot paint over a later one, or over the login. */
let turn = 0;

async function refresh() {
  clearTimeout(timer);
  const own = ++turn;
  try {
    const [{ tables }, { sources }] = await Promise.all([call('GET', '/admin/tables'), call('GET', '/admin/sources')]);
    const table = tables.find((any) => linkTo(any) === location.hash) ?? tables[0];
    const history = table && (await call('GET', `${table.path}/history`));
    if (own === turn) {
      paint(tables, sources, table, history);
    }
  } catch (error) {
    if (own === turn && isLoginRefused(error)) {
      askForLogin();
    } else if (own === turn) {
      paintOutage(error);
    }
  }
  if (own === turn && !document.hidden) {
    timer = setTimeout(refresh, REFRESH_MILLIS);
  }
}

function reveal(stale) {
  $('#login').hidden = true;
  $('main').hidden = false;
  $('main').classList.toggle('stale', stale);
}

function paint(tables, sources, table, history) {
  reveal(false);
  show($('#outage'));
  show($('#summary'), summary(tables, sources));
  show($('#tables'), tableList(tables, table));
  show($('#sources'), sourceList(sources));
  $('#sources-card').hidden = sources.length === 0;
  $('#detail').hidden = !table;
  if (table) {
    show($('#facts'), facts(table));
    show($('#charts'), charts(history.samples));
    show($('#key-fields'), table.key.map((column) => html('label', {}, column, html('input', { autocapitalize: 'none' }))));
    $('#lookup').hidden = Boolean(table.primaryKey);
  }
  if (table?.path !== selected?.path) {
    show($('#lookup .outcome'));
  }
  selected = table;
}

function paintOutage(error) {
  reveal(true);
  const reason = error instanceof Refusal ? error.message : 'The gateway does not answer';
  show($('#summary'), badge('bad', 'No current figures'));
  show($('#outage'), notice('bad', html('strong', {}, reason), html('p', {}, 'What is shown may be old. The page keeps trying.')));
}

function askForLogin() {
  turn++;
  clearTimeout(timer);
  logOut();
  $('main').hidden = true;
  $('#login').hidden = false;
  show($('#summary'));
  show($('#account'), 'Sign in');
  $('#login input').focus();
}

/** Runs a form's action, and shows under the form what it returns or why it failed. */
function onSubmit(form, action) {
  form.addEventListener('submit', async (event) => {
    event.preventDefault();
    const button = form.querySelector('button');
    const outcome = form.querySelector('.outcome');
    button.disabled = true;
    show(outcome);
    try {
      show(outcome, await action(Object.fromEntries(new FormData(form))));
    } catch (error) {
      show(outcome, notice('bad', error.message));
    } finally {
      button.disabled = false;
    }
  });
}

onSubmit($('#login'), async ({ user, password }) => {
  logIn(user, password);
  try {
    await call('GET', '/admin/tables');
  } catch (error) {
    logOut();
    throw isLoginRefused(error) ? new Error('That user and password were not accepted.') : error;
  }
  $('#login').reset();
  show($('#account'), `Sign out ${user}`);
  await refresh();
});

onSubmit($('#lookup'), async () => {
  const table = selected;
  const inputs = $('#key-fields').querySelectorAll('input');
  const key = Object.fromEntries(table.key.map((column, i) => [column, inputs[i].value]));
  const { keys } = await call('POST', `${table.path}/keys`, { keys: [key] }, exactNumbers);
  return table.path === selected?.path && finding(keys[0], table);
});

onSubmit($('#guard'), async ({ table, key, mode, auditDays }) => {
  const guarded = await call('PUT', `/admin/tables/${encodeURIComponent(table.trim())}`, {
    key: key.split(',').map((column) => column.trim()),
    mode,
    auditDays: auditDays === '' ? undefined : Number(auditDays),
  });
  $('#guard').reset();
  location.hash = linkTo(guarded);
  return notice('good', `${guarded.table} is guarded.`);
});

// Signing out reloads the page, which leaves nothing of the account's behind.
$('#account').addEventListener('click', ({ target }) => (target.textContent === 'Sign in' ? askForLogin() : location.reload()));

const refreshUnlessSigningIn = () => $('#login').hidden && refresh();
addEventListener('hashchange', refreshUnlessSigningIn);
document.addEventListener('visibilitychange', refreshUnlessSigningIn);
refresh();
