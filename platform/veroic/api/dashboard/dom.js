// The scripts of this folder are joined into one module. They make nodes only with `el` and `svg`,
// which turn every string into a text node, and the page's policy refuses `innerHTML`.

const byId = (id) => document.getElementById(id);

/** Children may be nested in arrays. One that is false or null is left out. */
function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

const el = (tag, attributes, ...children) =>
  build(document.createElement(tag), attributes, children);

const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const hint = (...text) => el("p", { class: "hint" }, text);

const empty = (text) => el("p", { class: "empty" }, text);

/** Each row's first cell names it. */
function table(headings, rows) {
  const row = ([name, ...cells]) =>
    el("tr", {}, el("th", { scope: "row" }, name), cells.map((cell) => el("td", {}, cell)));
  const head = el("tr", {}, headings.map((heading) => el("th", { scope: "col" }, heading)));
  return el("table", {}, el("thead", {}, head), el("tbody", {}, rows.map(row)));
}

/** Pairs of a name and a value. One that is false or null is left out. */
function factList(facts) {
  const fact = ([name, value]) => [el("dt", {}, name), el("dd", {}, value)];
  return el("dl", { class: "facts" }, facts.filter(Boolean).map(fact));
}

/** Set an element's content. Unchanged nodes stay, and with them the focus and the selection. */
function fill(id, ...children) {
  patch(byId(id), el("div", {}, children));
}

function patch(current, wanted) {
  const [before, after] = [[...current.childNodes], [...wanted.childNodes]];
  after.forEach((node, index) => {
    const old = before[index];
    if (!old) current.append(node);
    else if (old.cloneNode().isEqualNode(node.cloneNode())) patch(old, node);
    else old.replaceWith(node);
  });
  for (const node of before.slice(after.length)) node.remove();
}
