// One metric in every category, for every run on the dataset.

// The board's runs in groups whose scores compare. A score of answers depends on who answered and who judged.
function byJudging({ board, metric }) {
  const judged = metric.judged ? board.columns.filter((column) => column.answers) : [];
  // A title names only those parts of the setup that tell more runs apart than the parts before them.
  const kinds = (parts) => new Set(judged.map(({ answers }) => JSON.stringify(parts.map((part) => answers[part])))).size;
  const unlike = [...new Set(["judge", "answerer", ...judged.flatMap((column) => Object.keys(column.answers))])]
    .reduce((parts, part) => (kinds([...parts, part]) > kinds(parts) ? [...parts, part] : parts), []);
  if (!unlike.length) return [[null, board.columns]];
  const title = ({ answers }) => (answers ? unlike.map((part) => `${part} ${answers[part] ?? "not set"}`).join(", ") : "no answers");
  return [...new Set(board.columns.map(title))].map((name) => [name, board.columns.filter((column) => title(column) === name)]);
}

function scoresCard(view) {
  const { board, metric, comparison } = view;
  const scores = board.slices.flatMap((slice) => board.columns.map((column) => scoreOf(column, slice, metric.name)));
  const compared = board.slices.some((slice) => findingOf(comparison, slice, metric.name));
  const options = board.metrics.map(({ name, gated }) => [name, gated ? `${name} (gated)` : name]);
  const groups = byJudging(view);
  const unequal = contextsDiffer(board) && !metric.count && !metric.name.endsWith("_tokens") && board.metrics.some(({ name }) => name === EQUAL_TOKENS);
  return h("section.card", { id: "scores" },
    h("header", h("h2", "Scores by category"),
      h(".controls", select("metric", "Metric", options, metric.name, (name) => change({ metric: name })), againstSelect(view))),
    notices(comparison?.notes ?? []),
    unequal && h("p.notice", "The contexts differ in size by more than twice, and a larger one holds more evidence. At equal size, see ",
      h("a", { href: address({ ...view.wanted, metric: EQUAL_TOKENS }) }, EQUAL_TOKENS), "."),
    groups.map(([title, columns]) => [title && h("h3.judging", title), scoresTable(view, columns, barEnd(scores), compared && columns.includes(view.column))]),
    h("p.caption", "A dot is the score, and its band a 95% interval that allows for related questions.",
      compared && ` The tick is ${comparison.label}, on the questions that both have.`,
      metric.lower && " Lower is better.",
      groups.length > 1 && " Scores in different tables do not compare.",
      scores.some((score) => score && score.low == null) && " Questions of one history give no interval."));
}

function scoresTable(view, columns, end, compared) {
  const { board, metric, comparison } = view;
  const slices = board.slices.filter((slice) => slice === OVERALL || columns.some((column) => scoreOf(column, slice, metric.name)));
  const named = board.columns.length > 1;
  const sized = named && metric.name !== CONTEXT && columns.some((column) => scoreOf(column, OVERALL, CONTEXT));
  const headers = [["category"], named && ["run"], [""], ["score", "num"], ["95% interval", "num"], ["n", "num"], sized && ["tokens", "num"],
    ...(compared ? [[comparison.kind === "provider" ? comparison.label : comparison.kind, "num.rival"], ["change", "num"], ["verdict"], ["questions"]] : [])];
  const title = (slice) => h("th.slice", { scope: "rowgroup", rowspan: columns.length },
    h("a", { id: `slice-${board.columns.indexOf(columns[0])}-${slice}`, href: linkTo(view, { view: "questions", show: "all", category: slice }) }, slice));
  const row = (slice) => (column, index) =>
    scoreRow(view, slice, column, [index === 0 && title(slice), named && h("td.who", h("span.series", swatch(column.look), column.label))], { end, compared, sized });
  return h(".scroll", h("table.scores",
    h("thead", h("tr", headers.filter(Boolean).map(([text, kind]) => h(kind ? `th.${kind}` : "th", { scope: "col" }, text)))),
    slices.map((slice) => h("tbody", columns.map(row(slice))))));
}

function scoreRow(view, slice, column, leading, { end, compared, sized }) {
  const { metric, comparison } = view;
  const score = scoreOf(column, slice, metric.name);
  const finding = column === view.column && findingOf(comparison, slice, metric.name);
  const size = scoreOf(column, slice, CONTEXT);
  if (!score) return h("tr", leading, h("td.absent", { colspan: 4 + 4 * compared + sized }, `not available: ${whyAbsent(column, metric.name)}`));
  return h(finding?.verdict === "regression" ? "tr.fell" : "tr", leading,
    h("td.plot", intervalBar(score, column, end, finding ? finding.baseline : null)),
    h("td.num.score", amount(score.value), column.mark && [" ", markOf(column)]),
    h("td.num.muted", interval(score)),
    h("td.num.muted", { "data-label": "n=" }, whole(score.n)),
    sized && h("td.num.muted", { "data-label": size && "tokens ", title: "Mean size of the context" }, size && whole(size.value / DATA.chars_per_token)),
    compared && (finding ? findingCells(view, finding, score) : h("td.blank", { colspan: 4 })));
}

function findingCells(view, finding, score) {
  const { slice, metric, verdict } = finding;
  const link = (show) => finding[show].length > 0 &&
    h(`a.${show}`, { id: `${show}-${slice}`, href: linkTo(view, { view: "questions", show, category: slice, by: metric }) }, `${whole(finding[show].length)} ${show}`);
  return [
    h("td.num.muted", { "data-label": "against " }, amount(finding.baseline), finding.n !== score.n && ` (n=${whole(finding.n)})`),
    h("td.num", changeText(view.board, finding), finding.low != null && h("small", [finding.low, finding.high].map((end) => signed(end, changeFormat(view.board, metric))).join(" to "))),
    h("td", pill(verdict)),
    h("td.links", WAYS.map(link)),
  ];
}
