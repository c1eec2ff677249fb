// Every transformer's latest diagnoses, since one can be in danger with no line fault at all.
import { danger, labelName, readingCard } from "diagnoses";
import { h, loader, note, put, putKeepingFocus, searchBox } from "dom";
import { said, t } from "i18n";
import { link } from "route";
import { failure, source } from "source";

const MOST_ROWS = 300;
const KINDS = ["dga", "pd"];

function remarks(title, file, { total, rows }) {
  return (
    total > 0 &&
    h(
      "details",
      h("summary.group.urgent", title),
      rows.map(([source, text]) => h("div.row", h("strong", source), h("div.small", said(text)))),
      total > rows.length && note(t("And {0} more, in {1}", total - rows.length, file)),
    )
  );
}

export function transformersView() {
  const [list, detail] = [h("div.list", { id: "transformers" }), h("article.detail")];
  const load = loader(list, failure);
  let [known, text, chosen, showing] = [null, ""];

  function row(one, open) {
    const finding = (kind) =>
      one[kind] &&
      h(
        "div.line.small",
        h("span", labelName(kind, one[kind].label)),
        h("time", one[kind].time.slice(0, 10)),
      );
    const href = link({ view: "transformers", name: one.name });
    return h(
      "a.row",
      { href, "data-id": one.name, "aria-current": open && "true" },
      h("div.line", h("strong", one.name), danger(one)),
      KINDS.map(finding),
    );
  }

  function rows() {
    const found = known.rows.filter((one) => one.name.toLowerCase().includes(text.trim().toLowerCase()));
    const open = known.rows.find((one) => one.name === chosen) ?? found[0];
    if (JSON.stringify(open) !== showing) {
      put(
        detail,
        open &&
          h(
            "div.pair",
            KINDS.map((kind) => readingCard(kind, open.name, { latest: open[kind]?.id })),
          ),
      );
    }
    showing = JSON.stringify(open);
    const { rejected, warnings } = known;
    const unclean = [
      remarks(t("Not diagnosed: {0}", rejected.total), "rejected.jsonl", rejected),
      remarks(t("Read with a warning: {0}", warnings.total), "warnings.jsonl", warnings),
    ];
    if (!known.total) return [unclean, note(t("No gas samples or PD measurements have been diagnosed."))];
    const shown = found.slice(0, MOST_ROWS);
    return [
      unclean,
      h("div.group", t("{0} of {1} transformers", shown.length, known.total)),
      shown.map((one) => row(one, one === open)),
    ];
  }

  const draw = () => known && putKeepingFocus(list, rows());
  const search = searchBox(t("Search transformers"), text, (typed) => ((text = typed), draw()));
  return {
    element: h("div.split", h("aside", h("div.controls", search), list), detail),
    open: ({ name }) => ((chosen = name), draw()),
    refresh: () => load(source.item("view", "transformers"), (answer) => ((known = answer), rows())),
  };
}
