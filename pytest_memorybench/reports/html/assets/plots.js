// The overview's plots. Each names what it could not draw, and has its numbers in a table.

const CAUSES = {
  "not-stored": "evidence not stored", "not-retrieved": "evidence not retrieved", "partly-retrieved": "evidence partly retrieved",
  "never-saved": "never saved", "never-looked-up": "never looked up", "not-found": "looked up, not found", "shown-not-used": "shown, not used",
  misanswered: "misanswered", abstained: "abstained", unknown: "cause unknown",
};
const BASELINE = { name: "the baseline", look: { "--colour": "var(--before)", "--filling": "var(--card)", "--dashes": "4 5" } };
const MOST_HISTORIES = 12;

// `absent` pairs each column that is left out with the reason.
function plotCard(id, title, caption, { drawn = [], absent = [], body, numbers }) {
  const names = (why) => absent.filter((entry) => entry[1] === why).map(([column]) => column.name).join(", ");
  const missing = [...new Set(absent.map(([, why]) => why))].map((why) => h("li", `Not available for ${names(why)}: ${why}.`));
  return h(body ? "section.card.plot" : "section.card.plot.empty", { id },
    h("h3", title), h("p.caption", caption),
    body, body && drawn.length > 0 && h("p.legend", drawn.map(seriesName)),
    missing.length > 0 && h(".absent", h("ul", missing)),
    body && numbers && fold(`${id}-numbers`, "Show the numbers", numbers));
}

// Split the columns into those that can be drawn, and the others with the reason that `why` gives.
function drawable(board, why) {
  return {
    drawn: board.columns.filter((column) => !why(column)),
    absent: board.columns.filter(why).map((column) => [column, why(column)]),
  };
}

const compact = (number) => (number >= 1e6 ? `${number / 1e6}M` : number >= 1000 ? `${number / 1000}k` : String(number));

function recallPlot({ board }, slice, axis) {
  const curve = (column) => own(column.curves, slice)?.[axis];
  const { drawn, absent } = drawable(board, (column) => !curve(column) && whyAbsent(column, "recall@10"));
  const steps = drawn.flatMap((column) => curve(column).map(({ at }) => at));
  const [title, unit] = axis === "k" ? ["Recall against k", "memories"] : ["Recall against context size", "tokens"];
  const across = axis === "k" ? linearAxis(Math.max(5, ...steps), "memories (k)", whole) : logAxis(steps, "tokens of context", compact);
  const caption = axis === "k" ? "Evidence in the first k memories" : "Evidence in the memories that fit";
  const describe = (column) => (point) => `${column.name}, ${whole(point.at)} ${unit}: ${scoreText(point)}`;
  const sizes = [...new Set(drawn.map((column) => whole(curve(column)[0].n)))].join(" and ");
  return plotCard(`recall-${axis}`, title, `${caption}, ${slice}${sizes && `, n=${sizes}`}.`, {
    drawn, absent,
    body: drawn.length > 0 && chart(title, across, shareAxis(), (x, y) => drawn.map((column) => series(column, line(curve(column), x, y, describe(column))))),
    numbers: () => table(["run", unit, ...SCORE_HEADERS],
      drawn.flatMap((column) => curve(column).map((point) => [column.name, whole(point.at), ...scoreCells(point)])), (index) => index > 0),
  });
}

