// One recording: its verdict, its waveforms, its download, and the buttons that correct it.
import { h, loader, put } from "dom";
import { dateTime, said, t } from "i18n";
import { outcomeBadge } from "names";
import { link } from "route";
import { failure, source } from "source";
import { refresh } from "store";
import { waveformPlot } from "waveform";

async function download(id) {
  const file = await source.comtrade(id);
  const href = URL.createObjectURL(file);
  h("a", { href, download: file.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function recordingPanel({ onCorrected }) {
  const [about, actions, plot, problem] = [
    h("div.about"),
    h("div.actions"),
    h("div.plot"),
    h("p.bad", { role: "alert" }),
  ];
  const loadPlot = loader(plot, failure);
  let shown;

  const attempt = (text, act) => async () => {
    put(problem);
    await act().catch((error) => put(problem, t(text, said(error.message))));
  };

  function correctionButtons(recording) {
    const remark = h("input", {
      placeholder: t("Note (optional)"),
      "aria-label": t("Note (optional)"),
      maxlength: 2000,
    });
    const button = (label, text) => {
      const send = async () => {
        const corrected = await source.correct({ id: recording.id, label, note: remark.value });
        if (shown?.id === corrected.id) show(corrected);
        await refresh();
        onCorrected();
      };
      return h("button", { onclick: attempt("The correction was not stored: {0}", send) }, text);
    };
    if (!recording.correction)
      return [button("fault", t("This was a fault")), button("junk", t("This was junk")), remark];
    const { label, note, alarm } = recording.correction;
    return [
      h("span.tag.warn", label === "fault" ? t("Corrected: a fault") : t("Corrected: junk")),
      note && h("q", note),
      alarm && h("a", { href: link({ event: alarm }) }, t("Open its alarm")),
      button(null, t("Undo")),
    ];
  }

  function drawPlot(id) {
    const closer = source.served && ((from_ms, to_ms) => source.item("waveform", id, { from_ms, to_ms }));
    put(plot);
    loadPlot(id ? source.item("waveform", id) : Promise.resolve(), (waveform) => {
      if (waveform?.problem) return failure({ message: `There is no waveform to draw; ${waveform.problem}` });
      return waveform && waveformPlot(waveform, closer);
    });
  }

  function show(recording) {
    if (JSON.stringify(recording) === JSON.stringify(shown)) return;
    if (recording?.id !== shown?.id) drawPlot(recording?.id);
    shown = recording;
    [about, actions, problem].forEach((part) => put(part));
    if (!recording) return;
    const save = attempt("The recording cannot be downloaded: {0}", () => download(recording.id));
    put(
      about,
      h(
        "div.line",
        outcomeBadge(recording.verdict),
        h("strong", recording.device),
        h("time", dateTime(recording.time)),
      ),
      h("p.reason", said(recording.reason)),
      h(
        "div.line",
        h("p.path", recording.source),
        source.served && h("button.download", { onclick: save }, t("Download COMTRADE")),
      ),
    );
    if (source.served) put(actions, correctionButtons(recording));
  }

  return { element: h("div.recording", about, actions, problem, plot), show };
}
