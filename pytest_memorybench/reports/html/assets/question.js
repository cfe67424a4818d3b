// One question: its gold, its evidence, and what each side of the chosen comparison retrieved and answered.

const prose = (text) => h("p.text", { dir: "auto" }, DATA.texts[text], cutNote(text));
const bullets = (items) => items && h("ul", items.map((item) => h("li", item)));

// `ways` has the metrics in which the question moved, for each of WAYS.
function questionDetail(view, index, ways) {
  const { board, column, comparison, other } = view;
  const question = board.questions[index];
  const againstBaseline = comparison?.kind === "baseline";
  const loss = againstBaseline ? lossOf(column, question.id) : undefined;
  const runs = [other, column].filter(Boolean).map((side) => ({ column: side, outcome: side.outcomes[index] }));
  // Without an earlier run, the baseline's side is drawn from what the folder kept of it.
  const past = againstBaseline && !other && (loss ?? (WAYS.some((way) => ways[way].length > 0) && {}));
  const two = runs.length > 1 || Boolean(past);
  const href = linkTo(view, { view: "questions", show: "all", q: question.id });
  const toStore = linkToStore(view, question.history);
  const marks = WAYS.map((way) => ways[way].length > 0 && pill(`${way} in ${some(ways[way], 3)}`, TONES[way]));
  const shown = column.gated.filter((metric) => column.leading.includes(metric) || WAYS.some((way) => ways[way].includes(metric)));
  return h("article.card.detail", { id: "question", tabindex: -1 },
    h("a.back", { href: address({ ...view.wanted, q: null }) }, "← All matching questions"),
    h("p.meta", h("a", { href, title: "Link to this question" }, question.id), h("span", question.category), question.time && h("span", `asked ${question.time}`),
      marks, marks.some(Boolean) && h("span", `against ${comparison.label}`), disputeMarks(column, question.id), toStore && h("a", { id: "to-store", ...toStore }, "Its history's store")),
    h("h2", { dir: "auto" }, question.text ?? "The run does not hold this question's text."),
    h("dl.facts",
      fact("Choices", bullets(question.choices)),
      fact("Gold", question.unanswerable ? ["Not answerable: the right reply is to abstain. ", question.gold] : question.gold),
      fact("Also right", question.accept?.join("; ")),
      fact("Checklist", bullets(question.checklist)),
      fact("Must not hold", bullets(question.absent_checks)),
      fact("Must not come back", question.never?.join("; ")),
      fact("Traps", question.traps?.join("; ")),
      fact("Evidence", question.evidence
        ? question.evidence.map((turn, place) => evidenceTurn(turn, [past && rankBefore(past, place, question, column), runs.map((side) => [storedIn(view, question, side, turn[0], two), rankIn(side, turn[0], two), shownIn(side, turn[0], two)])]))
        : question.sessions && `sessions ${question.sessions.join(", ")}`)),
    loss && stageNote(loss),
    notices(comparison?.notes ?? []),
    h(two ? ".sides.two" : ".sides", past && baselinePanel(view, past, shown),
      runs.map((side) => sidePanel(board, question, side, shown, side.column === column ? ways : {}))));
}

const evidenceTurn = ([id, text, time], ranks) => h(".turn", prose(text), h("p.meta", h("code", id), time && h("span", time)), h("p.meta", ranks));

function rankBefore({ retrieved }, place, question, { unranked }) {
  if (retrieved?.ranks.length !== question.evidence.length) return null;
  const rank = retrieved.ranks[place];
  if (unranked) return shownPill("baseline: ", rank);
  return pill(`baseline: ${rank ? `rank ${rank}` : "not retrieved"}`, !rank ? "bad" : rank <= 10 ? "good" : "warn");
}

// The attributes of a link to a history's memories, or to those that say one turn, if the page holds any.
function linkToStore(view, history, turn) {
  unpack(view.column.stores);
  const store = view.column.stores.find(({ name }) => name === history);
  if (!store || (turn && !store.memories.some(({ turns }) => turns.some(([id]) => id === turn)))) return null;
  return { href: linkTo(view, { view: "stores", store: store.key, finding: ALL, turn }), onclick: turn && thenShowMemories };
}

function storedIn(view, { history }, { column, outcome }, turn, named) {
  if (!outcome?.stored) return null;
  const lead = named ? `${column.label}: ` : "";
  if (!outcome.stored.includes(turn)) return pill(`${lead}not stored`, "bad");
  const link = column === view.column && linkToStore(view, history, turn);
  return link ? h("a.pill.good", { ...link, title: "Show the memories that say this turn" }, `${lead}stored →`) : pill(`${lead}stored`, "good");
}

function rankIn({ column, outcome }, turn, named) {
  if (!outcome?.hits) return null;
  const rank = outcome.covers?.find(([, turns]) => turns.includes(turn))?.[0];
  const lead = named ? `${column.label}: ` : "";
  if (!column.traceable) return pill(`${lead}cannot be traced`);
  if (!rank) return pill(`${lead}not retrieved`, "bad");
  const used = sizeOf(outcome.hits.slice(0, rank));
  return pill(`${lead}rank ${rank}, within ${tokens(used)}`, rank <= 10 && used <= 1000 * DATA.chars_per_token ? "good" : "warn");
}

