// What is on show. All of it lives in the address's fragment, so that any view can be linked to.

const DATA = JSON.parse(document.getElementById("data").textContent);
const OVERALL = "overall";
const SERIES_COLOURS = 6;

const RESULTS = DATA.boards.flatMap((board) => board.columns.map((column) => ({ board, column })));
const LATEST = RESULTS.filter(({ column }) => !column.superseded);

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
    // A score from an incomplete run is marked wherever it is shown.
    column.name = column.status === "complete" ? column.label : `${column.label}, ${column.status}`;
  }
}

function asked() {
  const fields = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  // A link to a question needs no more than its id.
  if (!["questions", "runs"].includes(fields.view)) fields.view = fields.q ? "questions" : null;
  return fields;
}

const scoreOf = (column, slice, metric) => own(own(column.scores, slice), metric);

function current() {
  const wanted = asked();
  const onBoard = LATEST.filter(({ board }) => board.name === wanted.dataset);
  const candidates = onBoard.length ? onBoard : LATEST;
  const { board, column } =
    candidates.find((result) => result.column.provider === wanted.provider) ??
    candidates.find((result) => result.column.failed) ??
    candidates.find((result) => result.column.status !== "skipped") ??
    candidates[0];
  const comparison = column.comparisons.find(({ kind }) => kind === wanted.against) ?? column.comparisons[0];
  const named = (name) => board.metrics.find((metric) => metric.name === name);
  const measured = (metric) => board.slices.some((slice) => scoreOf(column, slice, metric.name));
  const fallen = comparison?.kind !== "provider" && comparison?.findings.find(({ verdict }) => verdict === "regression");
  const metric = named(wanted.metric) ?? named(fallen?.metric) ?? board.metrics.find(measured) ?? board.metrics[0];
  const slice = board.slices.includes(wanted.category) ? wanted.category : null;
  return { wanted, board, column, comparison, metric, slice, other: board.columns[comparison?.other] };
}

function address(fields) {
  return `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value != null && value !== ""))}`;
}

// A link to another view of the same result.
function linkTo({ board, column, wanted }, fields) {
  const result = LATEST.length > 1 ? { dataset: board.name, provider: column.provider } : {};
  return address({ ...result, against: wanted.against, ...fields });
}

function change(fields) {
  location.hash = address({ ...asked(), ...fields });
}

function againstSelect({ column, comparison }) {
  if (column.comparisons.length < 2) return null;
  const options = column.comparisons.map(({ kind, label }) => [kind, label]);
  return select("against", "Against", options, comparison.kind, (against) => change({ against }));
}

const seriesName = (column) => h("span.series", h("i.swatch", { css: column.look }), column.name);
const whyAbsent = (column, metric) => own(column.absent, metric) ?? "no question here has this metric";
const notices = (lines) => lines.map((line) => h("p.notice", line));
