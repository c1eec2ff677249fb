// Waveforms on one time axis. Drag to zoom in, Shift and drag to move, double-click to see all.
import { chart, colour, line, scale, ticks, write } from "canvas";
import { h, note } from "dom";
import { number, rounded, t } from "i18n";

const [LEFT, RIGHT, TITLE, AXIS] = [52, 10, 22, 20];
const QUANTITIES = {
  voltage: "Phase voltages",
  line_voltage: "Line voltages",
  current: "Phase currents",
  residual_voltage: "Residual voltage",
  residual_current: "Residual current",
  other: "Other channel",
};
const heightOf = (panel) =>
  TITLE + Math.round(Math.max(800, innerHeight) * (panel.traces.length > 1 ? 0.115 : 0.065));
const colourOf = (trace) => ({ a: "phase-a", b: "phase-b", c: "phase-c" })[trace.role[1]] ?? "residual";

function unpack({ bits, count, times_ms: given, panels }) {
  const gap = 2 ** bits - 1;
  const even = (_, at) => given[0] + ((given[1] - given[0]) * at) / Math.max(1, count - 1);
  const decode = ({ low, high }, trace) => {
    const bytes = Uint8Array.from(atob(trace.levels), (letter) => letter.charCodeAt(0));
    const levels = bits === 8 ? bytes : new Uint16Array(bytes.buffer);
    return Float64Array.from(levels, (level) =>
      level === gap ? NaN : low + ((high - low) * level) / (gap - 1),
    );
  };
  return {
    times: given.length === count ? given : Array.from({ length: count }, even),
    panels: panels.map((panel) => ({
      ...panel,
      traces: panel.traces.map((trace) => ({ ...trace, values: decode(panel, trace) })),
    })),
  };
}

function indexAt(times, time) {
  const found = times.findIndex((one) => one >= time);
  return found < 0 ? times.length - 1 : found;
}

function range(panel, first, last) {
  let [low, high] = [Infinity, -Infinity];
  for (const { values } of panel.traces) {
    for (let at = first; at <= last; at++) {
      if (values[at] < low) low = values[at];
      if (values[at] > high) high = values[at];
    }
  }
  if (low > high) return [-1, 1];
  const margin = 0.06 * (high - low) || Math.abs(high) || 1;
  return [low - margin, high + margin];
}

function paintPanel(context, panel, { times, first, last, x, top, width, height, cursor }) {
  const bottom = top + height;
  const [low, high] = range(panel, first, last);
  const y = scale(low, high, bottom, top + TITLE);
  for (const tick of ticks(low, high, panel.traces.length > 1 ? 4 : 3)) {
    line(context, "grid", LEFT, y(tick), width - RIGHT, y(tick));
    write(context, rounded(tick), LEFT - 6, y(tick), "right");
  }
  let at =
    LEFT +
    16 +
    write(
      context,
      t(QUANTITIES[panel.quantity]) + (panel.unit && ` (${panel.unit})`),
      LEFT,
      top + 13,
      "left",
      "text",
    );
  context.save();
  context.clip(new Path2D(`M${LEFT} ${top} H${width - RIGHT} V${bottom} H${LEFT} Z`));
  for (const trace of panel.traces) {
    const reading =
      cursor == null ? "" : ` ${Number.isNaN(trace.values[cursor]) ? "–" : rounded(trace.values[cursor])}`;
    at += Math.max(76, 12 + write(context, trace.name + reading, at, top + 13, "left", colourOf(trace)));
    context.beginPath();
    for (let sample = first; sample <= last; sample++) {
      const joined = sample > first && !Number.isNaN(trace.values[sample - 1]);
      context[joined ? "lineTo" : "moveTo"](x(times[sample]), y(trace.values[sample]));
    }
    Object.assign(context, { strokeStyle: colour(colourOf(trace)), lineWidth: 1.2, lineJoin: "round" });
    context.stroke();
  }
  context.restore();
  return bottom;
}

