// Numbers and reasons as the page shows them.

const MISSING = "–";
const REASONS = new Map(Object.entries(JSON.parse(document.body.dataset.reasons)));

function numberFormat(options) {
  const { format } = new Intl.NumberFormat("en", options);
  return (value) => (Number.isFinite(value) ? format(value) : MISSING);
}

const digits = (count) => ({ minimumFractionDigits: count, maximumFractionDigits: count });

const whole = numberFormat(digits(0));
const tenths = numberFormat(digits(1));
const hundredths = numberFormat(digits(2));
const significant = numberFormat({ maximumSignificantDigits: 3 });
const compact = numberFormat({ notation: "compact", maximumSignificantDigits: 3 });
const percent = numberFormat({ style: "percent", ...digits(1) });
const roundPercent = numberFormat({ style: "percent", maximumSignificantDigits: 3 });

function duration(seconds) {
  if (seconds === null) return MISSING;
  return seconds < 1 ? `${significant(seconds * 1000)} ms` : `${significant(seconds)} s`;
}

const plural = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

const clock = (time) => new Date(time * 1000).toLocaleTimeString();

/** With the date, unless it is today's. */
function moment(time) {
  const date = new Date(time * 1000);
  if (date.toDateString() === new Date().toDateString()) return clock(time);
  return date.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

const escalated = (shadow) => (shadow ? "would have escalated" : "escalated");

const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

const inWords = (reason) => sentence(REASONS.get(reason) ?? reason);

const sum = (values) => values.reduce((total, value) => total + value, 0);
