// The box that asks a question and shows what the decision rested on.

let asking = new AbortController();

async function ask(event) {
  event.preventDefault();
  asking.abort();
  const { signal } = (asking = new AbortController());
  const messages = [{ role: "user", content: byId("question").value }];
  showWaiting(true);
  try {
    const reply = await call("v1/chat/completions", signal, { model: "veroic", messages });
    showWaiting(false, replyPanel(reply));
  } catch (error) {
    if (!signal.aborted) showWaiting(false, notice("failure", "No answer.", explain(error)));
  }
}

function cancelQuestion() {
  asking.abort();
  showWaiting(false);
}

function showWaiting(isWaiting, outcome) {
  byId("send").disabled = isWaiting;
  byId("cancel").hidden = !isWaiting;
  fill("reply", isWaiting ? hint("Waiting for the answer…") : outcome);
}

function replyPanel({ choices: [choice], veroic: report }) {
  const { route, model, reason, risk, shadow } = report;
  const tokens = Object.entries(report.tokens).map(
    ([source, usage]) => `${whole(usage.prompt_tokens + usage.completion_tokens)} ${source}`,
  );
  const facts = [
    ["Route", [routeName(route), " ", String(model)]],
    ["Why", inWords(reason)],
    shadow && ["Without the trial", [routeName(shadow.route), " ", inWords(shadow.reason)]],
    ["Risk", risk === null ? "Not measured" : `${hundredths(risk)}, ${riskMeaning(report)}`],
    ["Tokens", tokens.join(", ")],
  ];
  return el(
    "div",
    { class: "outcome" },
    el("div", {}, el("h3", {}, "Answer"), answerBox(choice), answerWarning(report)),
    el(
      "div",
      {},
      el("h3", {}, "Decision"),
      factList(facts),
      signalPanel(Object.entries(report.signals)),
    ),
  );
}

function answerBox({ message, finish_reason }) {
  const calls = message.tool_calls?.length ? JSON.stringify(message.tool_calls, null, 2) : "";
  const text = [message.content, message.refusal, calls].find((each) => each?.trim());
  if (text) return el("pre", { id: "answer", tabindex: 0 }, text);
  const reason = el("code", {}, String(finish_reason));
  return notice("warning", "The answer is empty.", "The model's finish reason is ", reason, ".");
}

function answerWarning({ enhanced_failed_checks: failed = [] }) {
  const names = el("code", {}, failed.join(", "));
  return failed.length > 0 && notice("warning", "The large model's answer failed", names);
}

function signalPanel(signals) {
  const checks = signals.filter(([, value]) => typeof value === "boolean");
  const scores = signals.filter(([, value]) => typeof value === "number");
  const check = ([name, passed]) =>
    el("li", { class: passed ? "passed" : "failed" }, passed ? `✓ ${name}` : `✗ ${name} failed`);
  const score = ([name, value]) => [el("code", {}, name), hundredths(value), value];
  return [
    checks.length > 0 && [
      el("h3", {}, "The draft's checks"),
      el("ul", { class: "checks" }, checks.sort(([, a], [, b]) => a - b).map(check)),
    ],
    scores.length > 0 && [
      el("h3", {}, "The draft's scores: higher is more likely right"),
      bars("default", scores.map(score)),
    ],
  ];
}