/** `closer(from, to)` fetches a stretch in more detail, where the whole had to be thinned. */
export function waveformPlot(waveform, closer) {
  const [whole, [start, end]] = [unpack(waveform), waveform.span_ms];
  const heights = whole.panels.map(heightOf);
  const height = heights.reduce((sum, one) => sum + one, AXIS);
  let [data, from, to] = [whole, start, end];
  let x, pointer, drag, timer;

  const canvas = chart(height, t("Waveforms"), (context, width) => {
    const { times, panels } = data;
    const [first, last, floor] = [Math.max(0, indexAt(times, from) - 1), indexAt(times, to), height - AXIS];
    x = scale(from, to, LEFT, width - RIGHT);
    for (const tick of ticks(from, to, width / 110)) {
      line(context, "grid", x(tick), floor, x(tick), floor + 4);
      if (x(tick) < width - 24) write(context, `${number(tick, 3)} ms`, x(tick), floor + 13, "center");
    }
    const cursor = pointer == null ? null : indexAt(times, x.invert(pointer));
    panels.reduce(
      (top, panel, at) =>
        paintPanel(context, panel, { times, first, last, x, top, width, height: heights[at], cursor }),
      0,
    );
    const trigger = waveform.trigger_ms;
    if (trigger > from && trigger < to) line(context, "muted", x(trigger), TITLE, x(trigger), floor, [3, 4]);
    if (cursor != null) {
      line(context, "text", x(times[cursor]), TITLE, x(times[cursor]), floor);
      write(context, `${number(times[cursor], 2)} ms`, width - RIGHT, 13, "right", "text");
    }
    context.fillStyle = colour("selection");
    if (drag && !drag.moving) context.fillRect(drag.pixel, TITLE, pointer - drag.pixel, floor - TITLE);
    canvas.dataset.window = `${from.toFixed(2)} ${to.toFixed(2)}`;
  });

  function look(low, high) {
    const span = Math.min(end - start, Math.max(high - low, 8000 / (waveform.rate_hz || 10_000)));
    from = Math.max(start, Math.min(end - span, (low + high - span) / 2));
    to = from + span;
    if (from < data.times[0] || to > data.times.at(-1)) data = whole;
    canvas.repaint();
    clearTimeout(timer);
    if (waveform.thinned && closer) timer = setTimeout(sharpen, 200, from, to);
  }

  async function sharpen(low, high) {
    const found = await closer(low, high).catch(() => null);
    if (!found?.panels || low !== from || high !== to) return;
    data = unpack(found);
    canvas.repaint();
  }

  const zoom = (factor, at = (from + to) / 2) => look(at - (at - from) * factor, at + (to - at) * factor);
  const shift = (by) => look(from + by, to + by);
  const pixelOf = (event) => Math.max(LEFT, Math.min(canvas.clientWidth - RIGHT, event.offsetX));
  Object.assign(canvas, {
    onpointerdown(event) {
      canvas.setPointerCapture(event.pointerId);
      drag = { pixel: (pointer = pixelOf(event)), moving: event.shiftKey };
    },
    onpointermove(event) {
      const before = pointer;
      pointer = pixelOf(event);
      if (drag?.moving) shift(x.invert(before) - x.invert(pointer));
      else canvas.repaint();
    },
    onpointerup() {
      const chosen =
        drag && !drag.moving && Math.abs(pointer - drag.pixel) > 4 && [drag.pixel, pointer].map(x.invert);
      drag = null;
      if (chosen) look(Math.min(...chosen), Math.max(...chosen));
    },
    onpointerleave() {
      [pointer, drag] = [];
      canvas.repaint();
    },
    ondblclick: () => look(start, end),
    onwheel(event) {
      if (!event.ctrlKey) return;
      event.preventDefault();
      zoom(event.deltaY > 0 ? 1.25 : 0.8, x.invert(pixelOf(event)));
    },
  });

  const button = (text, label, onclick) => h("button", { title: label, "aria-label": label, onclick }, text);
  return [
    canvas,
    h(
      "div.zoom",
      note(t("Drag to zoom in. The dashed line is the trigger.")),
      button("‹", t("Earlier"), () => shift((from - to) / 3)),
      button("›", t("Later"), () => shift((to - from) / 3)),
      button("+", t("Zoom in"), () => zoom(0.5)),
      button("−", t("Zoom out"), () => zoom(2)),
      button(t("All"), t("Show all"), () => look(start, end)),
    ),
    waveform.omitted > 0 && note(t("Channels not drawn: {0}", waveform.omitted)),
  ];
}
