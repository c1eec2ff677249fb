// The list of alarms, beside the one that is open.
import { alarmDetail } from "alarm-detail";
import { h, note, put, putKeepingFocus, reveal, searchBox, select } from "dom";
import { clock, dateTime, number, t } from "i18n";
import { busName, choices, faultName, KINDS, sectionName, SEVERITY_NAMES, severityBadge, tags } from "names";
import { link } from "route";
import { active, markSeen, rank, SEVERITIES, store } from "store";

const PAGE = 100;
const NEAR_MS = 600_000;
const descending = (a, b) => (a < b) - (a > b);
// A device's clock may be years out, so live alarms go by their arrival. One that arrived before all
// that the server remembers, and is only listed for a later diagnosis, goes last.
const when = (alarm) => alarm.received ?? (store.state.live ? "" : alarm.last_time);
const newest = (a, b) =>
  b.received_s - a.received_s || descending(a.last_time, b.last_time) || descending(a.id, b.id);
const worst = (a, b) => rank(b) - rank(a) || newest(a, b);
const period = (name) => (alarm) => {
  if (!store.state.live) return name(when(alarm));
  return alarm.received ? t("Received {0}", name(when(alarm))) : t("Received earlier");
};
const hourOf = period((time) => `${time.slice(0, 10)} ${time.slice(11, 13)}:00`);
const ORDERS = {
  hour: {
    compare: (a, b) => descending(when(a).slice(0, 13), when(b).slice(0, 13)) || worst(a, b),
    group: hourOf,
  },
  newest: { compare: newest, group: hourOf },
  worst: { compare: worst, group: period((time) => time.slice(0, 10)) },
};
const ORDER_NAMES = { hour: "By hour, worst first", newest: "Newest first", worst: "Worst first" };
const NO_FILTER = { text: "", severity: "", kind: "", station: "" };
const filter = { ...NO_FILTER, order: "hour" };

function matching(alarms) {
  const words = filter.text.toLowerCase().split(/\s+/).filter(Boolean);
  const mentions = (alarm) =>
    [
      alarm.id,
      alarm.time,
      faultName(alarm),
      busName(alarm),
      alarm.section?.feeder,
      alarm.transformer,
      ...alarm.devices,
    ]
      .join(" ")
      .toLowerCase();
  return alarms
    .filter((alarm) =>
      ["severity", "kind", "station"].every((key) => !filter[key] || alarm[key] === filter[key]),
    )
    .filter((alarm) => words.every((word) => mentions(alarm).includes(word)));
}

function row(alarm, open) {
  const states = `${store.unseen.has(alarm.id) ? ".unseen" : ""}${alarm.called_junk ? ".faded" : ""}`;
  const near = Math.abs(Date.parse(alarm.last_time) - Date.parse(when(alarm))) < NEAR_MS;
  return h(
    `a.row.alarm.${alarm.severity}${states}`,
    {
      href: link({ event: alarm.id }),
      "data-id": alarm.id,
      "aria-current": open && "true",
      onclick: () => open && markSeen([alarm.id]),
    },
    h(
      "div.line",
      severityBadge(alarm.severity),
      h("strong", faultName(alarm)),
      h("time", clock(when(alarm))),
    ),
    h("div.where", alarm.section ? sectionName(alarm.section) : t("{0}, not located", busName(alarm))),
    h(
      "div.line.small",
      alarm.section && h("span", busName(alarm)),
      alarm.strikes > 1 && h("span", t("{0} strikes", alarm.strikes)),
      store.state.live && !near && h("span", t("Device time {0}", dateTime(alarm.last_time))),
      tags(alarm),
    ),
  );
}

