// One metric in every category, for every run on the dataset.

// Between two providers nothing regresses: one is better.
const RIVAL_WORDS = { regression: "worse", improved: "better", inconclusive: "no clear gap", pass: "no clear gap" };

function scoresCard(view) {
  const { board, metric, comparison } = view;
  const scores = board.slices.flatMap((slice) => board.columns.map((column) => scoreOf(column, slice, metric.name)));
  const slices = board.slices.filter((slice) => slice === OVERALL || board.columns.some((column) => scoreOf(column, slice, metric.name)));
  const compared = slices.some((slice) => findingOf(comparison, slice, metric.name));
  const end = barEnd(scores);
  const options = board.metrics.map(({ name, gated }) => [name, gated ? `${name} (gated)` : name]);
  const headers = [["category"], board.columns.length > 1 && ["run"], [""], ["score", "num"], ["95% interval", "num"], ["n", "num"],
    ...(compared ? [[comparison.kind === "provider" ? comparison.label : comparison.kind, "num"], ["change", "num"], ["verdict"], ["questions"]] : [])];
  return h("section.card", { id: "scores" },
    h("header", h("h2", "Scores by category"),
      h(".controls", select("metric", "Metric", options, metric.name, (name) => change({ metric: name })), againstSelect(view))),
    notices(comparison?.notes ?? []),
    h(".scroll", h("table.scores",
      h("thead", h("tr", headers.filter(Boolean).map(([text, kind]) => h(kind ? `th.${kind}` : "th", { scope: "col" }, text)))),
      slices.map((slice) => h("tbody", board.columns.map((column) => scoreRow(view, slice, column, end, compared)))))),
    h("p.caption", "A dot is the score, and its band a 95% interval that allows for related questions.",
      compared && ` The tick is ${comparison.label}, on the questions that both have.`,
      metric.lower && " Lower is better.",
      scores.some((score) => score && score.low == null) && " Questions of one history give no interval."));
}

function scoreRow(view, slice, column, end, compared) {
  const { board, metric, comparison } = view;
  const score = scoreOf(column, slice, metric.name);
  const finding = column === view.column && findingOf(comparison, slice, metric.name);
  const title = h("a", { href: linkTo(view, { view: "questions", show: "all", category: slice }) }, slice);
  const leading = [
    column === board.columns[0] && h("th.slice", { scope: "rowgroup", rowspan: board.columns.length }, title),
    board.columns.length > 1 && h("td.who", seriesName(column)),
  ];
  if (!score) return h("tr", leading, h("td.absent", { colspan: compared ? 8 : 4 }, `not available: ${whyAbsent(column, metric.name)}`));
  return h(finding?.verdict === "regression" && comparison.kind !== "provider" ? "tr.fell" : "tr", leading,
    h("td.plot", intervalBar(score, column, end, finding ? finding.baseline : null)),
    h("td.num.score", amount(score.value), column.status !== "complete" && [" ", pill(column.status)]),
    h("td.num.muted", interval(score)),
    h("td.num.muted", { "data-label": "n=" }, whole(score.n)),
    compared && (finding ? findingCells(view, finding, score) : h("td.blank", { colspan: 4 })));
}

function findingCells(view, finding, score) {
  const { slice, metric, verdict } = finding;
  const link = (show) => finding[show].length > 0 &&
    h(`a.${show}`, { href: linkTo(view, { view: "questions", show, category: slice, by: metric }) }, `${whole(finding[show].length)} ${show}`);
  return [
    h("td.num.muted", { "data-label": "against " }, amount(finding.baseline), finding.n !== score.n && ` (n=${whole(finding.n)})`),
    h("td.num", changeText(view.board, finding), finding.low != null && h("small", `${signed(finding.low)} to ${signed(finding.high)}`)),
    h("td", pill(view.comparison.kind === "provider" ? RIVAL_WORDS[verdict] : verdict)),
    h("td.links", link("lost"), link("won")),
  ];
}
