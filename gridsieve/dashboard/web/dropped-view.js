// Every recording that raised no alarm of its own, with its reason and its waveform.
import { h, loader, note, put, reveal, searchBox, select } from "dom";
import { dateTime, said, t } from "i18n";
import { choices, outcomeBadge, OUTCOMES } from "names";
import { recordingPanel } from "recording";
import { go, link } from "route";
import { failure, source } from "source";

const PAGE = 100;
const IN_NO_ALARM = "junk,disturbance,unreadable";

export function droppedView() {
  const [controls, chips, pager, context] = [h("div.controls"), h("div.chips"), h("div.pager"), h("div")];
  const list = h("div.list", { id: "recordings" });
  const panel = recordingPanel({ onCorrected: loadList });
  const [load, loadOpen] = [loader(list, failure), loader(context, failure)];
  let [where, offset, searched, open] = [{}, 0];

  function row(one) {
    return h(
      "a.row",
      {
        href: link({ ...where, recording: one.id }),
        "data-id": one.id,
        "aria-current": one.id === open && "true",
      },
      h(
        "div.line",
        outcomeBadge(one.verdict),
        h("strong", one.device || one.source),
        one.correction && "✎",
        source.hasWaveform?.(one.id) && "∿",
        h("time", dateTime(one.time)),
      ),
      h("div.small", said(one.reason)),
    );
  }

  function turn(by) {
    offset += by;
    list.scrollTop = 0;
    loadList();
  }

  function loadList() {
    const { verdict, head = "", device = "", text = "" } = where;
    const search = { verdicts: verdict || IN_NO_ALARM, head, device, text, offset, limit: PAGE };
    load(source.recordings(search), ({ total, rows, held }) => {
      put(
        pager,
        h("span", t("{0}–{1} of {2}", Math.min(total, offset + 1), offset + rows.length, total)),
        h("button", { disabled: !offset, onclick: () => turn(-PAGE) }, t("Newer")),
        h("button", { disabled: offset + PAGE >= total, onclick: () => turn(PAGE) }, t("Older")),
      );
      if (!open && rows.length) show((rows.find((one) => source.hasWaveform?.(one.id)) ?? rows[0]).id);
      return [
        !source.served && note(t("∿ marks the recordings whose waveform is in this report.")),
        held &&
          note(
            t("This report holds {0} of the {1} recordings. `gridsieve dashboard` shows them all.", ...held),
          ),
        rows.length ? rows.map(row) : note(t("No recording matches.")),
      ];
    });
  }

  function show(id) {
    open = id;
    panel.show(null);
    loadOpen(id ? source.item("recording", id) : Promise.resolve(), (one) => {
      panel.show(one);
      if (where.recording) reveal(panel.element);
      return one?.event && h("p.notice", h("a", { href: link({ event: one.event }) }, t("Open its alarm")));
    });
  }

  function drawControls() {
    const change = (values) => go({ ...where, recording: "", ...values });
    const chip = (key, text) =>
      where[key] &&
      h("button.chip", { title: t("Clear filters"), onclick: () => change({ [key]: "" }) }, text, " ×");
    put(chips, chip("head", said(where.head ?? "")), chip("device", where.device));
    if (controls.contains(document.activeElement)) return;
    put(
      controls,
      searchBox(t("Search device, file or reason"), where.text, (text) => change({ text })),
      select(t("Verdict"), choices(t("All in no alarm"), OUTCOMES), where.verdict, (verdict) =>
        change({ verdict, head: "" }),
      ),
    );
  }

  return {
    element: h(
      "div.split",
      h("aside", controls, chips, list, pager),
      h("article.detail", context, h("section.card", panel.element)),
    ),
    open(route) {
      where = route;
      const search = link({ ...route, recording: "" });
      if (search !== searched) [searched, offset, list.scrollTop] = [search, 0, 0];
      drawControls();
      show(route.recording);
      loadList();
    },
    // Later pages hold still, so that an engineer can work through them.
    refresh: () => searched && !offset && !list.scrollTop && loadList(),
  };
}
