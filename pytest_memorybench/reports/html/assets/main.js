// The frame around the views, and redrawing when the address changes.

const MOST_WARNINGS = 3;

// Those of every run whose scores are on show, each said once.
function warnings({ board, column }) {
  const texts = new Set([column, ...board.columns].flatMap((each) => each.warnings));
  const whose = (text) => board.columns.filter((each) => each.warnings.includes(text)).map((each) => each.label);
  const lines = [...texts].map((text) => `Warning${board.columns.length > 1 ? ` for ${some(whose(text), 4)}` : ""}: ${text}`);
  const shown = Math.max(MOST_WARNINGS, column.warnings.length);
  const rest = lines.length > shown + 1 ? lines.splice(shown) : [];
  return [notices(lines), rest.length > 0 && fold("more-warnings", count(rest.length, "more warning"), () => h("", notices(rest)))];
}

function overview(view) {
  const measured = view.board.columns.some((column) => Object.values(column.scores).some((scores) => Object.keys(scores).length));
  const cards = [rankingCard(view), verdictCard(view)];
  // A failure comes before everything else.
  if (view.board.columns.some((column) => column.failed && !column.superseded)) cards.reverse();
  return [cards, warnings(view), measured && [tiles(view), disputesCard(view), scoresCard(view), plots(view)]];
}

function storesView({ board, column, wanted }) {
  const heading = h("h1.unseen", `Stores of ${column.shown} on ${board.name}`);
  if (!column.stores.length) return [heading, h("p.card.absent", `${column.shown} did not list its memories in this run.`)];
  return [heading, storeBrowser(column.stores, wanted, { one: "history", many: "histories", source: "questions.jsonl" }),
    h("p.caption", `Each store is shown as its history's last questions found it${column.questions.repeats > 1 ? ", in the first repeat" : ""}. `,
      "The shares above count every memory alike, while the gate's scores count every history alike.")];
}

const VIEWS = { overview, questions: browser, stores: storesView, runs };

function masthead(view, name) {
  const tab = (each) => h("a", { id: `view-${each}`, href: address({ ...view.wanted, view: each }), "aria-current": each === name && "page" }, each);
  return h("header.masthead", h(".wrap", brand(), h("nav", { "aria-label": "Views" }, VIEW_NAMES.map(tab)),
    h("span.status", h("span.muted", `${view.column.shown} on ${view.board.name}`), verdictPill(view.column))));
}

function resultPicker(view) {
  if (LATEST.length < 2) return null;
  return h("nav.results", { "aria-label": "Results" }, LATEST.map(({ board, column }, index) =>
    h("a", { id: `result-${index}`, href: linkToResult(view, { board, column }), "aria-current": column === view.column && "true" },
      DATA.boards.length > 1 ? `${column.shown} on ${board.name}` : column.shown, verdictPill(column))));
}

function footer() {
  const sources = DATA.boards.map((board) => `${board.name} (licence: ${board.licence})`).join(", ");
  return h("footer.wrap.caption", `Made by pytest-memorybench ${DATA.version}. This page holds text of ${sources}.`,
    DATA.boards.some((board) => !board.shareable) && " Check the terms before you pass it on.");
}

function draw() {
  const view = current();
  const { wanted } = view;
  drawPage(wanted, (place) => {
    view.place = place;
    return [masthead(view, wanted.view), h("main.wrap", { tabindex: -1 }, resultPicker(view), VIEWS[wanted.view](view)), footer()];
  });
}

addEventListener("hashchange", draw);
draw();
