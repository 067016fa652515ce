import { createContext } from 'preact';
import { useContext, useEffect, useRef, useState } from 'preact/hooks';
import { call } from './api.js';

export const AppContext = createContext();

/** What every page shares: `tables`, `sources`, `unhealthy`, `range`, `setRange`, `refresh`, `openDialog` and `notify`. */
export const useApp = () => useContext(AppContext);

/**
 * Reads a path, or nothing while it is null. With `every`, it reads again that many milliseconds after each answer
 * while the page is visible. After a failure the last `data` stays beside the `error`. With a `body`, it is a POST.
 */
export function useQuery(path, { every, body, timeout } = {}) {
  const request = JSON.stringify([path, body]);
  const [state, setState] = useState({});
  const reader = useRef();

  useEffect(() => {
    const abort = new AbortController();
    let timer;
    let reads = 0;
    async function read() {
      clearTimeout(timer);
      const number = ++reads;
      const signal = timeout ? AbortSignal.any([abort.signal, AbortSignal.timeout(timeout)]) : abort.signal;
      const result = await call(body ? 'POST' : 'GET', path, body, signal).then((data) => ({ data }), (error) => ({ error }));
      if (number === reads && !abort.signal.aborted) {
        setState((last) => ({ request, data: last.request === request ? last.data : undefined, ...result }));
        schedule();
      }
    }
    function schedule() {
      timer = every && setTimeout(() => (document.hidden ? schedule() : read()), every);
    }
    reader.current = path && read;
    reader.current?.();
    return () => {
      abort.abort();
      clearTimeout(timer);
    };
  }, [request, every]);

  return { ...(state.request === request && state), reload: async () => reader.current?.() };
}

/** Wraps an async function as `run`, and tracks whether it is `busy`, and its `result` or `error`. */
export function useAction(action) {
  const [state, setState] = useState({});
  async function run(...parameters) {
    if (state.busy) {
      return;
    }
    setState({ busy: true });
    try {
      setState({ result: await action(...parameters) });
    } catch (error) {
      setState({ error });
    }
  }
  return { ...state, run, reset: () => setState({}) };
}

/** The segments of the address after `#/`, still percent-encoded. */
export function useRoute() {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const update = () => setHash(location.hash);
    addEventListener('hashchange', update);
    return () => removeEventListener('hashchange', update);
  }, []);
  return hash.split('/').slice(1);
}
