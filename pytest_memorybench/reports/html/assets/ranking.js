// More than two results in one ranked table.

function rankingCard(view) {
  const { board } = view;
  if (!board.ranking) return null;
  const { title, metric, headers, align, rows, sentences: [legend, ...sentences] } = board.ranking;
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
    h("header", h("h2", title)),
    h(".scroll", h("table.ranking", h("thead", h("tr", head)), h("tbody", rows.map(row)))),
    h("p.caption", legend),
    h("ul.messages", sentences.map((sentence) => h("li", sentence))));
}
