// From a status to the page's cards.

/** `status` is all that the key may see, and `view` is the part of it on show. */
function showPanels(status, view) {
  const budget = capOf(view, "budget", ({ recent }) => recent.decisions);
  fill("scope", scope(status, view));
  fill("notices", notices(status, view));
  fill("tiles", tiles(view, budget));
  fill("money", moneyPanel(view));
  fill("rate", rateChart(view, budget));
  fill("risk", riskPanel(view));
  fill("escalated", countBars("enhanced", view.answers.enhanced, inWords));
  fill("kept", countBars("default", view.answers.default, inWords));
  fill("causes", causePanel(view));
  fill("spent", spentPanel(view));
  fill("latency", latencyTable(view));
  fill("errors", countBars("failure", view.errors, (code) => `HTTP status ${code}`));
  fill("pools", poolFigures(view));

  const rows = tenantRows(status);
  byId("picker").hidden = byId("tenants-card").hidden = !hasTenantTable(status);
  const option = (value, text) => el("option", { value }, text);
  fill("tenant", option("", "All tenants"), rows.map(({ name, label }) => option(name, label)));
  fill("tenants", tenantTable(rows));
}

/** Every tenant that the totals count: those in force, then those that were removed. */
function tenantRows({ tenants = {}, removed_tenants = {} }) {
  const rows = (views, isRemoved) =>
    Object.entries(views)
      .sort(([a], [b]) => a.localeCompare(b))
      .map(([name, view]) => ({ name, label: isRemoved ? `${name} (removed)` : name, view }));
  return [...rows(tenants, false), ...rows(removed_tenants, true)];
}

const hasTenantTable = ({ tenants = {}, removed_tenants = {} }) =>
  Object.keys(tenants).length > 1 || Object.keys(removed_tenants).length > 0;

/** Tenants may have caps of their own, so that of the totals is their mean, by `weight`. */
function capOf(view, name, weight) {
  const tenants = tenantRows(view).map((row) => row.view);
  const weigh = weight(view) ? weight : () => 1;
  if (tenants.length === 0) return view[name];
  return sum(tenants.map((each) => each[name] * weigh(each))) / sum(tenants.map(weigh));
}

const escalationRate = ({ recent }) => percent(recent.chosen / (recent.decisions || NaN));

function rateNote({ recent: { chosen, decisions }, shadow }) {
  if (!decisions) return "No recent decisions";
  return `${whole(chosen)} of the last ${whole(decisions)} ${escalated(shadow)}`;
}

/** Identical answers can always be compared, so the share is too low where most others cannot. */
const changedShare = ({ changed_answers, compared_answers, uncompared_answers }) =>
  uncompared_answers > compared_answers ? MISSING : percent(changed_answers / compared_answers);

const savedShare = (view) =>
  percent(view.tokens_saved / (view.tokens_saved + view.tokens.enhanced));

function scope({ tenant }, { bundle }) {
  return [
    tenant !== undefined && el("span", {}, "Tenant ", el("b", {}, tenant)),
    el(
      "span",
      {},
      bundle.labels === "none" ? "General model" : ["Bundle ", el("code", {}, bundle.id)],
      bundle.calibrated ? ", calibrated" : ", not calibrated",
    ),
  ];
}

const figure = (name, value, ...notes) =>
  el("div", {}, el("dt", {}, name), el("dd", {}, value), notes.map((n) => el("dd", {}, n)));

function tiles(view, budget) {
  const { count, mean_score } = view.feedback;
  const ledgers = Object.values(view.tenants ?? [view]);
  const burst = sum(ledgers.map((each) => each.burst));
  const prices = ledgers.map((each) => each.price ?? NaN);
  const priceRange = new Set([Math.min(...prices), Math.max(...prices)].map(hundredths));
  const feedback = `Feedback ${hundredths(mean_score)}, from ${plural(count, "score")}`;
  return [
    figure("Requests", whole(view.requests), count ? feedback : "Answered so far"),
    figure(
      "Escalation rate",
      escalationRate(view),
      `${rateNote(view)}, on a budget of ${roundPercent(budget)}`,
    ),
    figure("Credits", tenths(view.credits), `Escalations saved up, of at most ${tenths(burst)}`),
    figure("Price", [...priceRange].join("–"), "What an escalation must be worth"),
    figure(
      "Answers changed",
      changedShare(view),
      `The large model changed ${whole(view.changed_answers)} of ${whole(view.compared_answers)}` +
        (view.uncompared_answers ? `; ${whole(view.uncompared_answers)} cannot be compared` : ""),
    ),
    figure(
      "Tokens saved",
      savedShare(view),
      `${compact(view.tokens_saved)}, against sending all to the large model`,
    ),
  ];
}

