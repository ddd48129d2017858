// The list of recent requests, and what one's decision rested on.

let decisions = [];
let listing = null;
let lookingUp = new AbortController();

/** One call at a time. The rows stay still under a mouse. */
async function refreshDecisions(tenant) {
  const isPointedAt = matchMedia("(hover)").matches && byId("decisions").matches(":hover");
  if (listing || (isPointedAt && decisions.length > 0)) return;
  const { signal } = (listing = new AbortController());
  try {
    const path = `v1/decisions?tenant=${encodeURIComponent(tenant)}`;
    decisions = (await call(path, AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]))).data;
    fill("decisions", decisions.length ? decisionTable() : empty("No recent requests."));
  } catch (error) {
    if (signal.aborted) return;
    decisions = [];
    fill("decisions", empty(explain(error)));
  }
  listing = null;
}

function forgetDecisions() {
  listing?.abort();
  [decisions, listing] = [[], null];
  fill("decisions");
  showDecision();
}

function decisionTable() {
  const row = (record, index) => [
    el("button", { type: "button", class: "link", value: index }, moment(record.time)),
    record.tenant,
    outcomeOf(record),
    record.reason ?? MISSING,
    hundredths(record.risk),
    hundredths(record.worth),
    hundredths(record.prices?.total),
    record.cost ? amountOf(record.cost.total, record.cost) : MISSING,
    duration(record.seconds),
  ];
  const headings = ["Time", "Tenant", "Outcome", "Reason", "Risk", "Worth", "Price", "Cost", "Took"];
  return table(headings, decisions.map(row));
}

function outcomeOf({ background, status, route }) {
  if (background) return "A trial's later work";
  if (status === 200) return routeName(route);
  return status === 499 ? "Hung up" : el("span", { class: "bad" }, `HTTP ${status}`);
}

const errorText = ({ status, code, kind, message }) =>
  el("span", { class: "bad" }, `HTTP ${status}${code ? ` ${code}` : ""}: ${message ?? kind}`);

function decisionPanel(record) {
  const { prices, cost, shadow } = record;
  const amount = (name) => amountOf(cost[name], cost);
  const step = ({ name, seconds, cut, error }) => [
    sentence(name.replace("_", " ")),
    [duration(seconds), cut && ", cut short", error && [", ", errorText(error)]],
  ];
  const facts = [
    record.id && ["Completion", el("code", {}, record.id)],
    ["Request", el("code", {}, record.request_id)],
    ["Outcome", [outcomeOf(record), " ", record.model]],
    record.reason && ["Why", inWords(record.reason)],
    shadow && ["Without the trial", [routeName(shadow.route), " ", inWords(shadow.reason)]],
    record.risk !== null && ["Risk", hundredths(record.risk)],
    record.worth !== null && ["Worth", hundredths(record.worth)],
    prices && ["Price", `${hundredths(prices.total)}, with ${hundredths(prices.call)} for the call`],
    cost && [
      "Cost",
      `${amount("total")}: draft ${amount("default")}, paid signals ${amount("signals")}, ` +
        `large model ${amount("enhanced")}`,
    ],
    ...record.steps.map(step),
    record.error && ["Error", errorText(record.error)],
  ];
  return el(
    "div",
    { class: "outcome" },
    el("div", {}, factList(facts)),
    el("div", {}, signalPanel(Object.entries(record.signals))),
  );
}

function showDecision(...content) {
  lookingUp.abort();
  fill("decision", content);
}

async function lookUp(event) {
  event.preventDefault();
  showDecision(hint("Looking…"));
  const { signal } = (lookingUp = new AbortController());
  try {
    const id = encodeURIComponent(byId("decision-id").value.trim());
    showDecision((await call(`v1/decisions?id=${id}`, signal)).data.map(decisionPanel));
  } catch (error) {
    if (!signal.aborted) showDecision(empty(explain(error)));
  }
}
