// Results in one ranked table: more than two, or any two within a budget of tokens.

function rankingCard(view) {
  const { board, wanted } = view;
  const ranking = board.rankings.find(({ budget }) => budget === Number(wanted.within)) ?? board.rankings.find(({ budget }) => !budget);
  const budgets = board.rankings.filter(({ budget }) => budget).map(({ budget }) => [String(budget), count(budget, "token")]);
  const control = budgets.length > 0 && select("within", "Budget", [["", "none"], ...budgets], String(ranking?.budget ?? ""), (within) => change({ within }));
  const unknown = wanted.within && !ranking?.budget &&
    h("p.notice", "The page has no ranking for that budget. For any limit, run ", h("code", "memorybench compare --within"), ".");
  if (!ranking) return control && h("section.card.slim", h(".between", h("span.muted", "Rank these results within a size of context"), control), unknown);
  const { title, metric, headers, align, rows, sentences: [legend, ...sentences] } = ranking;
  const end = barEnd(rows.map(({ score }) => score));
  const kind = (index) => (align[index] === "r" ? "num" : "words");
  const row = ({ column: position, score, unbeaten, cells: [rank, , ...figures] }) => {
    const column = board.columns[position];
    const name = column.superseded ? column.name : h("a", { id: `ranked-${position}`, href: linkToResult(view, { board, column }) }, column.name);
    return h("tr", { "aria-current": column === view.column && "true" },
      h("td.num.place", rank),
      h("th.entry", { scope: "row" }, h("span.series", swatch(column.look), h("span", name, unbeaten && h("strong.unbeaten", { title: "Nothing beats it on all counts" }, " *")))),
      h("td.plot", intervalBar(score, column, end)),
      figures.map((text, index) => h(`td.${kind(index + 2)}.${headers[index + 2] === metric ? "score" : "muted"}`, { "data-label": `${headers[index + 2]} ` }, text)));
  };
  const head = headers.map((text, index) => [h(`th.${kind(index)}`, { scope: "col" }, text), index === 1 && h("th")]);
  return h("section.card", { id: "ranking" },
    h("header", h("h2", title), h(".controls", control, bestTwo(view, ranking))),
    unknown,
    h(".scroll", h("table.ranking", h("thead", h("tr", head)), h("tbody", rows.map(row)))),
    h("p.caption", legend),
    h("ul.messages", sentences.map((sentence) => h("li", sentence))));
}

function bestTwo(view, { ranked }) {
  const { columns } = view.board;
  const [best, second] = ranked.filter((position) => !columns[position].superseded);
  const rival = second != null && rivalOf(columns[best], second);
  const showScores = () => addEventListener("hashchange", () => document.getElementById("scores").scrollIntoView(), { once: true });
  const href = rival && linkTo(view, { provider: columns[best].provider, against: rival.key });
  return rival && rival !== view.comparison && h("a.button.quiet", { id: "best-two", href, onclick: showScores }, "Compare the best two");
}