const shownPill = (lead, shown) => (shown ? pill(`${lead}shown`, "good") : pill(`${lead}not shown`, "bad"));
const shownIn = ({ column, outcome }, turn, named) =>
  outcome?.seen && shownPill(named ? `${column.label}: ` : "", outcome.seen.covers.some(([, turns]) => turns.includes(turn)));

// An arrow points the way that the value went, and its colour says whether that is worse.
function arrow(board, metric, ways) {
  const way = WAYS.find((each) => ways[each]?.includes(metric));
  return way && h(`span.delta.${TONES[way]}`, { title: way }, (way === "won") !== Boolean(metricOf(board, metric).lower) ? "▲" : "▼");
}

function valueList(metrics, valueOf, after = () => null) {
  const figure = (value) => (Math.abs(value) >= 100 ? whole(value) : Number(decimal(value)));
  return h("ul.values", metrics.filter((metric) => valueOf(metric) != null).map((metric) => h("li", h("code", metric), ` ${figure(valueOf(metric))}`, after(metric))));
}

function howToGetBefore({ column }) {
  if (!column.latency.searches || column.comparisons.some(({ kind }) => kind === "before")) return null;
  return h("p.caption.hint", "A baseline holds no text. To read what was retrieved before, run the suite on the earlier commit with ",
    h("code", "--mb-out=before"), ", and name that run first: ", h("code", "memorybench report before RUN --out report.html"));
}

function baselinePanel(view, { was, retrieved }, metrics) {
  const unknown = "The run's folder keeps the baseline's values only for lost questions, and not at all if the first release wrote it.";
  return h("section.side", h("h3", seriesName({ look: BASELINE.look, name: view.comparison.label })),
    h("", was ? valueList(metrics, (metric) => own(was, metric)) : h("p.caption", unknown)),
    h(""),
    h("", retrieved && (view.column.unranked ? shownHeading : retrievedHeading)(retrieved.results, retrieved.chars), howToGetBefore(view)));
}

function sidePanel(board, question, { column, outcome }, metrics, ways) {
  const heading = h("h3", seriesName(column), outcome && pill(outcome.state));
  if (!outcome) return h("section.side", heading, h("p.absent", "This run did not reach the question."));
  const valueOf = (metric) => outcome.values[column.gated.indexOf(metric)];
  const rest = column.gated.filter((metric) => !metrics.includes(metric) && valueOf(metric) != null);
  const { repeats } = column.questions;
  const causes = Object.entries(outcome.causes ?? {}).map(([cause, times]) => `${times} × ${causeName(cause)}`);
  return h("section.side", heading,
    h("", outcome.error && h("p.notice.bad", outcome.error),
      valueList(metrics, valueOf, (metric) => arrow(board, metric, ways)),
      rest.length > 0 && fold(`more-values-${column.label}`, count(rest.length, "more metric"), () => valueList(rest, valueOf)),
      outcome.failed && h("p.caption", `Failed: ${outcome.failed.join(", ")}`),
      repeats > 1 && h("p.caption", `Values are means of ${repeats} repeats. Below is the first that failed, or else the first.`, causes.length > 0 && ` Wrong answers: ${causes.join(", ")}.`)),
    h("", outcome.answer != null && answerPanel(outcome, column), column.of_agent && toolCalls(outcome), outcome.failure != null && h(".answer.failure", h("h4", "What failed"), prose(outcome.failure))),
    h("", whatCameBack(board, question, outcome, column)));
}

function toolCalls({ calls, seen, gap, cause }) {
  const why = own(STAGES, gap ?? (cause === "shown-not-used" && cause));
  return (calls || seen) && h(".answer.calls", h("h4", "Tool calls"), calls ? calls.map(prose) : h("p.absent", "It called no tool."), why && h("p.caption", why));
}

function whatCameBack(board, question, outcome, column) {
  if (outcome.hits || outcome.seen) return [outcome.hits && retrieved(board, question, outcome), outcome.seen && shownToModel(board, question, outcome.seen)];
  if (column.of_agent && outcome.answer != null) return h("p.caption.hint", "No model call came through the gateway, so what its model was shown is not known.");
  if (DATA.texts[outcome.transcript]) return h(".transcript", h("h4", "What was said, asked and returned"), prose(outcome.transcript));
  return !outcome.error && h("p.caption.hint", "This run holds no retrieved memories.");
}

const causeName = (cause) => own(CAUSES, cause) ?? cause;

function answerPanel(outcome, column) {
  return h(".answer",
    h("h4", column.of_agent ? "Reply" : "Answer", outcome.graded && pill(outcome.graded), outcome.cause && h("span.muted", causeName(outcome.cause))),
    DATA.texts[outcome.answer].trim() ? prose(outcome.answer) : h("p.absent", "The answer was empty."),
    outcome.reason && h("p.caption.text", { dir: "auto" }, `Judge: ${outcome.reason}`),
    outcome.published && h("p.caption", `Its authors' verdict: ${outcome.published}`),
    outcome.cut && h("p.caption", `Memories dropped or shortened to fit the model: ${whole(outcome.cut)}.`));
}
