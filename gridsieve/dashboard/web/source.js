// Where the page's data comes from: a server, or the report that the page is part of.
import { note } from "dom";
import { said } from "i18n";

export const embedded = JSON.parse(document.getElementById("data").textContent);
const TIMEOUT_MS = 30_000;
const POLL_TIMEOUT_MS = 8000;

const address = (path, query) => `api/${path}?${new URLSearchParams(query)}`;

async function ask(url, options = {}, timeoutMs = TIMEOUT_MS) {
  const response = await fetch(url, { ...options, signal: AbortSignal.timeout(timeoutMs) }).catch(() => {
    throw new Error("the dashboard's server does not answer");
  });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response;
}

const json = async (...request) => (await ask(...request)).json();

const server = {
  served: true,
  alarms: (since) => json(address("alarms", since), {}, POLL_TIMEOUT_MS),
  recordings: (search) => json(address("recordings", search)),
  item: (kind, id, more = {}) => json(address(kind, { id, ...more })),
  correct: (correction) =>
    json("api/corrections", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(correction),
    }),
  async comtrade(id) {
    const response = await ask(address("comtrade", { id }));
    const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
    return new File([await response.blob()], name);
  },
};

function reportOf(report) {
  const dropped = Object.values(report.recording);
  const witnesses = Object.values(report["recordings-of"]).flatMap((found) => found.rows);
  const items = { ...report, view: report.views };
  items.recording = Object.fromEntries([...witnesses, ...dropped].map((row) => [row.id, row]));
  const every = Object.values(items.recording).sort((a, b) => (b.time ?? "").localeCompare(a.time ?? ""));
  const total = report.views.funnel.recordings;
  const held = every.length < total && [every.length, total];
  return {
    served: false,
    hasWaveform: (id) => Object.hasOwn(report.waveform, id),
    async alarms() {
      const alarms = Object.values(report.alarm);
      const amount = report.alarms_total - alarms.length;
      return { alarms, warnings: amount ? [{ kind: "cut", amount }] : [] };
    },
    async recordings({ verdicts, head, device, text, offset, limit }) {
      const [outcomes, words] = [verdicts.split(","), text.toLowerCase().split(/\s+/)];
      const rows = every.filter((row) => {
        const mentions = [row.source, row.reason, row.device, row.station].join(" ").toLowerCase();
        const chosen =
          outcomes.includes(row.verdict) &&
          (!head || row.head === head) &&
          (!device || row.device === device);
        return chosen && words.every((word) => mentions.includes(word));
      });
      return { total: rows.length, rows: rows.slice(offset, offset + limit), held };
    },
    async item(kind, id) {
      if (Object.hasOwn(items[kind], id)) return items[kind][id];
      throw new Error(
        "Left out to keep this report small. `gridsieve dashboard` on the replay's folder shows it.",
      );
    },
  };
}

export const source = embedded.report ? reportOf(embedded.report) : server;
export const failure = (error) => note(said(error.message));
