// What the viewer should know before reading the figures.

const MAX_DRIFT_NOTICES = 3;
const MODEL_NAMES = { default: "small model", enhanced: "large model" };
const FAILURES = {
  down: "down",
  stalling: "stalling",
  rate_limited: "rate-limited",
  out_of_quota: "out of quota",
  refusing: "refusing requests",
};

const notice = (kind, title, ...text) =>
  el("p", { class: `notice ${kind}` }, el("b", {}, title), " ", text);

const failingPools = ({ pools }) => Object.entries(pools).filter(([, pool]) => pool.failure);

const failureName = ({ kind }) => FAILURES[kind] ?? "failing";

const headline = ([role, { failure }]) =>
  `The ${MODEL_NAMES[role] ?? role} is ${failureName(failure)}`;

/** The server's own words are only in the operator's status. */
function failureNotice([role, pool]) {
  const { since, message } = pool.failure;
  return notice(
    "failure",
    `${headline([role, pool])}.`,
    `Failing since ${moment(since)}: the ${role} pool`,
    pool.model && [", ", el("code", {}, pool.model)],
    ".",
    message && el("samp", {}, message),
  );
}

/** `status` is all that the key may see, and `view` is the part of it on show. */
function notices(status, view) {
  const { unrecorded_rows: unrecorded, trimmed_files: trimmed } = status;
  return [
    (status.warnings ?? []).map((warning) => notice("warning", "Warning:", warning)),
    unrecorded > 0 && notice("warning", "Not recorded:", `${plural(unrecorded, "row")}.`),
    trimmed > 0 &&
      notice("info", "The recording reached its bound.", `${plural(trimmed, "old file")} removed.`),
    limitNotices(view),
    routeNotice(view),
    status.fallback === "always" &&
      notice(
        "info",
        "Failover is on.",
        "Where the small model gives no answer, the large one does, outside the budget and spend: ",
        `${plural(view.failovers, "request")} so far.`,
      ),
    driftNotices(view.drift),
    view.requests + sum(Object.values(view.errors)) + failingPools(status).length === 0 &&
      notice("info", "No traffic yet.", "Send a request, or ask a question below."),
  ];
}

function routeNotice({ route, shadow, shadow_escalations }) {
  const answering = (pool) => `Every request is answered by the ${pool} pool.`;
  if (route !== "auto") {
    const command = el("code", {}, "veroic set --route auto");
    return notice("warning", "The route is forced.", answering(route), " To end it: ", command);
  }
  return shadow && notice(
    "info",
    "A shadow trial is running.",
    `${answering(shadow)} ${plural(shadow_escalations, "request")} would have escalated.`,
  );
}

function driftNotices(drift) {
  const groups = [...Map.groupBy(drift, (drifted) => drifted.tenant)];
  const change = ({ signal, expected, recent }, index) => [
    index > 0 && "; ",
    el("code", {}, signal),
    ` averages ${hundredths(recent)}, against ${hundredths(expected)} in training`,
  ];
  const others = groups.slice(MAX_DRIFT_NOTICES).map(([tenant]) => tenant);
  return [
    groups.slice(0, MAX_DRIFT_NOTICES).map(([tenant, signals]) =>
      notice(
        "warning",
        `Signals have drifted${tenant ? ` for ${tenant}` : ""}.`,
        signals.map(change),
        ". Retrain on recent traffic.",
      ),
    ),
    others.length > 0 && notice("warning", "Signals have also drifted for", others.join(", ")),
  ];
}
