// The strip that is always in sight: the tabs, the new alarms, and whether the page can be trusted.
import { h, put } from "dom";
import { duration, language, number, setLanguage, stored, t } from "i18n";
import { link } from "route";
import { source } from "source";
import { rank, store } from "store";

const TABS = {
  alarms: "Alarms",
  cleaning: "Cleaning",
  dropped: "Dropped",
  load: "Alarm load",
  transformers: "Transformers",
};
const WARNINGS = {
  kafka: ({ subject }) => [t("The feed has stopped: new alarms cannot reach this page."), subject],
  stopped: ({ subject, amount, stops_alarms }) => [
    stops_alarms
      ? t("The {0} worker has stopped: no new alarms are being raised.", t(subject))
      : t(
          "The {0} worker has stopped: alarms still arrive, but transformer diagnoses may be missing.",
          t(subject),
        ),
    amount > 0 && t("Messages waiting: {0}", amount),
  ],
  behind: ({ subject, amount }) => [t("The {0} worker is {1} behind.", t(subject), duration(amount))],
  quiet: ({ amount }) => [
    t("No recording has arrived for {0} or more. The feed may have stopped.", duration(amount * 60)),
  ],
  rescue: ({ subject }) => [t("A rescued alarm is stored, but not yet published."), subject],
  undecoded: ({ amount }) => [t("Messages that this page could not read: {0}", amount)],
  cut: ({ amount }) => [
    t("This report leaves out the {0} least severe alarms. events.csv lists them all.", amount),
  ],
};
const [fresh, status] = [h("span"), h("span")];
let [shown, audio] = [];

document.documentElement.dataset.theme = stored.get("theme") ?? "dark";

export function drawHeader(open, redraw) {
  const button = (id, text, act) => h("button.quiet", { id, onclick: () => (act(), redraw()) }, text);
  const { dataset } = document.documentElement;
  const dark = dataset.theme === "dark";
  const tab = ([view, text]) =>
    h("a", { href: link({ view }), "aria-current": view === open && "page" }, t(text));
  put(
    document.getElementById("top"),
    h("h1", "gridsieve"),
    h("nav", Object.entries(TABS).map(tab)),
    fresh,
    status,
    source.served && button("sound", audio ? t("Sound on") : t("Sound off"), toggleSound),
    button("theme", dark ? t("Light") : t("Dark"), () =>
      stored.set("theme", (dataset.theme = dark ? "light" : "dark")),
    ),
    button("language", language === "zh" ? "English" : "中文", () =>
      setLanguage(language === "zh" ? "en" : "zh"),
    ),
  );
  updateHeader();
}

export function updateHeader() {
  const warnings = currentWarnings();
  const unseen = [...store.unseen].map((id) => store.alarms.get(id)).sort((a, b) => rank(b) - rank(a));
  const state = stateOf(warnings);
  // Screen readers announce a warning each time that it is put there.
  const showing = JSON.stringify([
    language,
    warnings,
    unseen.length,
    unseen[0]?.id,
    unseen[0]?.severity,
    state,
  ]);
  if (showing === shown) return;
  shown = showing;
  document.title = `${warnings.length ? "⚠ " : ""}${unseen.length ? `(${number(unseen.length)}) ` : ""}gridsieve`;
  const [worst] = unseen;
  put(
    fresh,
    worst && h(`a.fresh.${worst.severity}`, { href: link({ event: worst.id }) }, t("{0} new", unseen.length)),
  );
  put(status, h(`span.status.${state[0]}`, state[1]));
  const banner = ([text, detail]) => h("p", h("strong", text), detail && h("span", detail));
  put(document.getElementById("warnings"), warnings.map(banner));
}

function currentWarnings() {
  if (store.loggedOut) return [[t("This page is no longer logged in, and shows no new alarms. Reload it.")]];
  if (!store.lostAt) return store.state.warnings.map((warning) => WARNINGS[warning.kind](warning));
  const since = store.lostAt.toTimeString().slice(0, 8);
  return [[t("No answer from the dashboard's server since {0}. New alarms cannot reach this page.", since)]];
}

function stateOf(warnings) {
  if (!source.served) return ["still", t("Report")];
  if (store.lostAt) return ["broken", t("Disconnected")];
  if (warnings.length) return ["broken", t("Needs attention")];
  if (store.state.loading) return ["still", t("Loading…")];
  return store.state.live ? ["live", t("Live")] : ["still", t("Replay: {0}", store.state.name)];
}

// Browsers allow sound only after a click, so it is off whenever the page is opened.
function toggleSound() {
  audio?.close();
  audio = audio ? null : new AudioContext();
  sound();
}

export function sound() {
  if (!audio) return;
  const [tone, gain] = [new OscillatorNode(audio, { frequency: 880 }), new GainNode(audio)];
  gain.gain
    .setValueAtTime(0.25, audio.currentTime)
    .exponentialRampToValueAtTime(0.001, audio.currentTime + 0.8);
  tone.connect(gain).connect(audio.destination);
  tone.start();
  tone.stop(audio.currentTime + 0.8);
}