// The baseline is drawn only where no earlier run is, and for the chosen result.
function agePlot({ board, column: chosen }) {
  const title = "Evidence shown, by its age";
  const { drawn, absent } = drawable(board, (column) => !column.by_age.length && whyAbsent(column, IN_CONTEXT));
  const curves = drawn.map((column) => [column, column.by_age.map((band) => ({ ...band, ...band.score, at: middleOf(band) }))]);
  const past = chosen.by_age.filter(({ baseline }) => baseline != null).map((band) => ({ ...band, value: band.baseline, n: band.score.n, at: middleOf(band) }));
  if (past.length > 0 && !chosen.comparisons.some(({ kind }) => kind === "before")) curves.unshift([BASELINE, past]);
  const ages = (band) => `${whole(band.youngest)} to ${whole(band.oldest)}`;
  const across = logAxis(curves.flatMap(([, points]) => points.map(({ at }) => at)), "turns said since the evidence", compact);
  return plotCard("ages", title, `${IN_CONTEXT}, overall, in bands of age.`, {
    drawn: curves.map(([column]) => column), absent,
    body: drawn.length > 0 && chart(title, across, shareAxis(), (x, y) =>
      curves.map(([column, points]) => series(column, line(points, x, y, (band) => `${column.name}, ${ages(band)} turns old: ${amount(band.value)}`)))),
    numbers: () => table(["run", "turns since", IN_CONTEXT, "n"],
      curves.flatMap(([column, points]) => points.map((band) => [column.name, ages(band), amount(band.value), whole(band.n)])), (index) => index > 0),
  });
}

const middleOf = ({ youngest, oldest }) => (youngest + oldest + 1) / 2;

// The runs whose scores in the view's metric compare with the chosen one's.
const alikeTo = (view) => byJudging(view).find(([, columns]) => columns.includes(view.column))[1];

function tradeOffPlot(view, slice, { id, title, unit, price, why, format, axis, caveat, past }) {
  const { board, metric } = view;
  const alike = metric.name === IN_CONTEXT ? board.columns : alikeTo(view);
  const score = (column) => scoreOf(column, slice, metric.name);
  const { drawn, absent } = drawable(board, (column) =>
    !score(column) ? whyAbsent(column, metric.name) : !alike.includes(column) ? "it has another answerer or judge" : price(column) == null && why(column));
  const up = linearAxis(barEnd(drawn.map(score)), "", metric.count ? compact : (value) => value.toFixed(1));
  const describe = (column) => `${column.name}: ${scoreText(score(column))} at ${format(price(column))}`;
  return plotCard(id, title, `${metric.name}, ${slice}, with its 95% interval.${caveat(drawn)}`, {
    drawn: past ? [BASELINE, ...drawn] : drawn, absent,
    body: drawn.length > 0 && chart(title, axis([...drawn.map(price), ...(past ? [past.price] : [])], unit, format), up, (x, y) => [
      past && series(BASELINE, whisker(past.price, past, x, y, `the baseline: ${amount(past.value)} at ${format(past.price)}`)),
      drawn.map((column) => series(column, whisker(price(column), score(column), x, y, describe(column))))]),
    numbers: () => table(["run", unit, ...SCORE_HEADERS],
      drawn.map((column) => [column.name, format(price(column)), ...scoreCells(score(column))]), (index) => index > 0),
  });
}

const TIME_CAVEATS = {
  cached_embeddings: "Cached embeddings shorten the times of",
  replayed: "Replayed model calls shorten the times of",
  under_load: "Searches overlapped, which lengthens the times of",
};

function timeCaveat(columns) {
  const names = (flag) => columns.filter((column) => column.latency[flag]).map((column) => column.label);
  return Object.entries(TIME_CAVEATS).map(([flag, text]) => (names(flag).length ? ` ${text} ${some(names(flag), 4)}.` : "")).join("");
}

function costCaveat(columns) {
  const asked = columns.map(({ questions }) => questions.ok);
  return new Set(asked).size > 1 ? ` Each cost is of a whole run, and these asked ${whole(Math.min(...asked))} to ${whole(Math.max(...asked))} questions${columns.some(({ questions }) => questions.repeats > 1) ? ", counting each repeat" : ""}.` : "";
}

// "search", "reply" or "context"; all that occur, where the runs differ.
const timedIn = ({ columns }) => [...new Set(columns.filter(({ latency }) => latency.searches).map(({ latency }) => latency.timed))].join(" or ") || "search";

