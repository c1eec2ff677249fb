// The reader's language, and numbers and times in it.
import { CHINESE } from "words-zh";
import { REASONS } from "reasons-zh";

// A browser may deny storage, as to a file that was opened from disk.
const storage = (name) => ({
  get(key) {
    try {
      return window[name].getItem(`gridsieve-${key}`);
    } catch {
      return null;
    }
  },
  set(key, value) {
    try {
      window[name].setItem(`gridsieve-${key}`, value);
    } catch {}
  },
});
export const [stored, storedForTab] = ["localStorage", "sessionStorage"].map(storage);

export let language = stored.get("language") ?? (navigator.language.startsWith("zh") ? "zh" : "en");

export function setLanguage(chosen) {
  language = chosen;
  stored.set("language", chosen);
}

/** `t("{0} strikes", 3)`. The English is the key. */
export function t(text, ...values) {
  const pattern = language === "zh" && Object.hasOwn(CHINESE, text) ? CHINESE[text] : text;
  if (!values.length) return pattern;
  return pattern.replace(/\{(\d)\}/g, (_, at) =>
    typeof values[at] === "number" ? number(values[at]) : values[at],
  );
}

const RULES = REASONS.map(([english, chinese]) => {
  if (english instanceof RegExp) return [english, chinese];
  const pattern = english.replace(/[.*+?^$()|[\]\\]/g, "\\$&").replace(/\{\d\}/g, "(.*?)");
  return [new RegExp(`^${pattern}$`, "is"), chinese];
});

function clause(text) {
  for (const [pattern, chinese] of RULES) {
    const found = pattern.exec(text);
    if (found)
      return chinese.replace(/\{(\d)(!?)\}/g, (_, at, nested) =>
        nested ? clauses(found[+at + 1]) : found[+at + 1],
      );
  }
  return text;
}

const BETWEEN_CLAUSES = /; (?![^(]*\))/;
const clauses = (text) => text.split(BETWEEN_CLAUSES).map(clause).join("；");

/** A sentence that gridsieve composed, such as a verdict's reason. A clause with no translation stays as it is. */
export const said = (text) => (language === "zh" ? clauses(text.replace(/\.$/, "")) : text);

const FORMATS = [0, 1, 2, 3].map((digits) => new Intl.NumberFormat("en", { maximumFractionDigits: digits }));
export const number = (value, digits = 0) => FORMATS[digits].format(value);
export const percent = (share) => `${number(100 * share, share < 0.1 ? 1 : 0)}%`;

const SIGNIFICANT = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
export const rounded = (value) => SIGNIFICANT.format(value);

// Times are the devices' own clocks, with no zone, so they are cut up and never converted.
export const clock = (time) => time?.slice(11, 19) ?? "";
export const dateTime = (time) => (time ? `${time.slice(0, 10)} ${clock(time)}` : "–");

/** A moment on Kafka's clock, written as a device's time is, in the browser's zone. */
export function localTime(seconds) {
  const offsetMs = new Date(seconds * 1000).getTimezoneOffset() * 60_000;
  return new Date(seconds * 1000 - offsetMs).toISOString().slice(0, -1);
}

export function duration(seconds) {
  if (seconds < 120) return t("{0} s", seconds);
  if (seconds < 7200) return t("{0} min", seconds / 60);
  return seconds < 172_800 ? t("{0} h", seconds / 3600) : t("{0} days", seconds / 86_400);
}
