// What is on show. All of it lives in the address's fragment, so that any view can be linked to.

const DATA = JSON.parse(document.getElementById("data").textContent);
const OVERALL = "overall";
const CONTEXT = "context_chars";
const IN_CONTEXT = "recall_in_context";
const EQUAL_TOKENS = "recall@1k_tokens";
const FALLS = ["regression", "accepted"];
const WAYS = ["lost", "slipped", "won"];
const SERIES_COLOURS = 6;

const metricOf = (board, name) => board.metrics.find((metric) => metric.name === name) ?? { name };

const RESULTS = DATA.boards.flatMap((board) => board.columns.map((column) => ({ board, column })));
const LATEST = RESULTS.filter(({ column }) => !column.superseded);
const VIEW_NAMES = ["overview", "questions", ...(LATEST.some(({ column }) => column.stores.length > 0) ? ["stores"] : []), "runs"];

for (const board of DATA.boards) {
  const providers = [...new Set(board.columns.map((column) => column.provider))];
  for (const column of board.columns) {
    const colour = `var(--series-${providers.indexOf(column.provider) % SERIES_COLOURS})`;
    // An earlier run is hollow and dashed, and grey as well where no other provider could be taken for it.
    column.look = {
      "--colour": column.superseded && providers.length === 1 ? "var(--before)" : colour,
      "--filling": column.superseded ? "var(--card)" : colour,
      "--dashes": column.superseded ? "4 5" : "none",
    };
    for (const { kind, findings } of column.comparisons) {
      for (const finding of findings) {
        // As in the run's summary, a question that only slipped in rank, where that does not explain the fall, is not lost.
        const slipped = (id) => kind === "baseline" && !own(column.losses.questions, id) && !metricOf(board, finding.metric).count && !metricOf(board, finding.metric).of_history;
        Object.assign(finding, { lost: finding.lost.filter((id) => !slipped(id)), slipped: finding.lost.filter(slipped) });
      }
    }
    // A score that cannot be taken at its word is marked wherever it is shown.
    column.mark = column.status !== "complete" ? column.status : column.verdict === "contaminated" ? column.verdict : column.stopped && "stopped early";
    column.name = column.mark ? `${column.label}, ${column.mark}` : column.label;
  }
}

function asked() {
  const fields = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  // A link to a question needs no more than its id.
  if (!VIEW_NAMES.includes(fields.view)) fields.view = fields.q ? "questions" : "overview";
  return fields;
}

const scoreOf = (column, slice, metric) => own(own(column.scores, slice), metric);
const findingOf = (comparison, slice, metric) => comparison?.findings.find((finding) => finding.slice === slice && finding.metric === metric);
const placeOf = (board, id) => board.questions.findIndex((question) => question.id === id);
const tokens = (chars) => count(Math.ceil(chars / DATA.chars_per_token), "token");

// Each test narrows the results, unless it would leave none.
function chosenResult(wanted) {
  const tests = [
    ({ board }) => board.name === wanted.dataset,
    ({ board }) => placeOf(board, wanted.q) >= 0,
    ({ column }) => column.provider === wanted.provider,
    ({ board, column }) => column.outcomes[placeOf(board, wanted.q)],
    ({ column }) => column.failed,
    ({ column }) => column.status !== "skipped",
  ];
  return tests.reduce((results, test) => (results.some(test) ? results.filter(test) : results), LATEST)[0];
}

// Whether one provider's context is over twice the size of another's, which buys it recall at any k.
function contextsDiffer(board) {
  const sizes = board.columns.filter((column) => !column.superseded).map((column) => scoreOf(column, OVERALL, CONTEXT)?.value).filter((size) => size > 0);
  return Math.max(...sizes) > 2 * Math.min(...sizes);
}

// The metric that fell; else the first that was measured, at equal tokens if the contexts differ.
function openingMetric(board, column, comparison) {
  const fallen = comparison?.kind === "provider" ? [] : (comparison?.findings ?? []).filter(({ verdict }) => FALLS.includes(verdict)).map(({ metric }) => metric);
  const names = [...fallen.filter((name) => column.leading.includes(name)), ...fallen, contextsDiffer(board) && EQUAL_TOKENS, ...board.metrics.map(({ name }) => name)];
  return names.find((name) => board.slices.some((slice) => scoreOf(column, slice, name))) ?? board.metrics[0]?.name;
}

function current() {
  const wanted = asked();
  const { board, column } = chosenResult(wanted);
  const comparison = column.comparisons.find(({ kind }) => kind === wanted.against) ?? column.comparisons[0];
  const metric = board.metrics.find(({ name }) => name === wanted.metric) ?? metricOf(board, openingMetric(board, column, comparison));
  const slice = board.slices.includes(wanted.category) ? wanted.category : null;
  // Every link names the result, or a question's id could lead to another dataset's.
  if (LATEST.length > 1) Object.assign(wanted, { dataset: board.name, provider: column.provider });
  return { wanted, board, column, comparison, metric, slice, other: board.columns[comparison?.other] };
}

// A link to another view of the same result, without the question browser's filters.
function linkTo({ wanted: { dataset, provider, against, metric } }, fields) {
  return address({ dataset, provider, against, metric, ...fields });
}

// A link to the same view of another result. Another dataset has other questions, so only the metric goes along.
function linkToResult({ board, wanted, metric }, result) {
  const kept = result.board === board ? { ...wanted, metric: metric.name } : { view: wanted.view, metric: wanted.metric };
  return address({ ...kept, dataset: result.board.name, provider: result.column.provider });
}

function change(fields) {
  location.hash = address({ ...current().wanted, ...fields });
}

function againstSelect({ column, comparison }) {
  if (column.comparisons.length < 2) return null;
  const options = column.comparisons.map(({ kind, label }) => [kind, label]);
  return select("against", "Against", options, comparison.kind, (against) => change({ against }));
}

const swatch = (look) => h("i.swatch", { css: look });
const seriesName = (column) => h("span.series", swatch(column.look), column.name);
const markOf = (column) => column.mark && pill(column.mark, own(TONES, column.mark) ?? "warn");
const whyAbsent = (column, metric) => own(column.absent, metric) ?? "no question here has this metric";