const BY_TOKENS = {
  id: "kept-tokens", title: "Evidence shown against tokens spent", unit: "tokens shown for a question", format: whole,
  axis: (prices, ...rest) => linearAxis(Math.max(5, ...prices), ...rest), why: () => "no size was measured", caveat: () => "",
};
const BY_LATENCY = {
  id: "quality-latency", title: "Quality against latency", format: duration, axis: logAxis,
  price: (column) => column.latency.search_p50, why: () => "no search was timed", caveat: timeCaveat,
};
const BY_COST = {
  id: "quality-cost", title: "Quality against cost", unit: "cost of ingest, search and answers", format: dollars,
  axis: (prices, ...rest) => linearAxis(Math.max(...prices), ...rest),
  price: (column) => column.cost.dollars, why: (column) => column.cost.why, caveat: costCaveat,
};

function latencyPlot({ board }) {
  const { drawn, absent } = drawable(board, (column) => !column.percentiles.length && "no search was timed");
  const across = logAxis(drawn.flatMap((column) => column.percentiles), `${timedIn(board)} time`, duration);
  const points = (column) => column.percentiles.map((at, index) => ({ at, value: index / 100 }));
  const describe = (column) => ({ at, value }) => `${column.name}: ${Math.round(100 * value)}% within ${duration(at)}`;
  const title = timedIn(board).replace(/^./, (first) => first.toUpperCase()) + " latency";
  return plotCard("latency", title, `Share of all ${timedIn(board) === "search" ? "searches" : "calls"} that ended within a time.${timeCaveat(drawn)}`, {
    drawn, absent,
    body: drawn.length > 0 && chart(title, across, shareAxis((value) => `${Math.round(100 * value)}%`), (x, y) =>
      drawn.map((column) => series(column, line(points(column), x, y, describe(column))))),
    numbers: () => table(["run", "p50", "p95", "slowest", "n", "workers"], drawn.map((column) =>
      [column.name, ...[50, 95, 100].map((index) => duration(column.percentiles[index])), whole(column.latency.searches), whole(column.latency.workers)]), (index) => index > 0),
  });
}

function historyPlot(view) {
  const { board, column, comparison } = view;
  const other = comparison?.findings.length > 0 && view.other;
  const metric = [view.metric.name, ...column.gated].find((name) => own(column.histories, name));
  const { lower } = metricOf(board, metric);
  const scores = [...(own(column.histories, metric) ?? [])].sort((one, next) => (lower ? -1 : 1) * (one.value - next.value));
  const title = "Scores by conversation";
  if (scores.every((score) => score.n === 1)) {
    return plotCard("histories", title, "Each conversation's overall score.", { absent: [[column, scores.length ? "each conversation has one question" : "no gated score was measured"]] });
  }
  const earlier = new Map((own(other?.histories, metric) ?? []).map((score) => [score.history, score]));
  const beside = earlier.size > 0 ? ` The tick is ${other.name}.` : "";
  const worst = lower ? "highest" : "lowest";
  const order = scores.length > MOST_HISTORIES ? `the ${worst} ${MOST_HISTORIES} of ${whole(scores.length)}` : `${worst} first`;
  const end = barEnd([...scores, ...earlier.values()]);
  const row = (score) => [
    h("a", { href: linkTo(view, { view: "questions", show: "all", category: OVERALL, history: score.history }) }, score.history),
    intervalBar(score, column, end, earlier.get(score.history)?.value),
    h("span.num", { title: scoreText(score) }, amount(score.value), h("span.muted", ` n=${whole(score.n)}`)),
  ];
  return plotCard("histories", title, `${metric}, overall, ${order}.${beside}`, {
    drawn: [column],
    body: h(".rows", scores.slice(0, MOST_HISTORIES).map(row)),
    numbers: () => table(["run", "conversation", ...SCORE_HEADERS], alikeTo({ ...view, metric: metricOf(board, metric) }).flatMap((each) =>
      (own(each.histories, metric) ?? []).map((score) => [each.name, score.history, ...scoreCells(score)])), (index) => index > 1),
  });
}

