// Opens the view that the address names, and keeps it and the header up to date.
import { alarmsView } from "alarms-view";
import { cleaningView } from "cleaning-view";
import { put } from "dom";
import { droppedView } from "dropped-view";
import { drawHeader, sound, updateHeader } from "header";
import { language } from "i18n";
import { loadView } from "load-view";
import { route } from "route";
import { keepUpToDate, store, subscribe } from "store";
import { transformersView } from "transformers-view";

// A view is {element, open(route), alarmsChanged(), refresh()}; all but `element` are optional.
const VIEWS = new Map([
  ["alarms", alarmsView],
  ["cleaning", cleaningView],
  ["dropped", droppedView],
  ["load", loadView],
  ["transformers", transformersView],
]);
const REFRESH_MS = 5000;
const LONGEST_CLICK_MS = 1000;
let name, view, refreshedAt, pressedAt, stale;

function open() {
  const wanted = VIEWS.has(route().view) ? route().view : "alarms";
  if (wanted !== name) {
    [name, view, refreshedAt] = [wanted, VIEWS.get(wanted)(), Date.now()];
    document.documentElement.lang = language === "zh" ? "zh-CN" : "en";
    drawHeader(name, redraw);
    put(document.getElementById("view"), view.element);
    view.refresh?.();
  }
  view.open?.(route());
}

function redraw() {
  name = null;
  open();
}

subscribe(({ changed, raised }) => {
  updateHeader();
  if (raised) sound();
  stale ||= changed;
  // Replacing a row between the press and the release would swallow the click.
  if (Date.now() - pressedAt < LONGEST_CLICK_MS) return;
  if (stale) view.alarmsChanged?.();
  stale = false;
  if (store.state.live && !store.lostAt && Date.now() - refreshedAt > REFRESH_MS) {
    refreshedAt = Date.now();
    view.refresh?.();
  }
});
addEventListener("pointerdown", () => (pressedAt = Date.now()));
addEventListener("pointerup", () => (pressedAt = 0));
addEventListener("hashchange", open);
open();
keepUpToDate();
