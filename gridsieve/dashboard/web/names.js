// What the page calls things.
import { h } from "dom";
import { t } from "i18n";

export const SEVERITY_NAMES = { critical: "Critical", high: "High", medium: "Medium", low: "Low" };
export const KINDS = {
  phase_to_ground: "Earth fault",
  phase_to_phase: "Phase-to-phase short",
  two_phase_to_ground: "Two-phase earth fault",
  three_phase: "Three-phase short",
  supply_lost: "Supply lost",
  unknown: "Fault of unknown kind",
};
export const PERSISTENCES = {
  sub_cycle: "Under a cycle",
  multi_cycle: "Several cycles",
  permanent: "Permanent",
};
export const OUTCOMES = {
  representative: "Representative",
  duplicate: "Duplicate",
  disturbance: "Disturbance",
  junk: "Junk",
  unreadable: "Unreadable",
};

/** Options for a drop-down list: one for everything, then these names. */
export const choices = (all, names) => [
  ["", all],
  ...Object.entries(names).map(([key, name]) => [key, t(name)]),
];

export const severityBadge = (severity) => h(`span.badge.${severity}`, t(SEVERITY_NAMES[severity]));
export const outcomeBadge = (outcome) => h(`span.outcome.${outcome}`, t(OUTCOMES[outcome]));
export const faultName = (alarm) => [t(KINDS[alarm.kind]), alarm.phases].filter(Boolean).join(" · ");
export const busName = (alarm) =>
  [alarm.station, alarm.bus].filter(Boolean).join(" / ") || alarm.devices[0] || "";

export function sectionName({ after, before }) {
  return before.length ? t("Between {0} and {1}", after, before.join(", ")) : t("Beyond {0}", after);
}

export function tags(alarm) {
  const all = [
    [alarm.escalated, "warn", "Escalated"],
    [alarm.dangerous, "warn", "Transformer at risk"],
    [alarm.uncertain, "plain", "Uncertain"],
    [alarm.rescued, "plain", "Rescued"],
    [alarm.called_junk, "plain", "Called junk"],
    [alarm.clock_unset, "plain", "Clock not set"],
  ];
  return all.filter(([holds]) => holds).map(([, tone, text]) => h(`span.tag.${tone}`, t(text)));
}
