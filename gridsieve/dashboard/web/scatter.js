// Recordings as points, coloured by verdict. A click opens the nearest.
import { chart, colour, line, scale, ticks, write } from "canvas";
import { rounded } from "i18n";
import { go } from "route";

const [LEFT, BOTTOM, EDGE, REACH] = [44, 38, 10, 8];
const BACK_TO_FRONT = ["duplicate", "junk", "disturbance", "representative"];

function extent(points, column) {
  const values = points.map((point) => point[column]);
  const [low, high] = values.length ? [Math.min(...values), Math.max(...values)] : [0, 1];
  const margin = 0.03 * (high - low) || 1;
  return [low - margin, high + margin];
}

/** A point is an id and then its coordinates. Each axis is a column of those, and its name. */
export function scatter(label, [across, acrossName], [up, upName], hidden) {
  let [points, drawn] = [{}, []];
  const canvas = chart(340, label, (context, width, height) => {
    const all = Object.values(points).flat();
    const [xs, ys, floor] = [extent(all, across), extent(all, up), height - BOTTOM];
    const [x, y] = [scale(...xs, LEFT, width - EDGE), scale(...ys, floor, 22)];
    for (const tick of ticks(...xs, width / 90)) {
      line(context, "grid", x(tick), 22, x(tick), floor);
      write(context, rounded(tick), x(tick), floor + 11, "center");
    }
    for (const tick of ticks(...ys, 5)) {
      line(context, "grid", LEFT, y(tick), width - EDGE, y(tick));
      write(context, rounded(tick), LEFT - 6, y(tick), "right");
    }
    write(context, acrossName, (LEFT + width) / 2, height - 8, "center");
    write(context, upName, LEFT, 10);
    drawn = [];
    for (const outcome of BACK_TO_FRONT.filter((one) => !hidden.has(one))) {
      const front = outcome === "representative" && points[outcome]?.length < 200;
      Object.assign(context, { fillStyle: colour(outcome), globalAlpha: front ? 1 : 0.65 });
      for (const point of points[outcome] ?? []) {
        drawn.push({ id: point[0], outcome, x: x(point[across]), y: y(point[up]) });
        context.beginPath();
        context.arc(x(point[across]), y(point[up]), front ? 3.2 : 2.2, 0, 2 * Math.PI);
        context.fill();
      }
    }
  });

  function nearest({ offsetX, offsetY }) {
    const distance = (point) => (point ? Math.hypot(point.x - offsetX, point.y - offsetY) : REACH);
    return drawn.reduce((best, point) => (distance(point) <= distance(best) ? point : best), null);
  }

  canvas.onpointermove = (event) => (canvas.style.cursor = nearest(event) ? "pointer" : "");
  canvas.onclick = (event) => {
    const point = nearest(event);
    if (point) go({ view: "dropped", verdict: point.outcome, recording: point.id });
  };
  return { canvas, show: (found) => ((points = found), canvas.repaint()) };
}