function riskPanel({ risk_histogram, bundle }) {
  if (!sum(risk_histogram)) return empty("No draft has been assessed yet.");
  return [hint(`Share of drafts, by ${riskMeaning(bundle)}`), riskChart(risk_histogram)];
}

const riskMeaning = ({ calibrated }) =>
  calibrated ? "the chance of being wrong" : "a rank that is not calibrated";

/** A full bar is `total`, which by default is the sum of the counts. */
function countBars(kind, counts, label, total = sum(Object.values(counts))) {
  const rows = Object.entries(counts)
    .filter(([, count]) => count > 0)
    .map(([name, count]) => [label(name), whole(count), Math.min(1, count / total)]);
  return rows.length > 0 ? bars(kind, rows) : hint("None so far.");
}

/** A draft can fail several checks, so each bar is a share of the drafts. */
function causePanel({ causes, answers, shadow_escalations }) {
  const drafts = (answers.enhanced.risky ?? 0) + shadow_escalations;
  return [
    drafts > 0 && hint(`Of ${plural(drafts, "draft")}`),
    countBars("enhanced", causes, causeName, drafts),
  ];
}

const causeName = (cause) =>
  cause === "low_confidence" ? "None: the other signals decided" : el("code", {}, cause);

function spentPanel({ escalations, escalation_outcomes, shadow_escalations }) {
  const names = {
    answered: "An answer from the large model",
    abandoned: "Nothing: the client hung up",
    unserved: shadow_escalations
      ? "A trial's recording, or a call that failed midway"
      : "Nothing: the call failed midway",
  };
  return [
    escalations > 0 && hint(`Of ${plural(escalations, "escalation")} in all`),
    countBars("enhanced", escalation_outcomes, (outcome) => names[outcome]),
  ];
}

const routeName = (route) => el("span", { class: `route ${route}` }, route);

function latencyTable({ latency_seconds }) {
  const routes = Object.keys(latency_seconds);
  const row = (name) => [name, ...routes.map((route) => duration(latency_seconds[route][name]))];
  return table(["Quantile", ...routes.map(routeName)], ["p50", "p95", "p99"].map(row));
}

function poolFigures({ controllers, pools, tokens }) {
  const used = (source) => `${compact(tokens[source] ?? 0)} tokens`;
  const pool = ([role, { model, replicas, failure }]) =>
    figure(
      `${sentence(role)} pool`,
      [
        failure && el("span", { class: "bad" }, `${sentence(failureName(failure))}, `),
        `${plural(replicas, "replica")}, ${used(role)}`,
      ],
      model ?? "not started yet",
    );
  return [
    figure("Controller", plural(controllers, "replica")),
    Object.entries(pools).map(pool),
    Object.keys(tokens)
      .filter((source) => !(source in pools))
      .map((source) => figure("Paid signal", used(source), source)),
  ];
}

function tenantTable(rows) {
  const cells = {
    Requests: (view) => whole(view.requests),
    "Recent rate": escalationRate,
    Budget: (view) => roundPercent(view.budget),
    Credits: (view) => tenths(view.credits),
    Price: (view) => hundredths(view.price),
    Changed: changedShare,
    Spent: ({ money }) => amountOf(money.spent.total, money),
    Saved: savedMoneyShare,
    Spend: (view) => `${spendUsed(view)} of ${roundPercent(view.spend)}`,
    "Limit left": ({ limit, money }) => amountOf(limit?.left ?? null, money),
    Errors: (view) => whole(sum(Object.values(view.errors))),
    Drift: (view) => (view.drift.length ? el("b", { class: "drifted" }, "drifted") : MISSING),
  };
  const row = ({ name, label, view }) => [
    el("button", { type: "button", class: "link", value: name }, label),
    ...Object.values(cells).map((cell) => cell(view)),
  ];
  return table(["Tenant", ...Object.keys(cells)], rows.map(row));
}
