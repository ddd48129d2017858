// From a status to the page's cards.

/** `status` is all that the key may see, and `view` is the part of it on show. */
function showPanels(status, view) {
  const budget = budgetOf(view);
  fill("scope", scope(status, view));
  fill("notices", notices(status, view));
  fill("tiles", tiles(view, budget));
  fill("rate", rateChart(view.history, budget));
  fill("risk", riskPanel(view));
  fill("escalated", countBars("enhanced", view.answers.enhanced, inWords));
  fill("kept", countBars("default", view.answers.default, inWords));
  fill("causes", countBars("enhanced", view.causes, causeName));
  fill("latency", latencyTable(view));
  fill("errors", countBars("failure", view.errors, (code) => `HTTP status ${code}`));
  fill("pools", poolFigures(view));

  const tenants = Object.entries(status.tenants ?? {}).sort(([a], [b]) => a.localeCompare(b));
  byId("picker").hidden = byId("tenants-card").hidden = tenants.length < 2;
  const option = (value, text) => el("option", { value }, text);
  fill("tenant", option("", "All tenants"), tenants.map(([name]) => option(name, name)));
  fill("tenants", tenantTable(tenants));
}

/** Tenants may have budgets of their own, so that of the totals is a mean, by decisions. */
function budgetOf(view) {
  const tenants = Object.values(view.tenants ?? {});
  const decisions = sum(tenants.map((each) => each.decisions));
  if (!decisions) return view.budget;
  return sum(tenants.map((each) => each.budget * each.decisions)) / decisions;
}

const escalationRate = (view) => percent(view.escalations / (view.decisions || NaN));

const changedShare = (view) => percent(view.changed_answers / view.compared_answers);

const savedShare = (view) =>
  percent(view.tokens_saved / (view.tokens_saved + view.tokens.enhanced));

function scope({ tenant }, { bundle }) {
  return [
    tenant !== undefined && el("span", {}, "Tenant ", el("b", {}, tenant)),
    el(
      "span",
      {},
      bundle.labels === "none" ? "Built-in prior" : ["Bundle ", el("code", {}, bundle.id)],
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
  const prices = ledgers.map((each) => each.price);
  const priceRange = new Set([Math.min(...prices), Math.max(...prices)].map(hundredths));
  const feedback = `Feedback ${hundredths(mean_score)}, from ${plural(count, "score")}`;
  return [
    figure("Requests", whole(view.requests), count ? feedback : "Answered so far"),
    figure(
      "Escalation rate",
      escalationRate(view),
      `${plural(view.escalations, "escalation")}, on a budget of ${roundPercent(budget)}`,
    ),
    figure("Credits", tenths(view.credits), `Escalations saved up, of at most ${tenths(burst)}`),
    figure("Price", [...priceRange].join("–"), "What an escalation must be worth"),
    figure(
      "Answers changed",
      changedShare(view),
      `The large model changed ${whole(view.changed_answers)} of ${whole(view.compared_answers)}`,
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

function countBars(kind, counts, label) {
  const total = sum(Object.values(counts));
  const row = ([name, count]) => [label(name), whole(count), count / total];
  return total > 0 ? bars(kind, Object.entries(counts).map(row)) : hint("None so far.");
}

const causeName = (cause) =>
  cause === "low_confidence" ? "None: the other signals decided" : el("code", {}, cause);

const routeName = (route) => el("span", { class: `route ${route}` }, route);

function latencyTable({ latency_seconds }) {
  const routes = Object.keys(latency_seconds);
  const row = (name) => [name, ...routes.map((route) => duration(latency_seconds[route][name]))];
  return table(["Quantile", ...routes.map(routeName)], ["p50", "p95", "p99"].map(row));
}

function poolFigures({ controllers, pools, tokens }) {
  const used = (source) => `${compact(tokens[source] ?? 0)} tokens`;
  const pool = ([role, { model, replicas }]) =>
    figure(
      `${sentence(role)} pool`,
      `${plural(replicas, "replica")}, ${used(role)}`,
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

function tenantTable(tenants) {
  const cells = {
    Requests: (view) => whole(view.requests),
    Escalated: escalationRate,
    Budget: (view) => roundPercent(view.budget),
    Credits: (view) => tenths(view.credits),
    Price: (view) => hundredths(view.price),
    Changed: changedShare,
    "Tokens saved": savedShare,
    Errors: (view) => whole(sum(Object.values(view.errors))),
    Drift: (view) => (view.drift.length ? el("b", { class: "drifted" }, "drifted") : MISSING),
  };
  const row = ([name, view]) => [
    el("button", { type: "button", class: "link", value: name }, name),
    ...Object.values(cells).map((cell) => cell(view)),
  ];
  return table(["Tenant", ...Object.keys(cells)], tenants.map(row));
}
