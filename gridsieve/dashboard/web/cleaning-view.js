// How a day of recordings became a few alarms: the funnel, and where each recording lies in the atlas.
import { card, h, loader, note } from "dom";
import { number, said, t } from "i18n";
import { outcomeBadge } from "names";
import { link } from "route";
import { scatter } from "scatter";
import { failure, source } from "source";

const STEPS = [
  ["unreadable", "Readable"],
  ["junk", "Real grid events"],
  ["disturbance", "Recordings of faults"],
  ["duplicate", "One for each fault"],
];

function funnel({ recordings, alarms, verdicts }) {
  const bar = (kind, count) =>
    h(`span.bar.${kind}`, { style: { width: `${(100 * count) / (recordings || 1)}%` } });
  const stage = (name, left, ...bars) => [
    h("div.stage", h("strong", number(left)), name),
    h("div.track", bars),
  ];
  const reason = (verdict, [head, count]) =>
    h(
      "a",
      { href: link({ view: "dropped", verdict, head }) },
      h("span.number", number(count)),
      h("span", said(head)),
    );
  let left = recordings;
  const steps = STEPS.map(([verdict, name]) => {
    const { count, reasons } = verdicts[verdict];
    const others = count - reasons.reduce((sum, [, times]) => sum + times, 0);
    left -= count;
    const total = h(
      "a.removed",
      { href: link({ view: "dropped", verdict }) },
      h("span.number", count ? `−${number(count)}` : 0),
      outcomeBadge(verdict),
    );
    return [
      stage(
        t(name),
        left,
        bar(verdict === "duplicate" ? "representative" : "kept", left),
        count > 0 && bar(verdict, count),
      ),
      h(
        "div.why",
        total,
        reasons.map((one) => reason(verdict, one)),
        others > 0 && note(t("and {0} more", others)),
      ),
    ];
  });
  const fewer = recordings > alarms ? ` (−${number(100 - (100 * alarms) / recordings, 1)}%)` : "";
  return card(
    t("From {0} recordings to {1} alarms", recordings, alarms) + fewer,
    h(
      "div.funnel",
      { id: "funnel" },
      stage(t("Recordings"), recordings, bar("kept", recordings)),
      h("div"),
      steps,
    ),
  );
}

export function cleaningView() {
  const hidden = new Set();
  const plots = [
    scatter(t("PCA map"), [1, t("First component")], [2, t("Second component")], hidden),
    scatter(t("Decision graph"), [3, t("Density ρ")], [4, t("Distance to a denser point δ")], hidden),
  ];
  const [top, key] = [h("div"), h("div.legend")];
  const [loadFunnel, loadPlaces] = [loader(top, failure), loader(key, failure)];

  function toggle(outcome, event) {
    if (!hidden.delete(outcome)) hidden.add(outcome);
    event.currentTarget.setAttribute("aria-pressed", !hidden.has(outcome));
    plots.forEach((plot) => plot.canvas.repaint());
  }

  function showPlaces({ points, placed }) {
    plots.forEach((plot) => plot.show(points));
    const present = Object.keys(points).filter((outcome) => points[outcome].length);
    const button = (outcome) =>
      h(
        "button.quiet",
        {
          "data-id": outcome,
          "aria-pressed": String(!hidden.has(outcome)),
          onclick: (event) => toggle(outcome, event),
        },
        outcomeBadge(outcome),
      );
    const drawn = present.reduce((sum, outcome) => sum + points[outcome].length, 0);
    return [
      present.map(button),
      note(t("{0} of {1} recordings are drawn. Click a point to open it.", drawn, placed)),
    ];
  }

  return {
    element: h(
      "div.sheet",
      top,
      h(
        "div.pair",
        card(t("PCA map"), note(t("Recordings that look alike lie close together.")), plots[0].canvas),
        card(
          t("Decision graph"),
          note(t("Upper right: the centre of a known kind. Upper left: unlike anything known.")),
          plots[1].canvas,
        ),
      ),
      key,
    ),
    refresh() {
      loadFunnel(source.item("view", "funnel"), funnel);
      loadPlaces(source.item("view", "places"), showPlaces);
    },
  };
}
