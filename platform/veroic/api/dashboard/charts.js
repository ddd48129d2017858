// Inline SVG. Positions are percentages, so a chart follows its card's width with no script.

const RATE_WINDOW_SECONDS = 60;
const SPANS_SECONDS = [120, 240, 360, 480];

const share = (fraction) => `${(100 * fraction).toFixed(2)}%`;

/** The top of an axis that holds `value` and halves into a round number. */
function axisTop(value) {
  const scale = 10 ** Math.floor(Math.log10(value));
  return scale * [1, 2, 3, 4, 6, 8, 10].find((step) => step * scale >= value);
}

/** A plot whose y axis runs from 0 to the share `top`, with `xLabels` spread evenly below. */
function plot(label, top, xLabels, ...marks) {
  const yAxis = [0, 0.5, 1].map((level) => {
    const y = share(1 - level);
    return [
      svg("line", { class: "grid", x2: "100%", y1: y, y2: y }),
      svg("text", { x: -8, y, dy: 4, "text-anchor": "end" }, roundPercent(level * top)),
    ];
  });
  const xAxis = xLabels.map((text, index) => {
    const at = index / (xLabels.length - 1);
    const anchor = { 0: "start", 1: "end" }[at] ?? "middle";
    return svg("text", { x: share(at), y: "100%", dy: 18, "text-anchor": anchor }, text);
  });
  const chart = svg("svg", { role: "img", "aria-label": label }, yAxis, xAxis, marks);
  return el("div", { class: "plot" }, chart);
}

/** One column for each `{ height, note }`. The note shows under the pointer. */
function columns(kind, items) {
  const width = share(0.84 / items.length);
  return items.map(({ height, note }, index) => {
    const x = share((index + 0.08) / items.length);
    return svg(
      "g",
      { class: "column" },
      svg("title", {}, note),
      svg("rect", { class: "target", x, width, height: "100%" }),
      svg("rect", { class: kind, x, width, y: share(1 - height), height: share(height) }),
    );
  });
}

/** A line through evenly spread heights, broken where one is NaN. */
function line(heights) {
  const moves = heights.map((height, index) => {
    const point = `${index + 0.5} ${(1 - height).toFixed(4)}`;
    if (Number.isNaN(height)) return "";
    return Number.isFinite(heights[index - 1]) ? `L${point}` : `M${point}h0`;
  });
  const frame = { viewBox: `0 0 ${heights.length} 1`, preserveAspectRatio: "none" };
  return svg("svg", frame, svg("path", { class: "line", d: moves.join("") }));
}

function legend(entries) {
  const item = ([kind, text]) => el("span", {}, el("i", { class: kind }), text);
  return el("p", { class: "hint legend" }, Object.entries(entries).map(item));
}

function rateChart({ history, shadow }, budget) {
  const first = history.findIndex((step) => step.decisions || step.chosen);
  const stepSeconds = history[1].time - history[0].time;
  const allSeconds = history.length * stepSeconds;
  if (first < 0) return empty(`No decisions in the last ${allSeconds / 60} minutes.`);

  const busySeconds = allSeconds - first * stepSeconds;
  const span = SPANS_SECONDS.find((seconds) => seconds >= busySeconds) ?? allSeconds;
  const steps = history
    .map((step) => {
      const window = history.filter(
        ({ time }) => time <= step.time && time > step.time - RATE_WINDOW_SECONDS,
      );
      const total = (name) => sum(window.map((each) => each[name]));
      return { ...step, rate: total("chosen") / (total("decisions") || NaN) };
    })
    .slice(-span / stepSeconds);
  const top = Math.min(1, axisTop(Math.max(0.01, 1.3 * budget, ...steps.map((s) => s.rate || 0))));
  const peak = Math.max(1, ...steps.map((step) => step.decisions));
  const traffic = steps.map(({ time, decisions, chosen, rate }) => ({
    height: (0.3 * decisions) / peak,
    note: `${clock(time)}: ${whole(chosen)} of ${whole(decisions)} ${escalated(shadow)}\n` +
      `${percent(rate)} over the minute before`,
  }));
  const [now, y] = [percent(steps.at(-1).rate), share(1 - budget / top)];
  return [
    legend({
      line: `${shadow ? "The trial's rate" : "Rate"} over a minute, now ${now}`,
      budget: `Today's budget, ${roundPercent(budget)}`,
      traffic: `Decisions, up to ${significant(peak / stepSeconds)} a second`,
    }),
    plot(
      `Escalation rate over ${span / 60} minutes: now ${now}, budget ${roundPercent(budget)}`,
      top,
      [`${span / 60} min ago`, `${span / 120} min ago`, "now"],
      columns("traffic", traffic),
      svg("line", { class: "budget", x2: "100%", y1: y, y2: y }),
      line(steps.map((step) => Math.min(1, step.rate / top))),
    ),
  ];
}

function riskChart(counts) {
  const [total, peak] = [sum(counts), Math.max(...counts)];
  const top = axisTop(peak / total);
  const bins = counts.map((count, index) => ({
    height: count / total / top,
    note: `Risk ${hundredths(index / counts.length)} to ` +
      `${hundredths((index + 1) / counts.length)}: ${plural(count, "draft")}`,
  }));
  const high = sum(counts.slice(counts.length / 2)) / total;
  return plot(
    `Risk of ${plural(total, "draft")}: ${percent(high)} are at 0.5 or more`,
    top,
    ["0", "0.25", "0.5", "0.75", "1"],
    columns("default", bins),
  );
}

/** A list of `[label, figure, share of the full width]`. */
function bars(kind, rows) {
  const item = ([label, figure, fraction]) =>
    el(
      "li",
      {},
      el("span", {}, label),
      el("b", {}, figure),
      svg("svg", { "aria-hidden": true }, svg("rect", { class: kind, width: share(fraction) })),
    );
  return el("ul", { class: "bars" }, rows.map(item));
}
