// A bus and its feeders as a single-line diagram, with the faulted section marked.
import { h, svg } from "dom";
import { t } from "i18n";

const [ROW, TOP, LETTER, MOST_LETTERS] = [40, 28, 6.6, 28];
const MOST_INDICATORS = 60;
const BOLT = "M3 -13 L-7 2 H-1 L-3 13 L7 -3 H1 Z";

const shorten = (name) => (name.length > MOST_LETTERS ? `…${name.slice(1 - MOST_LETTERS)}` : name);
const widthOf = (text) => LETTER * [...text].reduce((sum, letter) => sum + (letter > "\u2e7f" ? 1.7 : 1), 0);

/** Indicators come each after its parent. A line goes straight on to its first child, and the others branch off below. */
function layOut(indicators, faultedFeeder) {
  const nodes = new Map();
  const heads = [];
  for (const indicator of indicators) {
    const parent = nodes.get(indicator.parent);
    const node = { ...indicator, parent, children: [], depth: parent ? parent.depth + 1 : 0 };
    (parent?.children ?? heads).push(node);
    nodes.set(node.device, node);
  }
  const byName = (a, b) => a.device.localeCompare(b.device, "en", { numeric: true });
  heads.sort((a, b) => (b.feeder === faultedFeeder) - (a.feeder === faultedFeeder) || byName(a, b));
  let rows = 0;
  for (const pending = heads.reverse(); pending.length;) {
    const node = pending.pop();
    node.row = node.children.length ? rows : rows++;
    pending.push(...node.children.sort(byName).reverse());
  }
  return { nodes, rows };
}

/** The devices whose outgoing lines are in the section. */
function inside(nodes, section) {
  const found = new Set(nodes.has(section?.after) ? [nodes.get(section.after)] : []);
  for (const node of found)
    node.children.filter((child) => !section.before.includes(child.device)).forEach(found.add, found);
  return found;
}

function upstream(node) {
  const found = new Set();
  for (; node; node = node.parent) found.add(node);
  return found;
}

function sideOf(device, alarm) {
  if (alarm.section?.on_path.includes(device)) return "on";
  if (alarm.section?.off_path.includes(device)) return "off";
  return alarm.devices.includes(device) ? "heard" : "silent";
}

function diagram(indicators, alarm, onPick) {
  const { nodes, rows } = layOut(indicators, alarm.section?.feeder);
  const all = [...nodes.values()];
  const widest = (names) => names.reduce((most, name) => Math.max(most, widthOf(shorten(name))), 0);
  const step = Math.max(120, widest(all.map((node) => node.device)) + 30);
  const bus = widest(all.map((node) => node.feeder)) + 14;
  const start = bus + step / 2;
  const [x, y] = [(node) => start + node.depth * step, (node) => TOP + node.row * ROW];
  const faulted = inside(nodes, alarm.section);
  const fed = upstream(nodes.get(alarm.section?.after));

  const lineTo = (node) => {
    const from = node.parent
      ? `M${x(node.parent)} ${y(node.parent)} H${x(node) - step / 2} V${y(node)}`
      : `M${bus} ${y(node)}`;
    return [`${from} H${x(node)}`, faulted.has(node.parent) ? "faulted" : fed.has(node) ? "fed" : ""];
  };
  const tail = (node) => [
    `M${x(node)} ${y(node)} h${step * (faulted.has(node) ? 0.8 : 0.3)}`,
    faulted.has(node) ? "faulted" : "",
  ];
  const lines = [...all.map(lineTo), ...all.filter((node) => !node.children.length).map(tail)];
  const drawn = (kind) =>
    lines.filter((line) => line[1] === kind).map(([d]) => svg(`path.wire.${kind}`, { d }));
  const marker = (node) =>
    svg(
      `g.indicator.${sideOf(node.device, alarm)}`,
      { transform: `translate(${x(node)} ${y(node)})`, onclick: () => onPick(node.device) },
      svg("title", node.device),
      svg("circle", { r: 6.5 }),
      svg("text", { y: -12 }, shorten(node.device)),
    );
  const [after] = faulted;
  const [width, height] = [
    start + (all.reduce((most, node) => Math.max(most, node.depth), 0) + 0.9) * step,
    TOP + rows * ROW - 18,
  ];
  return svg(
    "svg.feeder",
    {
      viewBox: `0 0 ${width} ${height}`,
      role: "img",
      "aria-label": t("Feeder diagram"),
      style: { maxWidth: `${1.1 * width}px`, minWidth: `${0.75 * width}px` },
    },
    ["", "fed", "faulted"].map(drawn),
    svg("path.busbar", { d: `M${bus} 8 V${height - 4}` }),
    all
      .filter((node) => !node.parent)
      .map((node) => svg("text.name", { x: bus - 9, y: y(node) + 4 }, shorten(node.feeder))),
    all.map(marker),
    after && svg("path.bolt", { d: BOLT, transform: `translate(${x(after) + step / 2} ${y(after)})` }),
  );
}

function legend() {
  const keys = [
    ["on", t("Saw the fault beyond it")],
    ["off", t("Saw it elsewhere")],
    ["heard", t("Heard it, no direction")],
    ["silent", t("Silent")],
  ];
  return h(
    "p.legend",
    h("span", h("span.stretch"), t("Faulted section")),
    keys.map(([side, text]) => h("span", h(`span.dot.${side}`), text)),
  );
}

function centreOnFault(frame) {
  const [bolt, box] = [frame.querySelector(".bolt")?.getBoundingClientRect(), frame.getBoundingClientRect()];
  if (bolt) frame.scrollBy(bolt.x - box.x - box.width / 2, bolt.y - box.y - box.height / 2);
}

/** On a large bus, the faulted feeder is drawn alone until the rest is asked for. */
export function feederDiagram(indicators, alarm, onPick) {
  const own = indicators.filter((indicator) => indicator.feeder === alarm.section?.feeder);
  const alone = indicators.length > MOST_INDICATORS && own.length > 0;
  const frame = h("div.scroll", diagram(alone ? own : indicators, alarm, onPick));
  requestAnimationFrame(() => centreOnFault(frame));
  const showAll = (event) => {
    frame.replaceChildren(diagram(indicators, alarm, onPick));
    event.target.remove();
  };
  return [frame, legend(), alone && h("button", { onclick: showAll }, t("Show the whole bus"))];
}