export function alarmsView() {
  const [counts, controls, list] = [h("div.counts"), h("div.controls"), h("div.list", { id: "alarms" })];
  const detail = alarmDetail();
  let [limit, chosen, first, held, stations, revealed] = [PAGE];
  for (const type of ["pointerdown", "keydown", "wheel"])
    detail.element.addEventListener(type, () => (held = true), { passive: true });

  function change(values) {
    Object.assign(filter, values);
    limit = PAGE;
    list.scrollTop = 0;
    draw();
  }

  function drawControls(all) {
    const names = [...new Set([filter.station, ...all.map((alarm) => alarm.station)])].filter(Boolean).sort();
    if (names.join("\n") === stations || (stations != null && controls.contains(document.activeElement)))
      return;
    stations = names.join("\n");
    const everywhere = [["", t("All stations")], ...names.map((name) => [name, name])];
    put(
      controls,
      searchBox(t("Search station, feeder or device"), filter.text, (text) => change({ text })),
      select(t("Kind"), choices(t("All kinds"), KINDS), filter.kind, (kind) => change({ kind })),
      select(t("Station"), everywhere, filter.station, (station) => change({ station })),
      select(t("Order"), choices("", ORDER_NAMES).slice(1), filter.order, (order) => change({ order })),
    );
  }

  function drawCounts(all) {
    const tile = (severity) => {
      const on = filter.severity === severity;
      return h(
        `button.count.${severity}`,
        {
          "data-id": severity,
          "aria-pressed": String(on),
          onclick: () => change({ severity: on ? "" : severity }),
        },
        h("strong", number(all.filter((alarm) => alarm.severity === severity).length)),
        t(SEVERITY_NAMES[severity]),
      );
    };
    putKeepingFocus(counts, [...SEVERITIES].reverse().map(tile));
  }

  function filterNotice(all, found) {
    const hiddenNew = store.unseen.size - found.filter((alarm) => store.unseen.has(alarm.id)).length;
    const clear = () => ((stations = null), change(NO_FILTER));
    return h(
      `div.group${hiddenNew ? ".urgent" : ""}`,
      hiddenNew ? t("The filters hide {0} new", hiddenNew) : t("{0} of {1} alarms", found.length, all.length),
      h("button.quiet", { onclick: clear }, t("Clear filters")),
    );
  }

  function draw() {
    const [all, order] = [active(), ORDERS[filter.order]];
    const found = matching(all);
    const unseen = found.filter((alarm) => store.unseen.has(alarm.id)).sort(worst);
    const shown = [
      ...unseen,
      ...found.filter((alarm) => !store.unseen.has(alarm.id)).sort(order.compare),
    ].slice(0, limit);
    // An unattended page shows the top alarm. Once someone works in it, that must not change under them.
    if (!held) first = shown[0]?.id;
    const open = chosen ?? first;
    const seeAll = h(
      "button.quiet",
      { onclick: () => markSeen(unseen.map((alarm) => alarm.id)) },
      t("Mark all as seen"),
    );
    const heading = (alarm, at) => {
      if (at < unseen.length) return at === 0 && h("div.group.urgent", t("New"), seeAll);
      return (
        (at === unseen.length || order.group(alarm) !== order.group(shown[at - 1])) &&
        h("div.group", order.group(alarm))
      );
    };
    drawControls(all);
    drawCounts(all);
    putKeepingFocus(
      list,
      found.length < all.length && filterNotice(all, found),
      shown.map((alarm, at) => [heading(alarm, at), row(alarm, alarm.id === open)]),
      !all.length && note(store.state.loading ? t("Loading…") : t("No alarms.")),
      found.length > limit &&
        h(
          "button.more",
          { onclick: () => ((limit += 2 * PAGE), draw()) },
          t("Show more ({0} left)", found.length - limit),
        ),
    );
    detail.show(open);
    if (chosen !== revealed && store.alarms.has(chosen)) reveal(detail.element);
    if (!store.state.loading) revealed = chosen;
  }

  return {
    element: h("div.split", h("aside", counts, controls, list), detail.element),
    open({ event }) {
      [chosen, held] = [event, false];
      markSeen([event]);
      draw();
    },
    alarmsChanged: draw,
    refresh: detail.refresh,
  };
}
