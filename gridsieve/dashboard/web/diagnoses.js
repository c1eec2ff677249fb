// A transformer's gases on Duval's triangle, and its partial discharges by phase.
import { chart, colour, line, scale, write } from "canvas";
import { card, h, loader, note, svg, table } from "dom";
import { duration, percent, rounded, said, t } from "i18n";
import { embedded, failure, source } from "source";

const [SIDE, LEFT, BASE] = [220, 30, 212];
const TITLES = { dga: "Dissolved gas", pd: "Partial discharge" };
const LABELLED_OUTSIDE = { PD: [-16, 2], T1: [20, -4], T2: [20, -4] };

function place([ch4, c2h4, c2h2]) {
  const total = ch4 + c2h4 + c2h2;
  return [LEFT + (SIDE * (c2h4 + ch4 / 2)) / total, BASE - (SIDE * Math.sin(Math.PI / 3) * ch4) / total];
}

function zone([name, corners]) {
  const points = corners.map(place);
  const [x, y] = [0, 1].map(
    (axis) =>
      points.reduce((sum, point) => sum + point[axis], 0) / points.length +
      (LABELLED_OUTSIDE[name]?.[axis] ?? 0),
  );
  return [
    svg(`polygon.zone.${name}`, { points: points.join(" ") }, svg("title", meaning(name))),
    svg("text", { x, y: y + 4 }, name),
  ];
}

function duvalTriangle(samples) {
  const zones = Object.entries(embedded.duval).map(zone);
  const mark = ([{ gases }, when]) => {
    const [cx, cy] = place([gases.CH4, gases.C2H4, gases.C2H2]);
    return Number.isFinite(cx) && svg(`circle.sample.${when}`, { cx, cy, r: 5 });
  };
  return svg(
    "svg.duval",
    { viewBox: "0 0 280 234", role: "img", "aria-label": t("Duval triangle") },
    [0, 1].map((layer) => zones.map((parts) => parts[layer])),
    [
      ["CH₄", 140, 12],
      ["C₂H₄", 252, 228],
      ["C₂H₂", 28, 228],
    ].map(([gas, x, y]) => svg("text.corner", { x, y }, gas)),
    samples.map(mark),
  );
}

function gasTable(samples) {
  const gases = [...new Set(samples.flatMap(([sample]) => Object.keys(sample.gases)))];
  const formula = (gas) => gas.replace(/\d/g, (digit) => "₀₁₂₃₄₅₆₇₈₉"[digit]);
  const cell = (ppm) => h("td.number", ppm == null ? "–" : rounded(ppm));
  const rows = gases.map((gas) =>
    h(
      "tr",
      h("td", formula(gas)),
      samples.map(([sample]) => cell(sample.gases[gas])),
    ),
  );
  return h("div.gases", table(["ppm", ...samples.map(([sample]) => sample.time.slice(0, 10))], rows));
}

function dischargePattern({ pattern, time }) {
  if (!pattern.length) return null;
  const canvas = chart(170, t("PD pattern"), (context, width, height) => {
    const [x, y] = [scale(0, 360, 8, width - 12), scale(0, pattern.length, height - 20, 4)];
    const degrees = 360 / pattern[0].length;
    for (const angle of [0, 90, 180, 270, 360]) {
      line(context, "grid", x(angle), 4, x(angle), y(0));
      write(context, `${angle}°`, x(angle), height - 8, "center");
    }
    line(context, "grid", x(0), y(0), x(360), y(0));
    for (let angle = 0; angle <= 360; angle += 5)
      context.lineTo(x(angle), y((pattern.length / 2) * (1 + 0.9 * Math.sin((angle * Math.PI) / 180))));
    context.strokeStyle = colour("muted");
    context.stroke();
    context.fillStyle = colour("discharge");
    pattern.forEach((cells, row) =>
      cells.forEach((level, column) => {
        context.globalAlpha = Math.sqrt(level / 255);
        context.fillRect(x(column * degrees), y(row + 1), x(degrees) - x(0), y(0) - y(1));
      }),
    );
  });
  return h("figure", canvas, h("figcaption", time.slice(0, 10)));
}

const meaning = (label) => (Object.hasOwn(embedded.meanings, label) ? said(embedded.meanings[label]) : "");
export const labelName = (kind, label) =>
  kind === "dga" ? [said(label), meaning(label)].filter(Boolean).join(" · ") : said(label);
export const danger = (diagnosis) => diagnosis.dangerous && h("span.tag.warn", t("Dangerous"));

function finding([diagnosis, when], reading) {
  const age =
    when === "after"
      ? t("after the fault")
      : reading.age_s != null && t("{0} before the fault", duration(reading.age_s));
  return h(
    "div.finding",
    h(
      "div.line",
      diagnosis.kind === "dga" && h(`span.dot.${when}`),
      h("strong", labelName(diagnosis.kind, diagnosis.label)),
      danger(diagnosis),
      when === "before" && reading.state === "stale" && h("span.tag.plain", t("Stale")),
    ),
    note(
      [
        diagnosis.time.slice(0, 10),
        age,
        diagnosis.confidence != null && t("confidence {0}", percent(diagnosis.confidence)),
      ]
        .filter(Boolean)
        .join(" · "),
    ),
    h("p", said(diagnosis.summary)),
  );
}

function methods([diagnosis]) {
  const answers = Object.entries(diagnosis.methods).map(([name, label]) =>
    h("tr", h("td", name), h("td", label ?? "–")),
  );
  return answers.length > 0 && h("details", h("summary", t("Each method's answer")), h("table", answers));
}

/** `reading` names the diagnoses `latest` and `follow_up` by their ids. */
export function readingCard(kind, transformer, reading) {
  const body = h("div.diagnosis");
  const named = [
    [reading?.latest, "before"],
    [reading?.follow_up, "after"],
  ].filter(([id]) => id);
  const found = Promise.all(named.map(async ([id, when]) => [await source.item("diagnosis", id), when]));
  loader(body, failure)(found, (samples) => {
    if (!samples.length) return note(t("None is known."));
    const pictures =
      kind === "dga"
        ? [duvalTriangle(samples), gasTable(samples)]
        : samples.map(([one]) => dischargePattern(one));
    return [
      h("div.pictures", pictures),
      samples.some(([one]) => one.label === "Normal") &&
        note(t("The triangle has no zone for normal gas, so a normal sample's place means nothing.")),
      samples.map((sample) => finding(sample, reading)),
      reading.change && h("p.notice", said(reading.change)),
      methods(samples.at(-1)),
    ];
  });
  return card(`${t(TITLES[kind])} · ${transformer}`, body);
}
