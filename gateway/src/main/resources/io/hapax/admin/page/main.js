// The console's frame: signing in, navigation, the connection to the gateway, and the page for each address.
import { html } from 'htm/preact';
import { render } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { ApiError, call, isLoginRefused, logIn } from './api.js';
import { urgentProblems } from './attention.js';
import { count, plainError } from './format.js';
import { GuardPage } from './guard.js';
import { AppContext, useAction, useQuery, useRoute } from './hooks.js';
import { Icon } from './icons.js';
import { decode, findTable } from './names.js';
import { OverviewPage } from './overview.js';
import { NewSourcePage } from './source-form.js';
import { SourcePage } from './source.js';
import { SourcesPage } from './sources.js';
import { TablePage } from './table.js';
import { TablesPage } from './tables.js';
import { Button, closeDialog, Failure, Field, Form, Notice, PageHeader, Spinner } from './ui.js';

const POLL_MILLIS = 2000;
const TOAST_MILLIS = 6000;

const Brand = () => html`<a class="brand" href="#/"><img src="/admin/page/icon.svg" alt="" width="26" height="26" />Hapax</a>`;

function SignIn({ onSignedIn }) {
  const [user, setUser] = useState('');
  const [password, setPassword] = useState('');
  const { run, busy, error } = useAction(async () => {
    logIn(user, password);
    await call('GET', '/admin/tables').catch((failure) => {
      throw isLoginRefused(failure) ? new Error('That user and password were not accepted.') : failure;
    });
    onSignedIn(user);
  });
  useEffect(() => document.querySelector('[name=user]').focus(), []);
  return html`
    <main class="sign-in">
      <${Brand} />
      <${Form} id="login" class="card stack" onSubmit=${run}>
        <div><h1>Sign in</h1><p class="hint">Use your ClickHouse account. You can see and change what its grants allow.</p></div>
        <${Field} label="User" name="user" autocomplete="username" required value=${user} onInput=${setUser} />
        <${Field} label="Password" name="password" type="password" autocomplete="current-password" value=${password} onInput=${setPassword} />
        <${Failure} error=${error} />
        <${Button} type="submit" kind="primary" busy=${busy}>Sign in<//>
      <//>
    </main>`;
}

function Page({ route: [section, name, tab], tables, sources }) {
  const missing = (parent, text) => html`<${PageHeader} title="Not found" parent=${parent}>${text}, or this account cannot see it.<//>`;
  if (section === 'tables' && name) {
    const table = findTable(tables, name);
    return table ? html`<${TablePage} key=${table.path} table=${table} tab=${tab} />` : missing('Tables', `${decode(name)} is not guarded`);
  }
  if (section === 'sources' && name) {
    const source = sources.find((any) => any.name === decode(name));
    return source ? html`<${SourcePage} key=${source.name} source=${source} tab=${tab} />` : missing('Sources', `There is no source ${decode(name)}`);
  }
  const page = new Map([['tables', TablesPage], ['guard', GuardPage], ['sources', SourcesPage], ['new-source', NewSourcePage]]).get(section);
  return html`<${page ?? OverviewPage} key=${name} segment=${name} />`;
}

function Navigation({ section, tables, sources }) {
  const problems = urgentProblems([...tables, ...sources]);
  const current = { tables: 'tables', guard: 'tables', sources: 'sources', 'new-source': 'sources' }[section] ?? '';
  const item = (target, icon, label, number, tone = '') => html`
    <a href="#/${target}" aria-current=${target === current ? 'page' : null}>
      <${Icon} name=${icon} />${label}${number > 0 && html`<span class="count ${tone}">${count(number)}</span>`}
    </a>`;
  return html`
    <nav aria-label="Main">
      ${item('', 'overview', 'Overview', problems.length, problems[0]?.tone)}
      ${item('tables', 'table', 'Tables', tables.length)}
      ${item('sources', 'source', 'Sources', sources.length)}
    </nav>`;
}

function Console({ user, onSignIn }) {
  const route = useRoute();
  const [dialog, openDialog] = useState(null);
  const [toast, setToast] = useState(null);
  const [range, setRange] = useState('15m');
  // The health call asks ClickHouse nothing, so it can be frequent and have a short timeout.
  const health = useQuery('/admin/health', { every: 1000, timeout: 3000 });
  const tableList = useQuery('/admin/tables', { every: POLL_MILLIS, timeout: 20_000 });
  const sourceList = useQuery('/admin/sources', { every: POLL_MILLIS, timeout: 20_000 });

  const loginRefused = isLoginRefused(tableList.error);
  useEffect(() => void (loginRefused && onSignIn()), [loginRefused]);
  useEffect(closeDialog, [route.join('/')]);
  useEffect(() => {
    const timer = setTimeout(setToast, TOAST_MILLIS, null);
    return () => clearTimeout(timer);
  }, [toast]);

  const app = {
    tables: tableList.data?.tables ?? [],
    sources: sourceList.data?.sources ?? [],
    range,
    setRange,
    openDialog,
    notify: (text, tone = 'good') => setToast({ text, tone }),
    refresh: () => Promise.all([tableList.reload(), sourceList.reload()]),
  };
  const listError = !loginRefused && (tableList.error ?? sourceList.error);
  const outage = health.error ?? listError;
  // A gateway that is still reading keys is unhealthy, but its figures are current.
  const stale = Boolean(listError || (health.error && !(health.error instanceof ApiError)));
  const loaded = tableList.data && sourceList.data;

  return html`
    <${AppContext.Provider} value=${{ ...app, unhealthy: Boolean(outage) }}>
      <div class="frame">
        <aside>
          <${Brand} />
          <${Navigation} section=${route[0]} ...${app} />
          <footer>
            <span class="connection ${outage ? 'bad' : 'good'}">${stale ? 'No current figures' : location.host}</span>
            <a href="/metrics" target="_blank">Metrics</a>
            <a href="/admin/openapi.yaml" target="_blank">API description</a>
            <${Button} id="account" kind="quiet" onClick=${user ? () => location.reload() : onSignIn}>${user ? `Sign out ${user}` : 'Sign in'}<//>
          </footer>
        </aside>
        <div class="content">
          <div id="outage" role="alert">
            ${outage && html`
              <${Notice} tone=${stale ? 'bad' : 'warn'} title=${plainError(outage.message)}>
                ${stale && loaded && 'What is shown may be old. '}The console keeps trying.
              <//>`}
          </div>
          <main class=${stale ? 'stale' : ''}>
            ${loaded ? html`<${Page} route=${route} ...${app} />` : !outage && html`<${Spinner} />`}
          </main>
        </div>
      </div>
      ${dialog}
      <div id="toast" role="status">${toast && html`<${Notice} tone=${toast.tone}>${toast.text}<//>`}</div>
    <//>`;
}

function App() {
  const [user, setUser] = useState(null);
  const [signingIn, setSigningIn] = useState(false);
  function signedIn(name) {
    setUser(name);
    setSigningIn(false);
  }
  return signingIn ? html`<${SignIn} onSignedIn=${signedIn} />` : html`<${Console} user=${user} onSignIn=${() => setSigningIn(true)} />`;
}

render(html`<${App} />`, document.getElementById('app'));
