// The top of the overview: the verdict, where scores moved, and the gated scores.

const HEADLINES = {
  pass: "Passed", improved: "Improved", inconclusive: "Inconclusive", "no-baseline": "No baseline",
  updated: "Baseline updated", regression: "Regression", incomparable: "Not comparable", incomplete: "Incomplete",
  skipped: "Skipped", "not-gated": "Not gated", contaminated: "Contaminated",
};
const ICONS = { good: "M7 12.5l3.5 3.5L17 9", bad: "M8 8l8 8M16 8l-8 8", warn: "M12 7v6M12 16.8v.2", info: "M12 11v6M12 7.2v.2" };
const MOST_SLICES = 6;
const MOST_METRICS = 3;

const isAccepted = (column) => column.accepted && !column.failed;
const verdictPill = (column) => pill(column.failed_anyway ? "failed" : isAccepted(column) ? "accepted" : column.verdict, toneOf(column));
const toneOf = (column) => (column.failed ? "bad" : isAccepted(column) ? "warn" : (own(TONES, column.verdict) ?? "info"));
const gateOf = (column) => column.comparisons.find(({ kind }) => kind === "baseline");

// Of findings that moved together, those that say most: the leading metrics, else other scores, else sizes.
function telling({ board, column }, findings) {
  const scores = findings.filter(({ metric }) => !metricOf(board, metric).count);
  return [scores.filter(({ metric }) => column.leading.includes(metric)), scores, findings].find((group) => group.length > 0);
}

// The slices behind the verdict, with their findings: the categories by how far they moved, then the overall score.
function movedSlices(view) {
  const { board, column } = view;
  const verdict = isAccepted(column) ? "accepted" : ["improved", "inconclusive"].includes(column.verdict) ? column.verdict : "regression";
  const isSize = ({ metric }) => metricOf(board, metric).count;
  // A smaller context is no gain in itself, and a larger one is said once if it is larger overall.
  const counts = (finding) => !isSize(finding) ||
    (verdict !== "improved" && (finding.slice === OVERALL || findingOf(gateOf(column), OVERALL, finding.metric)?.verdict !== verdict));
  const bySlice = new Map();
  for (const finding of gateOf(column)?.findings ?? []) {
    if (finding.verdict === verdict && counts(finding)) bySlice.set(finding.slice, [...(bySlice.get(finding.slice) ?? []), finding]);
  }
  const weight = (finding) => (isSize(finding) ? 0 : Math.abs(finding.delta) + Number(column.leading.includes(finding.metric)));
  const size = ([slice, findings]) => (slice === OVERALL ? -1 : Math.max(...findings.map(weight)));
  return [...bySlice].sort((one, other) => size(other) - size(one));
}

function explanation({ board, column }, moved) {
  if (isAccepted(column)) return "Scores fell against the base's baseline, and the drop was accepted.";
  if (column.verdict === "contaminated") return "Memories of one history came back for another, so no score of this run can be trusted.";
  if (column.verdict === "pass") return "No gated score regressed against the baseline.";
  if (column.verdict === "regression" && !moved.length) return "The run was slower than its limit allows.";
  if (!moved.length || !["regression", "improved", "inconclusive"].includes(column.verdict)) {
    return column.messages[0] ?? column.reason ?? "This run was not held against a baseline.";
  }
  const categories = moved.map(([slice]) => slice).filter((slice) => slice !== OVERALL);
  const where = categories.length > 3 ? `in ${categories.length} categories` : categories.length ? `in ${categories.join(", ")}` : "overall";
  const metrics = moved.flatMap(([, findings]) => findings.map(({ metric }) => metricOf(board, metric)));
  const reversed = metrics.every(({ lower }) => lower);
  const fell = metrics.every(({ name }) => name === CONTEXT) ? "The context grew"
    : metrics.every(({ of_history }) => of_history) ? "The store got worse" : reversed ? "Scores got worse" : "Scores fell";
  if (column.verdict === "regression") return `${fell} ${where}, by more than the gate allows.${column.stopped ? " That ended the run early." : ""}`;
  if (column.verdict === "improved") return `Scores ${reversed ? "got better" : "rose"} ${where}, and none regressed.`;
  return `${fell} beyond the threshold, but by too little to call it a regression.`;
}

// Questions are counted once, however often they were repeated.
const questionsIn = (column, state) => column.outcomes.filter((outcome) => outcome?.state === state).length;

function scopeOf(column) {
  const { selected, dataset, repeats } = column.questions;
  const ran = column.outcomes.filter(Boolean).length - questionsIn(column, "skipped");
  // How many scenarios there are in the files that were not collected is not known.
  const [thing, known] = column.of_scenarios ? ["scenario", selected] : ["question", dataset];
  const scope = ran < selected ? `${whole(ran)} of ${count(selected, thing)} ran` : selected < known ? `${whole(selected)} of ${count(known, thing)}` : count(selected, thing);
  return repeats > 1 ? `${scope}, ${repeats} repeats` : scope;
}

