// The frame around the views, and redrawing when the address changes.

const narrowScreen = matchMedia("(max-width: 860px)");

function overview(view) {
  const warnings = view.column.warnings.map((warning) => `Warning: ${warning}`);
  const measured = view.board.columns.some((column) => Object.values(column.scores).some((scores) => Object.keys(scores).length));
  return [verdictCard(view), notices(warnings), measured && [tiles(view), scoresCard(view), plots(view)]];
}

const VIEWS = { overview, questions: browser, runs };

function masthead(view, name) {
  const tab = (each) => h("a", { id: `view-${each}`, href: linkTo(view, { view: each === "overview" ? null : each }), "aria-current": each === name && "page" }, each);
  const logo = svg("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("rect", { width: 24, height: 24, rx: 6 }), svg("path", { d: "M7 17v-4M12 17V7M17 17v-7" }));
  return h("header.masthead", h(".wrap", h("span.brand", logo, h("span", "memorybench")), h("nav", { "aria-label": "Views" }, Object.keys(VIEWS).map(tab)),
    h("span.status", h("span.muted", `${view.column.provider} on ${view.board.name}`), verdictPill(view.column))));
}

function resultPicker(view) {
  if (LATEST.length < 2) return null;
  return h("nav.results", { "aria-label": "Results" }, LATEST.map(({ board, column }, index) =>
    h("a", { id: `result-${index}`, href: address({ dataset: board.name, provider: column.provider, view: view.wanted.view }), "aria-current": column === view.column && "true" },
      DATA.boards.length > 1 ? `${column.provider} on ${board.name}` : column.provider, verdictPill(column))));
}

function footer() {
  const sources = DATA.boards.map((board) => `${board.name} (licence: ${board.licence})`).join(", ");
  return h("footer.wrap.caption", `Made by pytest-memorybench ${DATA.version}. This page holds text of ${sources}.`,
    DATA.boards.some((board) => !board.shareable) && " Check the terms before you pass it on.");
}

let drawn = {};

function draw() {
  const view = current();
  const name = view.wanted.view ?? "overview";
  const focused = document.activeElement.id;
  const scrolled = document.getElementById("listing")?.scrollTop ?? 0;
  const main = h("main.wrap", { tabindex: -1 }, resultPicker(view), VIEWS[name](view));
  document.getElementById("page").replaceChildren(masthead(view, name), main, footer());

  const listing = document.getElementById("listing");
  const chosen = listing?.querySelector("[aria-current]");
  if (chosen) listing.scrollTop = Math.min(chosen.offsetTop, Math.max(scrolled, chosen.offsetTop + chosen.offsetHeight - listing.clientHeight));
  const opened = narrowScreen.matches && view.wanted.q !== drawn.q;
  if (drawn.name && (name !== drawn.name || opened || (view.wanted.q !== drawn.q && scrollY > main.offsetTop + 160))) scrollTo(0, 0);
  const target = document.getElementById(opened && view.wanted.q ? "question" : focused);
  if (drawn.name) (target ?? chosen ?? main).focus({ preventScroll: true });
  drawn = { name, q: view.wanted.q };
}

addEventListener("hashchange", draw);
draw();
