// The top of the overview: the verdict, where scores moved, and the gated scores.

const HEADLINES = {
  pass: "Passed", improved: "Improved", inconclusive: "Inconclusive", "no-baseline": "No baseline",
  updated: "Baseline updated", regression: "Regression", incomparable: "Not comparable", incomplete: "Incomplete",
  skipped: "Skipped", "not-gated": "Not gated",
};
const ICONS = { good: "M7 12.5l3.5 3.5L17 9", bad: "M8 8l8 8M16 8l-8 8", warn: "M12 7v6M12 16.8v.2", info: "M12 11v6M12 7.2v.2" };
const ALWAYS_FAIL = ["regression", "incomparable", "incomplete"];
const MOST_SLICES = 6;

// --mb-fail-on can fail a run whose verdict alone would not.
const failedAnyway = (column) => column.failed && !ALWAYS_FAIL.includes(column.verdict);
const verdictPill = (column) => pill(failedAnyway(column) ? "failed" : column.verdict, toneOf(column));
const toneOf = (column) => (column.failed ? "bad" : (own(TONES, column.verdict) ?? "info"));
const gateOf = (column) => column.comparisons.find(({ kind }) => kind === "baseline");

// The slices with that verdict: the categories by how far they moved, then the overall score.
function movedSlices(comparison, verdict) {
  const bySlice = new Map();
  for (const finding of comparison?.findings ?? []) {
    if (finding.verdict === verdict) bySlice.set(finding.slice, [...(bySlice.get(finding.slice) ?? []), finding]);
  }
  const size = ([slice, findings]) => (slice === OVERALL ? -1 : Math.max(...findings.map(({ delta }) => Math.abs(delta))));
  return [...bySlice].sort((one, other) => size(other) - size(one));
}

function explanation(column, moved) {
  if (column.verdict === "pass") return "No gated score regressed against the baseline.";
  if (!moved.length || !["regression", "improved", "inconclusive"].includes(column.verdict)) {
    return column.messages[0] ?? column.reason ?? "This run was not held against a baseline.";
  }
  const categories = moved.map(([slice]) => slice).filter((slice) => slice !== OVERALL);
  const where = categories.length > 3 ? `in ${categories.length} categories` : categories.length ? `in ${categories.join(", ")}` : "overall";
  if (column.verdict === "regression") return `Scores fell ${where}, by more than the gate allows.`;
  if (column.verdict === "improved") return `Scores rose ${where}, and none regressed.`;
  return "A score fell beyond the threshold, but by too little to call it a regression.";
}

function verdictCard(view) {
  const { board, column } = view;
  const tone = toneOf(column);
  const gate = gateOf(column);
  const moved = movedSlices(gate, ["improved", "inconclusive"].includes(column.verdict) ? column.verdict : "regression");
  const { selected, dataset, errors, repeats } = column.questions;
  const scope = selected < dataset ? `${whole(selected)} of ${count(dataset, "question")}` : count(selected, "question");
  const lead = explanation(column, moved);
  const messages = column.messages.filter((message) => message !== lead);
  // Folded only where the rows above say the same: a pass may come with news, such as an accepted drop.
  const explained = moved.length > 0 && column.verdict === "regression";
  const because = column.failed && messages.find((message) => message.includes("--mb-fail-on="));
  return h(`section.card.verdict.${tone}`, { id: "verdict" },
    h(".headline",
      svg("svg", { viewBox: "0 0 24 24", class: "icon", "aria-hidden": "true" }, svg("circle", { cx: 12, cy: 12, r: 12 }), svg("path", { d: ICONS[tone] })),
      h("", h("h1", failedAnyway(column) ? "Failed" : (own(HEADLINES, column.verdict) ?? column.verdict)),
        h("p.lead", lead, because && ` ${because}`)),
      h("p.subject", h("strong", `${column.provider} on ${board.name}`), h("span", scope, repeats > 1 && `, ${repeats} repeats`), h("span", column.run.started))),
    moved.length > 0 && h(".moves", moved.slice(0, MOST_SLICES).map(([slice, findings]) => moveRow(view, slice, findings))),
    moved.length > MOST_SLICES && h("p.more", `And ${count(moved.length - MOST_SLICES, "more slice")}, in the table below.`),
    errors > 0 && h("p.more", h("a.button", { href: linkTo(view, { view: "questions", show: "error" }) }, `See ${count(errors, "error")}`)),
    setupChanges(column),
    moved.length > 0 && howToGetBefore(view),
    messages.length > 0 && h("details.messages", { open: !explained }, h("summary", "What the gate said"), h("ul", messages.map((message) => h("li", message)))));
}