function errorsLink(view) {
  const [questions, { errors, repeats }] = [questionsIn(view.column, "error"), view.column.questions];
  const href = linkTo(view, { view: "questions", show: "error" });
  return questions > 0 && h("p.chips", h("a.button", { href }, repeats > 1 ? `See ${count(questions, "question")} with errors` : `See ${count(errors, "error")}`),
    repeats > 1 && h("span.caption", `${count(errors, "error")} over all repeats.`));
}

function verdictCard(view) {
  const { board, column } = view;
  const tone = toneOf(column);
  const moved = movedSlices(view);
  const lead = explanation(view, moved);
  const messages = column.messages.filter((message) => message !== lead);
  // Folded only where the rows above say the same: a pass may come with news, such as an accepted drop.
  const explained = moved.length > 0 && column.verdict === "regression";
  const because = column.failed_anyway && messages.find((message) => message.includes("--mb-fail-on="));
  const shown = moved.filter(([slice], index) => index < MOST_SLICES || slice === OVERALL);
  return h(`section.card.verdict.${tone}`, { id: "verdict" },
    h(".headline",
      svg("svg", { viewBox: "0 0 24 24", class: "icon", "aria-hidden": "true" }, svg("circle", { cx: 12, cy: 12, r: 12 }), svg("path", { d: ICONS[tone] })),
      h("", h("h1", column.failed_anyway ? "Failed" : isAccepted(column) ? "Drop accepted" : (own(HEADLINES, column.verdict) ?? column.verdict)),
        h("p.lead", lead, because && ` ${because}`)),
      h("p.subject", h("strong", `${column.shown} on ${board.name}`), h("span", scopeOf(column)), h("span", column.run.started))),
    moved.length > 0 && h(".moves", shown.map(([slice, findings]) => moveRow(view, slice, findings))),
    moved.length > shown.length && h("p.more", `And ${count(moved.length - shown.length, "more slice")}, in the table below.`),
    errorsLink(view),
    diagnosisRows(view),
    setupChanges(column),
    messages.length > 0 && fold(`messages-${column.verdict}`, "What the gate said", () => h("ul.messages", messages.map((message) => h("li", message))), !explained));
}

function moveRow(view, slice, findings) {
  const first = telling(view, findings).slice(0, MOST_METRICS);
  const sizes = findings.filter((finding) => !first.includes(finding) && metricOf(view.board, finding.metric).count);
  const rest = findings.filter((finding) => !first.includes(finding) && !sizes.includes(finding));
  // A larger context loses nearly every question, which would bury those that lost something else.
  const counted = [...first, ...rest].filter(({ metric }) => !metricOf(view.board, metric).of_history);
  const show = findings[0].verdict === "improved" ? "won" : counted.every(({ lost, slipped }) => !lost.length && slipped.length) ? "slipped" : "lost";
  const moved = new Set(counted.flatMap((finding) => finding[show]));
  // The rows below count every lost question, also those of other slices and metrics.
  const all = Object.keys(view.column.losses.questions).length;
  const part = show === "lost" && moved.size < all && [...moved].every((id) => lossOf(view.column, id));
  const href = linkTo(view, { view: "questions", against: null, show, category: slice, by: counted.map(({ metric }) => metric).join(",") });
  // The score's interval holds for the finding only where the baseline has all of the run's questions.
  const spread = ({ metric, n }) => {
    const score = scoreOf(view.column, slice, metric);
    return score?.n === n && score.low != null && h("span.muted", { title: "95% interval" }, ` (${interval(score)})`);
  };
  return h(".move",
    h("h2", slice),
    h("ul", [...first, ...sizes].map((finding) =>
      h("li", h("code", finding.metric), h("span.from", `${amount(finding.baseline)} → ${amount(finding.value)}`, spread(finding)), changeText(view.board, finding),
        h("span.muted", `n=${whole(finding.n)}`, finding.p_value != null && `, p=${Number(finding.p_value.toPrecision(2))}`))),
      rest.length > 0 && h("li.muted", `Also ${some(rest.map(({ metric }) => metric), 5)}.`)),
    counted.length > 0 ? h("a.button", { id: `move-${slice}`, href }, `See ${part ? `${whole(moved.size)} of ` : ""}${count(part ? all : moved.size, `${show} question`)}`)
      : view.column.stores.length > 0 && h("a.button", { id: `move-${slice}`, href: linkTo(view, { view: "stores" }) }, "See the stores"));
}

const changeFormat = (board, metric) => (metricOf(board, metric).count ? (size) => (size >= 10 || size === 0 ? whole(size) : size.toFixed(1)) : decimal);

function changeText(board, { metric, delta }) {
  const { lower, count: isSize } = metricOf(board, metric);
  const gain = lower ? -delta : delta;
  // A smaller size is no gain in itself: returning nothing would give the smallest.
  return h(`span.delta.${gain < 0 ? "bad" : gain > 0 && !isSize ? "good" : "plain"}`, signed(delta, changeFormat(board, metric)));
}

function setupChanges({ changes }) {
  if (!changes.length) return null;
  return h(".aside.changed", h("h2", "Changed between the runs"),
    h("ul", changes.map(([name, before, after]) => h("li", h("span.muted", name), h("code", before), "→", h("code", after)))));
}
