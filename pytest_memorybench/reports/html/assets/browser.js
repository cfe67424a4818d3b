// The question browser: filters, the list, and the chosen question beside it.

const SHOWS = ["all", "lost", "won", "missed", "error"];
const PAGE = 100;

// The metrics that decide what is lost and won. A test's name may hold a comma, so names are matched, not split.
const chosenMetrics = ({ wanted, column }) => column.gated.filter((metric) => `,${wanted.by},`.includes(`,${metric},`));

// For "lost" and "won": each question's id, with the metrics in which it moved that way.
function movedQuestions(view) {
  const metrics = chosenMetrics(view);
  const moved = { lost: new Map(), won: new Map() };
  for (const finding of view.comparison?.findings ?? []) {
    if (metrics.length && !metrics.includes(finding.metric)) continue;
    for (const way of ["lost", "won"]) {
      for (const id of finding[way]) moved[way].set(id, (moved[way].get(id) ?? new Set()).add(finding.metric));
    }
  }
  return moved;
}

function searchable(question, outcome) {
  const evidence = (question.evidence ?? []).map(([, text]) => DATA.texts[text]);
  return [question.id, question.text, question.gold, ...evidence, DATA.texts[outcome.answer], outcome.error].join("\n").toLowerCase();
}

// The positions of the questions that pass the filters, for each of SHOWS.
function matching({ board, column, slice, wanted }, moved) {
  const words = (wanted.text ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const found = Object.fromEntries(SHOWS.map((show) => [show, []]));
  board.questions.forEach((question, index) => {
    const outcome = column.outcomes[index];
    if (!outcome || (slice && !question.slices.includes(slice))) return;
    if ((wanted.history && question.history !== wanted.history) || (wanted.cause && outcome.cause !== wanted.cause)) return;
    const text = words.length ? searchable(question, outcome) : "";
    if (!words.every((word) => text.includes(word))) return;
    found.all.push(index);
    for (const way of ["lost", "won"]) if (moved[way].has(question.id)) found[way].push(index);
    if (["missed", "error"].includes(outcome.state)) found[outcome.state].push(index);
  });
  return found;
}

function browser(view) {
  const { board, column, comparison, slice, wanted } = view;
  const results = h("", { id: "results" }, browserResults(view));
  // Typing redraws the results alone, and leaves the browser's history as it is.
  const search = ({ target }) => {
    history.replaceState(null, "", address({ ...asked(), text: target.value, q: null }));
    results.replaceChildren();
    fill(results, {}, browserResults(current()));
  };
  const metrics = chosenMetrics(view);
  const gated = column.gated.filter((metric) => comparison?.findings.some((finding) => finding.metric === metric));
  const byOptions = [["", "any gated metric"], ...(metrics.length > 1 ? [[metrics.join(","), metrics.join(", ")]] : []), ...gated.map((name) => [name, name])];
  return h(wanted.q ? ".browser.reading" : ".browser",
    h("h1.unseen", `Questions of ${column.provider} on ${board.name}`),
    h(".controls.filters",
      h("label.field.search", h("span", "Search"), h("input", { id: "search", type: "search", value: wanted.text, placeholder: "Question, gold, evidence, answer or id", oninput: search })),
      select("category", "Category", [["", "all"], ...board.slices.map((name) => [name, name])], slice ?? "", (category) => change({ category, q: null })),
      gated.length > 0 && select("by", "Lost or won in", byOptions, metrics.join(","), (by) => change({ by, q: null })),
      againstSelect(view)),
    results);
}

function browserResults(view) {
  const { board, column, comparison, wanted } = view;
  const moved = movedQuestions(view);
  const found = matching(view, moved);
  const show = SHOWS.includes(wanted.show) ? wanted.show : "all";
  const listed = found[show];
  const chosen = wanted.q ? board.questions.findIndex(({ id }) => id === wanted.q) : (listed[0] ?? -1);
  const compared = comparison?.findings.length > 0;
  const marks = (index, explain) => {
    const id = board.questions[index].id;
    const ways = ["lost", "won"].filter((way) => moved[way].has(id));
    const state = column.outcomes[index]?.state;
    if (explain) return ways.map((way) => pill(`${way} in ${[...moved[way].get(id)].join(", ")}`, TONES[way]));
    return [ways.map((way) => pill(way)), state !== "passed" && pill(state)];
  };
  const tab = (name) => h("a", { id: `show-${name}`, href: address({ ...wanted, show: name, q: null }), "aria-current": name === show && "true" },
    name, h("span.tally", compared || !["lost", "won"].includes(name) ? whole(found[name].length) : "–"));
  const narrowed = (name) => wanted[name] && h("a.pill.info", { href: address({ ...wanted, [name]: null, q: null }), title: "Remove this filter" }, `${name}: ${wanted[name]} ×`);
  const nothing = !compared && ["lost", "won"].includes(show) ? "There is no baseline or comparable run to hold this one against." : "No question matches these filters.";
  return [
    h(".shows", h("nav.segments", { "aria-label": "Outcome" }, SHOWS.map(tab)), narrowed("history"), narrowed("cause"),
      h("span.caption", { role: "status" }, count(listed.length, "question"), compared && `; lost and won are against ${comparison.label}`)),
    h(".panes",
      listed.length ? questionList(view, listed, chosen, marks) : h("p.card.absent.listing", nothing),
      chosen >= 0 ? questionDetail(view, chosen, marks(chosen, true))
        : wanted.q && h("p.card.absent", `This report has no question ${wanted.q}. `, h("a", { href: address({ ...wanted, q: null }) }, "Back to the list"))),
  ];
}

function questionList({ board, wanted }, listed, chosen, marks) {
  const item = (index) => {
    const question = board.questions[index];
    return h("li", h("a", { id: `q-${index}`, href: address({ ...wanted, q: question.id }), "aria-current": index === chosen && "true", tabindex: index === stop ? 0 : -1 },
      h("span.asked", { dir: "auto" }, question.text ?? question.id), h("span.meta", h("span", question.id), h("span", question.category), marks(index))));
  };
  // The list is one stop for the Tab key, and the arrow keys move within it.
  const stop = listed.includes(chosen) ? chosen : listed[0];
  const list = h("ol", { onkeydown: stepThroughList });
  const more = h("button.button.quiet", { onclick: () => extend(PAGE).querySelector("a").focus() });
  const extend = (number) => {
    const from = list.children.length;
    fill(list, {}, listed.slice(from, from + number).map(item));
    more.textContent = `Show more (${whole(listed.length - list.children.length)} left)`;
    more.hidden = list.children.length === listed.length;
    return list.children[from];
  };
  extend(PAGE * (1 + Math.floor((listed.indexOf(stop) + 1) / PAGE)));
  return h("nav.card.listing", { id: "listing", "aria-label": "Questions" }, list, more);
}

function stepThroughList(event) {
  const way = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
  const next = way && event.target.closest("li")[way]?.querySelector("a");
  if (!next) return;
  event.preventDefault();
  next.focus();
  if (!narrowScreen.matches) {
    history.replaceState(null, "", next.getAttribute("href"));
    draw();
  }
}