function moveRow(view, slice, findings) {
  const show = findings[0].verdict === "improved" ? "won" : "lost";
  const moved = new Set(findings.flatMap((finding) => finding[show]));
  const href = linkTo(view, { view: "questions", against: null, show, category: slice, by: findings.map(({ metric }) => metric).join(",") });
  // The score's interval holds for the finding only where the baseline has all of the run's questions.
  const spread = ({ metric, n }) => {
    const score = scoreOf(view.column, slice, metric);
    return score?.n === n && score.low != null && h("span.muted", { title: "95% interval" }, ` (${interval(score)})`);
  };
  return h(".move",
    h("h2", slice),
    h("ul", findings.map((finding) =>
      h("li", h("code", finding.metric), h("span.from", `${decimal(finding.baseline)} → ${decimal(finding.value)}`, spread(finding)), changeText(view.board, finding),
        h("span.muted", `n=${whole(finding.n)}`, finding.p_value != null && `, p=${Number(finding.p_value.toPrecision(2))}`)))),
    h("a.button", { href }, `See ${count(moved.size, `${show} question`)}`));
}

function changeText(board, { metric, delta }, text = signed(delta)) {
  const gain = board.metrics.find(({ name }) => name === metric)?.lower ? -delta : delta;
  return h(`span.delta.${gain < 0 ? "bad" : gain > 0 ? "good" : "plain"}`, text);
}

function howToGetBefore({ column }) {
  if (column.comparisons.some(({ kind }) => kind === "before")) return null;
  return h("p.caption.hint", "A baseline holds no text. To see what was retrieved before, run the suite on the earlier commit with ",
    h("code", "--mb-out=before"), ", and name that run first: ", h("code", "memorybench report before RUN --out report.html"));
}

function setupChanges({ changes }) {
  if (!changes.length) return null;
  return h(".changed", h("h2", "Changed between the runs"),
    h("ul", changes.map(([name, before, after]) => h("li", h("span.muted", name), h("code", before), "→", h("code", after)))));
}

const findingOf = (comparison, slice, metric) =>
  comparison?.findings.find((finding) => finding.slice === slice && finding.metric === metric);

function tiles(view) {
  const { board, column, comparison } = view;
  // A test that never ran, such as one of answers in a run without them, has nothing to show.
  const shown = column.gated.filter((metric) => scoreOf(column, OVERALL, metric) || !metric.startsWith("pass_rate:"));
  return h("section.tiles", { "aria-label": "Overall scores" }, shown.map((metric) => {
    const score = scoreOf(column, OVERALL, metric);
    const finding = findingOf(comparison, OVERALL, metric);
    if (!score) return h(".card.tile", h("h2", metric), h("p.absent", "not available"), h("p.muted", whyAbsent(column, metric)));
    return h(metric === view.metric.name ? "a.card.tile.chosen" : "a.card.tile", { id: `tile-${metric}`, href: address({ ...view.wanted, metric }) },
      h("h2", metric),
      h("p.figure", h("strong", amount(score.value)), column.status !== "complete" && pill(column.status)),
      h("p.muted", `${interval(score)} · n=${whole(score.n)}`),
      finding && h("p.muted", changeText(board, finding), ` against ${comparison.label}`));
  }));
}