// By category, then cause, the questions with a wrong answer in any repeat: those that a bar's link lists.
function wrongAnswers({ board, column }) {
  const byCategory = new Map();
  board.questions.forEach((question, index) => {
    const category = question.slices.find((slice) => slice !== OVERALL);
    for (const cause of Object.keys(column.outcomes[index]?.causes ?? {})) {
      const causes = byCategory.get(category) ?? byCategory.set(category, new Map()).get(category);
      causes.set(cause, (causes.get(cause) ?? 0) + 1);
    }
  });
  return board.slices.filter((slice) => byCategory.has(slice)).map((slice) => [slice, byCategory.get(slice)]);
}

function causePlot(view) {
  const { column } = view;
  const categories = wrongAnswers(view);
  const title = "Why answers were wrong";
  const caption = `Questions with a wrong answer, by the earliest step that failed.${column.questions.repeats > 1 ? " Each counts once for every cause in its repeats." : ""}`;
  if (!categories.length) {
    const judged = Object.values(column.scores).some((scores) => own(scores, "accuracy"));
    return judged ? plotCard("causes", title, caption, { drawn: [column], body: h("p", "No scored answer was wrong.") })
      : plotCard("causes", title, caption, { absent: [[column, whyAbsent(column, "accuracy")]] });
  }
  const total = (causes) => [...causes.values()].reduce((sum, number) => sum + number, 0);
  const most = Math.max(...categories.map(([, causes]) => total(causes)));
  const names = Object.keys(CAUSES).filter((cause) => categories.some(([, causes]) => causes.has(cause)));
  const colour = (cause) => ({ "--colour": `var(--cause-${cause})` });
  const part = (category, causes) => (cause) => causes.has(cause) && h("a", {
    id: `cause-${cause}-${category}`, href: linkTo(view, { view: "questions", show: "all", category, cause }),
    title: `${category}: ${causes.get(cause)} ${CAUSES[cause]}`, css: { ...colour(cause), width: percent(causes.get(cause) / most) },
  });
  return plotCard("causes", title, `${caption} Run: ${column.name}.`, {
    body: [
      h(".rows", categories.map(([category, causes]) => [h("span", category), h(".stack", names.map(part(category, causes))), h("span.num", whole(total(causes)))])),
      h("p.legend", names.map((cause) => h("span.series", swatch(colour(cause)), CAUSES[cause]))),
    ],
    numbers: () => table(["category", ...names], categories.map(([category, causes]) => [category, ...names.map((cause) => whole(causes.get(cause) ?? 0))]), (index) => index > 0),
  });
}

function plots(view) {
  const slice = view.slice ?? OVERALL;
  const { board } = view;
  const tokensOf = (column) => scoreOf(column, slice, CONTEXT) && scoreOf(column, slice, CONTEXT).value / DATA.chars_per_token;
  const [kept, spent] = [IN_CONTEXT, CONTEXT].map((name) => view.comparison?.kind === "baseline" && !view.other && findingOf(view.comparison, slice, name));
  const past = kept && spent && { value: kept.baseline, price: spent.baseline / DATA.chars_per_token };
  const ofContexts = board.metrics.some(({ name }) => name === IN_CONTEXT);
  const cards = [
    ...(ofContexts ? [agePlot(view), tradeOffPlot({ ...view, metric: metricOf(board, IN_CONTEXT) }, slice, { ...BY_TOKENS, price: tokensOf, past })] : []),
    ...(board.columns.every(({ unranked }) => unranked) ? [] : [recallPlot(view, slice, "k"), recallPlot(view, slice, "tokens")]), historyPlot(view),
    tradeOffPlot(view, slice, { ...BY_LATENCY, unit: `median ${timedIn(board)} time` }), latencyPlot(view), tradeOffPlot(view, slice, BY_COST), causePlot(view),
  ];
  const empty = (card) => card.classList.contains("empty");
  return !cards.every(empty) && [
    h("header.between", h("h2", "Plots"),
      select("plot-category", "Category", view.board.slices.map((name) => [name, name]), slice, (category) => change({ category }))),
    h(".plots", cards.filter((card) => !empty(card))),
    h(".plots", cards.filter(empty)),
  ];
}
