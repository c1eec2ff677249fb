// The alarms as the page knows them, kept up to date, and which of them the dispatcher has yet to look at.
import { localTime, storedForTab } from "i18n";
import { source } from "source";

const POLL_MS = 1000;
export const SEVERITIES = ["low", "medium", "high", "critical"];
export const rank = (alarm) => SEVERITIES.indexOf(alarm.severity);

export const store = {
  alarms: new Map(),
  /** Ids of the alarms that were raised, or grew worse, while the page was open. */
  unseen: new Set(),
  state: { warnings: [], loading: true, recordings: 0 },
  /** When the server last answered, if it has stopped answering. */
  lostAt: null,
  loggedOut: false,
};

export const active = () => [...store.alarms.values()].filter((alarm) => alarm.status === "active");

const listeners = [];
/** `listener({changed, raised})` is called after every poll. */
export const subscribe = (listener) => listeners.push(listener);

/** What was unseen when this tab was last reloaded, and has not been listed again yet. */
const carried = new Set(JSON.parse(storedForTab.get("unseen")));

function notify(news) {
  listeners.forEach((listener) => listener(news));
  if (news.changed) storedForTab.set("unseen", JSON.stringify([...carried, ...store.unseen]));
}

export function markSeen(ids) {
  if ([...ids].filter((id) => store.unseen.delete(id) || carried.delete(id)).length) notify({ changed: true });
}

let since = { session: "", position: 0 };
let answeredAt = new Date();
let watching = false;
/** After a server's restart, the alarms that it has not listed again yet. */
let unconfirmed = new Set();

function forget(id) {
  store.unseen.delete(id);
  return store.alarms.delete(id);
}

function accept(alarm) {
  const earlier = store.alarms.get(alarm.id);
  const standing = alarm.status === "active";
  const news = watching && standing && (earlier?.status !== "active" || rank(alarm) > rank(earlier));
  store.alarms.set(alarm.id, { ...alarm, received: alarm.received_s && localTime(alarm.received_s) });
  unconfirmed.delete(alarm.id);
  if (carried.delete(alarm.id) || news) store.unseen.add(alarm.id);
  if (!standing) store.unseen.delete(alarm.id);
  return news;
}

function take({ alarms, ...state }) {
  if (state.session !== since.session) unconfirmed = new Set(store.alarms.keys());
  since = { session: state.session, position: state.position };
  // A server that is reading the day back passes through revisions that this page has left behind.
  const fresh = state.loading
    ? alarms.filter((one) => !(one.revision < store.alarms.get(one.id)?.revision))
    : alarms;
  const raised = fresh.filter(accept).length > 0;
  const gone = (alarm) => (unconfirmed.has(alarm.id) ? !state.loading : alarm.position < state.oldest);
  const expired = [...store.alarms.values()].filter(gone).filter((alarm) => forget(alarm.id));
  const changed = alarms.length + expired.length > 0 || state.loading !== store.state.loading;
  watching ||= !state.loading;
  if (watching) carried.clear();
  answeredAt = new Date();
  Object.assign(store, { state, lostAt: null, loggedOut: false });
  return { changed, raised };
}

let polling = Promise.resolve();

/** Asks for what has changed. Calls take turns, so that answers are taken in order. */
export function refresh() {
  const lost = (error) => {
    Object.assign(store, { lostAt: answeredAt, loggedOut: error.status === 401 });
    return {};
  };
  polling = polling.then(() => source.alarms(since).then(take, lost).then(notify)).catch(reportError);
  return polling;
}

export async function keepUpToDate() {
  await refresh();
  if (source.served) setTimeout(keepUpToDate, POLL_MS);
}
