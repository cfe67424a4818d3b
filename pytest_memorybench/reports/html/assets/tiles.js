// The overall scores: a tile for each leading metric and for the context's size, and the other gated ones folded away.

function tiles(view) {
  const { column, comparison } = view;
  const scored = (metric) => scoreOf(column, OVERALL, metric);
  // A test that never ran, or a search in a run that has only answers, has nothing to show.
  const expected = (metric) => !metric.startsWith("pass_rate:") && (column.latency.searches > 0 || metricOf(view.board, metric).judged || column.status !== "complete");
  const shown = [...new Set([...column.leading.filter((metric) => scored(metric) || expected(metric)), ...["unsupported"].filter((metric) => scored(metric)?.value > 0), ...["published_accuracy", CONTEXT].filter(scored)])];
  const rest = column.gated.filter((metric) => !shown.includes(metric) && scored(metric));
  const fallen = rest.filter((metric) => FALLS.includes(findingOf(comparison, OVERALL, metric)?.verdict));
  const title = [count(rest.length, "more gated metric"), fallen.length > 0 && h("span.delta.bad", ` · worse against ${comparison.label}: ${fallen.join(", ")}`)];
  return [
    h("section.tiles", { "aria-label": "Overall scores" }, shown.map((metric) => tile(view, metric))),
    rest.length > 0 && h("section.card.slim", fold("more-metrics", title, () => otherMetrics(view, rest))),
  ];
}

// The change, and the questions that it rests on if they are not all of the score's.
const changeAgainst = ({ board }, finding, score) => [changeText(board, finding), finding.n !== score.n && ` (n=${whole(finding.n)})`];

function tile(view, metric) {
  const { column, comparison } = view;
  const score = scoreOf(column, OVERALL, metric);
  const finding = findingOf(comparison, OVERALL, metric);
  if (!score) return h(".card.tile", h("h2", metric), h("p.absent", "not available"), h("p.muted", whyAbsent(column, metric)));
  return h(metric === view.metric.name ? "a.card.tile.chosen" : "a.card.tile", { id: `tile-${metric}`, href: address({ ...view.wanted, metric }) },
    h("h2", metric),
    h("p.figure", h("strong", amount(score.value)), markOf(column)),
    h("p.muted", `${metric === CONTEXT ? `about ${tokens(score.value)}` : interval(score)} · n=${whole(score.n)}`),
    finding && h("p.muted", changeAgainst(view, finding, score), ` against ${comparison.label}`));
}

function otherMetrics(view, metrics) {
  const { column, comparison } = view;
  const compared = metrics.some((metric) => findingOf(comparison, OVERALL, metric));
  const row = (metric) => {
    const [score, finding] = [scoreOf(column, OVERALL, metric), findingOf(comparison, OVERALL, metric)];
    const name = h("a", { id: `tile-${metric}`, href: address({ ...view.wanted, metric }) }, metric, metricOf(view.board, metric).lower && h("span.muted", " (lower is better)"));
    return [name, ...scoreCells(score), ...(compared ? [finding && changeAgainst(view, finding, score), finding && pill(finding.verdict)] : [])];
  };
  return table(["overall", ...SCORE_HEADERS, ...(compared ? [`against ${comparison.label}`, "verdict"] : [])], metrics.map(row), (index) => index > 0 && index < 5);
}
