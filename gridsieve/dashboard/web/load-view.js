// Alarm load before and after cleaning, in the terms of ISA-18.2, and the indicators to send a crew to.
import { chart, colour, line, scale, ticks, write } from "canvas";
import { card, h, loader, note, table } from "dom";
import { duration, number, percent, said, t } from "i18n";
import { link } from "route";
import { failure, source } from "source";

const [LEFT, RIGHT, AXIS, PERIOD_S] = [44, 10, 22, 600];
const LABEL_EVERY_H = [1 / 6, 0.5, 1, 2, 3, 6, 12, 24, 48, 168, 720, 2160, 8760, 87_600];

function figures(load, floodAbove) {
  const share = (side) => side.flood_periods / load.periods;
  const rows = [
    [
      t("Alarms in 10 minutes, on average"),
      (side) => number(side.mean, 2),
      (side) => side.mean <= 2,
      t("about 1, at most 2"),
    ],
    [
      t("Most alarms in 10 minutes"),
      (side) => number(side.peak),
      (side) => side.peak <= floodAbove,
      t("at most {0}", floodAbove),
    ],
    [
      t("Time in flood (over {0} in 10 minutes)", floodAbove),
      (side) => `${percent(share(side))} · ${t("{0} min", (side.flood_periods * PERIOD_S) / 60)}`,
      (side) => share(side) < 0.01,
      t("under 1%"),
    ],
  ];
  const cell = (side, text, met) =>
    h(`td.figure.${met(side) ? "good" : "bad"}`, met(side) ? "✓ " : "✗ ", text(side));
  return table(
    ["", t("Before: every recording"), t("After: gridsieve's alarms"), t("ISA-18.2, for one operator")],
    rows.map(([name, text, met, aim]) =>
      h("tr", h("td", name), cell(load.before, text, met), cell(load.after, text, met), h("td", aim)),
    ),
  );
}

function timeAxis(context, load, x, floor, width) {
  const span = load.before.bars.length * load.bar_ms;
  const every =
    3_600_000 * (LABEL_EVERY_H.find((hours) => span / (hours * 3_600_000) < width / 90) ?? 876_000);
  for (let time = Math.ceil(load.start_ms / every) * every; time < load.start_ms + span; time += every) {
    const [date, rest] = new Date(time).toISOString().split("T");
    const at = x((time - load.start_ms) / load.bar_ms);
    line(context, "muted", at, floor, at, floor + 4);
    write(context, rest.startsWith("00:00") ? date : rest.slice(0, 5), at, floor + 14, "center");
  }
}

/** Before rises from the axis and after is drawn over it, on one scale. */
function loadChart(load, floodAbove) {
  const canvas = chart(230, t("Alarms in 10 minutes"), (context, width, height) => {
    const [floor, most] = [height - AXIS, 1.08 * Math.max(floodAbove, load.before.peak, load.after.peak)];
    const [x, y] = [scale(0, load.before.bars.length, LEFT, width - RIGHT), scale(0, most, floor, 6)];
    for (const tick of ticks(0, most, 4)) {
      line(context, "grid", LEFT, y(tick), width - RIGHT, y(tick));
      write(context, number(tick), LEFT - 6, y(tick), "right");
    }
    for (const [side, name] of [
      [load.before, "kept"],
      [load.after, "representative"],
    ]) {
      context.fillStyle = colour(name);
      side.bars.forEach(
        (count, at) =>
          count && context.fillRect(x(at), floor, 0.85 * (x(1) - x(0)), Math.min(-2, y(count) - floor)),
      );
    }
    line(context, "critical", LEFT, y(floodAbove), width - RIGHT, y(floodAbove), [5, 4]);
    timeAxis(context, load, x, floor, width);
  });
  const legend = h(
    "p.legend",
    h("span", h("span.dot.kept"), t("Before: every recording")),
    h("span", h("span.dot.representative"), t("After: gridsieve's alarms")),
    h("span", h("span.stretch.dashed"), t("Flood")),
    load.bar_ms > PERIOD_S * 1000 &&
      h("span", t("Each bar is the worst 10 minutes in {0}.", duration(load.bar_ms / 1000))),
    load.before.untimed > 0 &&
      h(
        "span",
        t(
          "Not counted, as their time is unknown or far from the rest: {0} recordings, {1} alarms.",
          load.before.untimed,
          load.after.untimed,
        ),
      ),
  );
  return [canvas, legend];
}

function maintenanceList({ devices, failing, failures }) {
  if (!devices.length) return note(t("No indicator has sent junk or an unreadable file."));
  const [most] = devices.map((one) => one.junk + one.unreadable);
  const count = (value) => h("td.number", value ? number(value) : "–");
  const row = (one) =>
    h(
      "tr",
      h(
        "td",
        h("a", { href: link({ view: "dropped", device: one.device }), "data-id": one.device }, one.device),
      ),
      h("td", one.station),
      h(
        "td.share",
        h("span.bar.junk", { style: { width: `${(60 * (one.junk + one.unreadable)) / most}px` } }),
        percent((one.junk + one.unreadable) / failures),
      ),
      [one.junk, one.chatter, one.unreadable, one.recordings].map(count),
      h("td", said(one.reason)),
    );
  const headings = [
    "Indicator",
    "Station",
    "Share of all failures",
    "Junk",
    "Chattering",
    "Unreadable",
    "Recordings",
    "Commonest cause",
  ];
  return [
    note(
      t(
        "The worst {0} of {1} failing indicators. Chattering counts junk that came three or more times in a minute.",
        devices.length,
        failing,
      ),
    ),
    h(
      "div.scroll.maintenance",
      { id: "maintenance" },
      table(
        headings.map((heading) => t(heading)),
        devices.map(row),
      ),
    ),
  ];
}

export function loadView() {
  const element = h("div.sheet");
  const show = loader(element, failure);
  const render = ({ load, flood_above: floodAbove, maintenance }) => [
    card(
      t("Alarm load"),
      load
        ? [h("div.scroll", { id: "load" }, figures(load, floodAbove)), loadChart(load, floodAbove)]
        : note(t("No recordings yet.")),
    ),
    card(t("Maintenance list"), maintenanceList(maintenance)),
  ];
  return { element, refresh: () => show(source.item("view", "load"), render) };
}
