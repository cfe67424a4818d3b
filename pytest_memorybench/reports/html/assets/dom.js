// Building elements and writing numbers. A string only ever becomes a text node.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (value == null || value === false) continue;
    if (name === "css") for (const [key, setting] of Object.entries(value)) node.style.setProperty(key, setting);
    else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value === true ? "" : value);
  }
  for (const child of children.flat(Infinity)) if (child != null && child !== false) node.append(child);
  return node;
}

// h("p.note", {title: "x"}, "text", child): the attributes may be left out.
function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  const node = fill(document.createElement(tag || "div"), attributes, rest);
  node.classList.add(...classes);
  return node;
}

const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Names come from users' data, and one may be "constructor".
const own = (object, key) => (object && Object.hasOwn(object, key) ? object[key] : undefined);

const whole = (number) => Math.round(number).toLocaleString("en-US");
const count = (number, thing) => `${whole(number)} ${thing}${number === 1 ? "" : "s"}`;
const some = (names, most) => (names.length > most + 1 ? `${names.slice(0, most).join(", ")} and ${names.length - most} more` : names.join(", "));
const percent = (share) => `${(100 * share).toFixed(2)}%`;
const dollars = (amount) => `$${amount >= 1 || amount === 0 ? amount.toFixed(2) : Number(amount.toPrecision(2))}`;

// Python rounds an exact half to the even digit, and the page must show what the terminal does.
function decimal(value) {
  const half = Number.isInteger(value * 16) && !Number.isInteger(value * 8);
  return (half ? (2 * Math.round(value * 500)) / 1000 : value).toFixed(3);
}

const signed = (change, format = decimal) => `${change < 0 ? "−" : change > 0 ? "+" : ""}${format(Math.abs(change))}`;
const amount = (value) => (Math.abs(value) >= 100 ? whole(value) : Math.abs(value) > 1 ? value.toFixed(1) : decimal(value));
const interval = (score) => (score.low == null ? "no interval" : `${amount(score.low)} to ${amount(score.high)}`);
const scoreText = (score) => `${amount(score.value)} (${interval(score)}, n=${whole(score.n)})`;
const SCORE_HEADERS = ["score", "95% interval", "n"];
const scoreCells = (score) => [amount(score.value), interval(score), whole(score.n)];

function duration(seconds) {
  if (seconds >= 1) return `${Number(seconds.toFixed(1)).toLocaleString("en-US")} s`;
  return `${Number((seconds * 1000).toPrecision(3))} ms`;
}

const TONES = {
  pass: "good", passed: "good", improved: "good", better: "good", won: "good", correct: "good", updated: "info",
  regression: "bad", worse: "bad", lost: "bad", error: "bad", wrong: "bad", incomparable: "bad", contaminated: "bad",
  incomplete: "warn", inconclusive: "warn", "no-baseline": "warn", missed: "warn", slipped: "warn", accepted: "warn", unsupported: "warn",
};
const pill = (word, tone = own(TONES, word) ?? "plain") => h(`span.pill.${tone}`, word);

function table(headers, rows, numeric = () => false) {
  const cell = (tag) => (content, index) => h(numeric(index) ? `${tag}.num` : tag, content);
  return h(".scroll", { tabindex: 0 },
    h("table", h("thead", h("tr", headers.map(cell("th")))), h("tbody", rows.map((row) => h("tr", row.map(cell("td")))))));
}

const notices = (lines) => lines.map((line) => h("p.notice", line));
const brand = () => h("span.brand",
  svg("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("rect", { width: 24, height: 24, rx: 6 }), svg("path", { d: "M7 17v-4M12 17V7M17 17v-7" })), h("span", "memorybench"));
const fact = (name, value) => value != null && [h("dt", name), h("dd", { dir: "auto" }, value)];

// By id, whether the reader left a fold open. It stays so when the page is drawn again.
const folds = new Map();

// `content` is called only once the fold is open.
function fold(id, title, content, openAtFirst = false) {
  const open = folds.get(id) ?? openAtFirst;
  const summary = h("summary", { onclick: () => folds.set(id, !node.open) }, title);
  const node = h("details", { id, open, ontoggle: () => node.children.length === 1 && node.append(content()) }, summary, open && content());
  return node;
}

// `options` are pairs of a value and its label.
function select(id, label, options, chosen, choose) {
  const entries = options.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  return h("label.field", h("span", label), h("select", { id, onchange: (event) => choose(event.target.value) }, entries));
}
