// One alarm: what it is, where to send the crew, its recordings, and the transformer that fed it.
import { readingCard } from "diagnoses";
import { card, facts, h, loader, note, put, putKeepingFocus } from "dom";
import { feederDiagram } from "feeder";
import { clock, dateTime, number, percent, t } from "i18n";
import { busName, faultName, PERSISTENCES, sectionName, severityBadge, tags } from "names";
import { recordingPanel } from "recording";
import { link } from "route";
import { failure, source } from "source";
import { store } from "store";

function fate(alarm) {
  if (alarm.status === "withdrawn")
    return h("p.notice", t("This alarm was withdrawn: it proved to be no fault."));
  const successor = h("a", { href: link({ event: alarm.merged_into }) }, t("Open that alarm"));
  return (
    alarm.status === "merged" && h("p.notice", t("This alarm proved to be part of another."), " ", successor)
  );
}

function summary(alarm) {
  const { section } = alarm;
  return [
    fate(alarm),
    h(
      `header.headline.${alarm.severity}`,
      h("div.line", severityBadge(alarm.severity), h("h2", faultName(alarm)), tags(alarm)),
      h("p.place", section ? sectionName(section) : t("{0}, not located", busName(alarm))),
      facts([
        [t("First struck"), dateTime(alarm.time)],
        [
          t("Last struck"),
          alarm.strikes > 1 && `${clock(alarm.last_time)} (${t("{0} strikes", alarm.strikes)})`,
        ],
        [t("Received"), alarm.received && dateTime(alarm.received)],
        [t("Lasted"), t(PERSISTENCES[alarm.persistence])],
        [t("Station / bus"), busName(alarm)],
        [t("Feeder"), section?.feeder],
        [t("Confidence in the place"), section && percent(section.confidence)],
        [t("Recordings"), number(alarm.recordings)],
      ]),
    ),
  ];
}

function transformer(alarm) {
  const diagnosed = [alarm.dga, alarm.pd].some((reading) => reading?.latest || reading?.follow_up);
  if (diagnosed)
    return h(
      "div.pair",
      ["dga", "pd"].map((kind) => readingCard(kind, alarm.transformer, alarm[kind])),
    );
  const why = alarm.transformer
    ? t("No gas sample or PD measurement of {0} is known.", alarm.transformer)
    : t("Nothing is known of the transformer that fed this fault.");
  return card(t("Transformer"), note(why));
}

export function alarmDetail() {
  const [head, feeder, picker, diagnosed] = [h("div"), h("div"), h("div.picker"), h("div")];
  const panel = recordingPanel({ onCorrected: () => loadRecordings() });
  const where = h("div.column", card(t("Where"), feeder), card(t("Recordings"), picker));
  const body = [head, h("div.pair.wide", where, h("section.card", panel.element)), diagnosed];
  const element = h("article.detail", { id: "detail" });
  const [loadFeeder, loadPicker] = [loader(feeder, failure), loader(picker, failure)];
  let alarm, recordings, picked, readings;

  function pickerRows() {
    const { on_path = [], off_path = [] } = alarm.section ?? {};
    const side = (device) => (on_path.includes(device) ? "on" : off_path.includes(device) ? "off" : "heard");
    const row = (one) =>
      h(
        "button.pick",
        {
          "data-id": one.id,
          title: one.device,
          "aria-current": one.id === picked && "true",
          onclick: () => pick(one),
        },
        h(`span.dot.${side(one.device)}`),
        h("span.name", one.device || one.source),
        one.correction && "✎",
        h("time", clock(one.time)),
      );
    const left = recordings.total - recordings.rows.length;
    return [
      recordings.rows.map(row),
      left > 0 && note(t("and {0} more", left)),
      !recordings.total && note(t("Loading…")),
    ];
  }

  function pick(one) {
    if (!one) return;
    picked = one.id;
    panel.show(one);
    putKeepingFocus(picker, pickerRows());
  }

  function loadRecordings() {
    loadPicker(source.item("recordings-of", alarm.id), (found) => {
      recordings = found;
      pick(found.rows.find((one) => one.id === picked) ?? found.rows[0]);
      return pickerRows();
    });
  }

  function drawFeeder() {
    const pickDevice = (device) => pick(recordings?.rows.find((one) => one.device === device));
    const unlisted = () =>
      note(
        t("No topology lists these devices, so the feeder cannot be drawn: {0}", alarm.devices.join(", ")),
      );
    const bus = alarm.bus_key ? source.item("bus", alarm.bus_key) : Promise.resolve();
    loadFeeder(bus, (indicators) => (indicators ? feederDiagram(indicators, alarm, pickDevice) : unlisted()));
  }

  function show(id) {
    const next = store.alarms.get(id);
    if (!next) {
      alarm = undefined;
      put(
        element,
        id &&
          note(
            store.state.loading
              ? t("Loading…")
              : t("This page does not hold the alarm {0}. It may be too old.", id),
          ),
      );
    }
    if (!next || next === alarm) return;
    if (next.id !== alarm?.id) {
      [recordings, picked, readings] = [];
      [feeder, picker].forEach((part) => put(part));
      panel.show(null);
      put(element, body).scrollTop = 0;
    }
    alarm = next;
    put(head, summary(alarm));
    drawFeeder();
    loadRecordings();
    const known = JSON.stringify([alarm.transformer, alarm.dga, alarm.pd]);
    if (known !== readings) put(diagnosed, transformer(alarm));
    readings = known;
  }

  // Verdicts travel apart from their alarm, and may be behind it.
  const refresh = () => alarm && recordings?.total !== alarm.recordings && loadRecordings();
  return { element, show, refresh };
}
