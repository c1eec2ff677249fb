// What the charts share: a sharp canvas that follows its size, the theme's colours, and axes.
import { h } from "dom";

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** A canvas of this height. `paint(context, width, height)` is called on a resize and by `canvas.repaint()`. */
export function chart(height, label, paint) {
  const canvas = h("canvas.chart", { role: "img", "aria-label": label, style: { height: `${height}px` } });
  canvas.repaint = () => {
    const width = canvas.clientWidth;
    if (!width) return;
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `11px ${getComputedStyle(canvas).fontFamily}`;
    context.textBaseline = "middle";
    paint(context, width, height);
  };
  new ResizeObserver((_, observer) =>
    canvas.isConnected ? canvas.repaint() : observer.disconnect(),
  ).observe(canvas);
  return canvas;
}

/** Maps values onto pixels; `.invert` goes back. */
export function scale(low, high, from, to) {
  const factor = (to - from) / (high - low || 1);
  return Object.assign((value) => from + (value - low) * factor, {
    invert: (pixel) => low + (pixel - from) / factor,
  });
}

/** About `count` round values from low to high. */
export function ticks(low, high, count) {
  if (!(high > low)) return [low];
  const rough = (high - low) / Math.max(1, count);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= 0.75 * rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, at) => (first + at) * step + 0);
}

export function line(context, name, x0, y0, x1, y1, dashes = []) {
  context.strokeStyle = colour(name);
  context.lineWidth = 1;
  context.setLineDash(dashes);
  context.stroke(
    new Path2D(
      `M${Math.round(x0) + 0.5} ${Math.round(y0) + 0.5} L${Math.round(x1) + 0.5} ${Math.round(y1) + 0.5}`,
    ),
  );
  context.setLineDash([]);
}

/** Returns the text's width. */
export function write(context, text, x, y, align = "left", name = "muted") {
  Object.assign(context, { textAlign: align, fillStyle: colour(name) });
  context.fillText(text, x, y);
  return context.measureText(text).width;
}
