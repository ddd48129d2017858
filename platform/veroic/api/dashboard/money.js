// What was spent and saved. No currency is known, and without a `price` the unit is tokens.

const PERIOD_NAMES = { day: "today", month: "this month" };

/** Cents where they matter, and three digits of what is less. */
function amountOf(value, { priced }) {
  if (value === null) return MISSING;
  if (!priced) return `${compact(value * 1e6)} tokens`;
  const size = Math.abs(value);
  return (size >= 1000 ? whole : size >= 1 ? hundredths : significant)(value);
}

const savedMoneyShare = ({ money }) => percent(money.saved / (money.all_large || NaN));

const spendUsed = ({ money }) => percent(money.chosen_share ?? NaN);

function moneyPanel(view) {
  const { money, limit } = view;
  const { spent, saved, all_large, month } = money;
  const amount = (value) => amountOf(value, money);
  const spend = capOf(view, "spend", (each) => each.money.decided_bill);
  const parts = [
    `Large model ${amount(spent.enhanced)}`,
    `drafts ${amount(spent.default)}`,
    spent.signals > 0 && `paid signals ${amount(spent.signals)}`,
  ];
  return [
    hint(
      money.priced
        ? "In the currency of the engines' prices. No cap applies to drafts."
        : "No price is set, so costs are in the large model's input tokens. An output token " +
          "counts as four, and a token of the small model as a tenth.",
    ),
    el(
      "dl",
      { class: "figures" },
      figure("Spent", amount(spent.total), parts.filter(Boolean).join(", ")),
      figure(
        "Saved",
        savedMoneyShare(view),
        `${amount(Math.abs(saved))} ${saved < 0 ? "more" : "less"} than the all-large bill, ` +
          `estimated at ${amount(all_large)}`,
      ),
      figure(
        "Spend",
        spendUsed(view),
        `Of the all-large bill so far, on a cap of ${roundPercent(spend)}`,
      ),
      figure(
        "Month's forecast",
        amountOf(month.forecast, money),
        `${amount(month.spent)} so far, drafts included` +
          (month.forecast === null ? "" : `, at the rate since ${moment(month.since)}`),
      ),
      limit && limitFigure(limit, amount),
    ),
  ];
}

function limitFigure({ amount: cap, period, used, reserved, left, ends }, amount) {
  return figure(
    `Limit left ${PERIOD_NAMES[period]}`,
    amount(left),
    `${amount(used)} of ${amount(cap)} used` +
      `${reserved > 0 ? ` and ${amount(reserved)} held for calls` : ""}, until ${moment(ends)}`,
  );
}

function limitNotices(view) {
  const owners = view.tenant === undefined
    ? Object.entries(view.tenants)
    : [[view.tenant, view]];
  const reached = (whose, limit) =>
    limit?.is_reached &&
    notice(
      "warning",
      `${whose} for ${PERIOD_NAMES[limit.period]} is reached.`,
      `Only drafts are served until ${moment(limit.ends)}, unless it is raised.`,
    );
  return [
    reached("The gateway's limit", view.gateway_limit),
    owners.map(([name, { limit }]) => reached(`The limit of ${name}`, limit)),
  ];
}
