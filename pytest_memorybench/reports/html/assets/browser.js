// The question browser: filters, the list, and the chosen question beside it.

const SHOWS = ["all", ...WAYS, "missed", DISPUTED, "unsupported", "error"];
const PAGE = 100;

// The metrics that decide what is lost and won. A test's name may hold a comma, so names are matched, not split.
const chosenMetrics = ({ wanted, column }) => column.gated.filter((metric) => `,${wanted.by},`.includes(`,${metric},`));

// For each of WAYS: each question's id, with the metrics in which it moved that way.
function movedQuestions({ board, comparison }, metrics = []) {
  const moved = Object.fromEntries(WAYS.map((way) => [way, new Map()]));
  // Finding the evidence often makes a context larger, so unless a size is asked for, it counts only where its mean did not pass.
  // A score of a whole store is no question's loss.
  const counts = ({ metric, verdict }, way) =>
    metrics.length ? metrics.includes(metric)
      : !metricOf(board, metric).of_history && (!metricOf(board, metric).count || (way === "lost" && !["pass", "improved"].includes(verdict)));
  for (const finding of comparison?.findings ?? []) {
    for (const way of WAYS.filter((each) => counts(finding, each))) {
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
    if ((wanted.history && question.history !== wanted.history) || (wanted.cause && !own(outcome.causes, wanted.cause))) return;
    if (wanted.stage && lossOf(column, question.id)?.stage !== wanted.stage) return;
    const text = words.length ? searchable(question, outcome) : "";
    if (!words.every((word) => text.includes(word))) return;
    found.all.push(index);
    for (const way of WAYS) if (moved[way].has(question.id)) found[way].push(index);
    if (disputesOver(column, question.id, wanted.judge).length) found[DISPUTED].push(index);
    if (outcome.unsupported) found.unsupported.push(index);
    if (["missed", "error"].includes(outcome.state)) found[outcome.state].push(index);
  });
  return found;
}

function browser(view) {
  const { board, column, comparison, slice, wanted } = view;
  const results = h("", { id: "results" }, browserResults(view));
  // One search is one step of the browser's history, however many keys it takes.
  let typing = false;
  const search = ({ target }) => {
    const next = current();
    next.wanted.text = target.value;
    if (!matching(next, movedQuestions(next)).all.includes(placeOf(board, next.wanted.q))) delete next.wanted.q;
    leave();
    history[typing ? "replaceState" : "pushState"]({}, "", address(next.wanted));
    typing = true;
    // Only the results are drawn again, so that the field keeps its caret and an input method its composition.
    const found = current();
    drawn = found.wanted;
    results.replaceChildren();
    fill(results, {}, browserResults(found));
    document.querySelector(".masthead").replaceWith(masthead(found, "questions"));
    document.querySelector("nav.results")?.replaceWith(resultPicker(found));
  };
  const metrics = chosenMetrics(view);
  const gated = column.gated.filter((metric) => comparison?.findings.some((finding) => finding.metric === metric));
  const byOptions = [["", "any gated metric"], ...(metrics.length > 1 ? [[metrics.join(","), some(metrics, 2)]] : []), ...gated.map((name) => [name, name])];
  return h(wanted.q ? ".browser.reading" : ".browser",
    h("h1.unseen", `Questions of ${column.shown} on ${board.name}`),
    h(".controls.filters",
      h("label.field.search", h("span", "Search"), h("input", { id: "search", type: "search", value: wanted.text, placeholder: "Question, gold, evidence, answer or id", oninput: search })),
      select("category", "Category", [["", "all"], ...board.slices.map((name) => [name, name])], slice ?? "", (category) => change({ category, q: null })),
      gated.length > 0 && select("by", "Lost or won in", byOptions, metrics.join(","), (by) => change({ by, q: null })),
      againstSelect(view)),
    results);
}

function browserResults(view) {
  const { board, column, comparison, wanted } = view;
  const moved = movedQuestions(view, chosenMetrics(view));
  const found = matching(view, moved);
  const show = SHOWS.includes(wanted.show) ? wanted.show : "all";
  const listed = found[show];
  const chosen = wanted.q ? placeOf(board, wanted.q) : (listed[0] ?? -1);
  const compared = comparison?.findings.length > 0;
  const marks = (index) => {
    const [{ id }, { state, unsupported }] = [board.questions[index], column.outcomes[index]];
    const stage = comparison?.kind === "baseline" && moved.lost.has(id) && lossOf(column, id)?.stage;
    return [WAYS.map((way) => moved[way].has(id) && pill(way)), stage ? pill(stage) : state !== "passed" && pill(state), disputeMarks(column, id, wanted.judge),
      show === "unsupported" && pill(`${unsupported} unsupported`, TONES.unsupported)];
  };
  // An open question shows every metric in which it moved, whichever the list is narrowed to.
  const waysOf = ({ id }) => {
    const everywhere = movedQuestions(view);
    return Object.fromEntries(WAYS.map((way) => [way, [...new Set([everywhere, moved].flatMap((each) => [...(each[way].get(id) ?? [])]))]]));
  };
  const tab = (name) => h("a", { id: `show-${name}`, href: address({ ...wanted, show: name, q: null }), "aria-current": name === show && "true" },
    name === DISPUTED ? "judges differ" : name, h("span.tally", compared || !WAYS.includes(name) ? whole(found[name].length) : "–"));
  const occurs = { slipped: moved.slipped.size > 0, [DISPUTED]: column.disputes.length > 0, unsupported: column.outcomes.some((outcome) => outcome?.unsupported) };
  const narrowed = (name) => wanted[name] && h("a.pill.info", { href: address({ ...wanted, [name]: null, q: null }), title: "Remove this filter" }, `${name}: ${wanted[name]} ×`);
  const nothing = !compared && WAYS.includes(show) ? "There is no baseline or comparable run to hold this one against." : "No question matches these filters.";
  return [
    h(".shows", h("nav.segments", { "aria-label": "Outcome" }, SHOWS.filter((name) => name === show || (occurs[name] ?? true)).map(tab)), narrowed("history"), narrowed("cause"), narrowed("stage"), narrowed("judge"),
      h("span.caption", { role: "status" }, count(listed.length, "question"), compared && `; lost and won are against ${comparison.label}`)),
    h(".panes",
      listed.length ? questionList(view, listed, chosen, marks) : h("p.card.absent.listing", nothing),
      chosen >= 0 ? questionDetail(view, chosen, waysOf(board.questions[chosen]))
        : wanted.q && h("p.card.absent", `${board.name} has no question ${wanted.q} in this report. `, h("a", { href: address({ ...wanted, q: null }) }, "Back to the list"))),
  ];
}

function questionList({ board, wanted, place }, listed, chosen, marks) {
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
  extend(Math.max(place?.listed ?? 0, PAGE * (1 + Math.floor((listed.indexOf(stop) + 1) / PAGE))));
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
