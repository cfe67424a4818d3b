// One question: its gold, its evidence, and what each run retrieved and answered.

const FIRST_MEMORIES = 10;
const FOLDED_OVER = 420;
const AROUND_EVIDENCE = 90;

const lengthOf = (text) => own(DATA.cut, text) ?? [...DATA.texts[text]].length;
const tokens = (chars) => count(Math.ceil(chars / DATA.chars_per_token), "token");
const cutNote = (text) => own(DATA.cut, text) && h("em.muted", ` … cut to keep the page small; questions.jsonl has all ${whole(DATA.cut[text])} characters.`);
const prose = (text) => h("p.text", { dir: "auto" }, DATA.texts[text], cutNote(text));
const fact = (name, value) => value != null && [h("dt", name), h("dd", { dir: "auto" }, value)];

function questionDetail(view, index, marks) {
  const { board, column, comparison } = view;
  const question = board.questions[index];
  const other = view.other ?? board.columns[column.comparisons.find((each) => each.other != null)?.other];
  const sides = [other, column].filter(Boolean).map((side) => ({ column: side, outcome: side.outcomes[index] }));
  const href = linkTo(view, { view: "questions", show: "all", q: question.id });
  return h("article.card.detail", { id: "question", tabindex: -1 },
    h("a.back", { href: address({ ...view.wanted, q: null }) }, "← All matching questions"),
    h("p.meta", h("a", { href, title: "Link to this question" }, question.id), h("span", question.category), question.time && h("span", `asked ${question.time}`), marks),
    h("h2", { dir: "auto" }, question.text ?? "The run does not hold this question's text."),
    h("dl.facts",
      fact("Gold", question.unanswerable ? ["Not answerable: the right reply is to abstain. ", question.gold] : question.gold),
      fact("Checklist", question.checklist && h("ul", question.checklist.map((item) => h("li", item)))),
      fact("Traps", question.traps?.join("; ")),
      fact("Evidence", question.evidence ? question.evidence.map((turn) => evidenceTurn(turn, sides)) : question.sessions && `sessions ${question.sessions.join(", ")}`)),
    notices(comparison?.notes ?? []),
    howToGetBefore(view),
    h(sides.length > 1 ? ".sides.two" : ".sides", sides.map((side) => sidePanel(view, question, side, side.column === column && sides.length > 1 && sides[0]))));
}

function evidenceTurn([id, text, time], sides) {
  const places = sides.filter(({ outcome }) => outcome?.hits).map(({ column, outcome }) => {
    const rank = outcome.covers?.find(([, turns]) => turns.includes(id))?.[0];
    const lead = sides.length > 1 ? `${column.label}: ` : "";
    if (!column.traceable) return pill(`${lead}cannot be traced`);
    if (!rank) return pill(`${lead}not retrieved`, "bad");
    const used = outcome.hits.slice(0, rank).reduce((sum, hit) => sum + lengthOf(DATA.memories[hit][0]), 0);
    return pill(`${lead}rank ${rank}, within ${tokens(used)}`, rank <= 10 && used <= 1000 * DATA.chars_per_token ? "good" : "warn");
  });
  return h(".turn", prose(text), h("p.meta", h("code", id), time && h("span", time)), h("p.meta", places));
}

const valueOf = ({ column, outcome }, metric) => outcome?.values[column.gated.indexOf(metric)];

// `reference` is the side that this one's values are held against, if any.
function sidePanel({ board }, question, side, reference) {
  const { column, outcome } = side;
  const heading = h("h3", seriesName(column), outcome && pill(outcome.state));
  if (!outcome) return h("section.side", heading, h("p.absent", "This run did not reach the question."));
  const values = column.gated.filter((metric) => valueOf(side, metric) != null).map((metric) => {
    const delta = valueOf(side, metric) - ((reference ? valueOf(reference, metric) : null) ?? valueOf(side, metric));
    return h("li", h("code", metric), ` ${Number(decimal(valueOf(side, metric)))}`, delta !== 0 && changeText(board, { metric, delta }, delta < 0 ? "▼" : "▲"));
  });
  const { repeats } = column.questions;
  return h("section.side", heading,
    h("", outcome.error && h("p.notice.bad", outcome.error),
      h("ul.values", values),
      outcome.failed && h("p.caption", `Failed: ${outcome.failed.join(", ")}`),
      repeats > 1 && h("p.caption", `Values are means of ${repeats} repeats. Below is the first that failed, or else the first.`)),
    h("", outcome.answer != null && h(".answer",
      h("h4", "Answer", outcome.correct != null && pill(outcome.correct ? "correct" : "wrong"), outcome.cause && h("span.muted", own(CAUSES, outcome.cause) ?? outcome.cause)),
      DATA.texts[outcome.answer].trim() ? prose(outcome.answer) : h("p.absent", "The answer was empty."),
      outcome.reason && h("p.caption.text", { dir: "auto" }, `Judge: ${outcome.reason}`),
      outcome.cut && h("p.caption", `Memories dropped or shortened to fit the model: ${whole(outcome.cut)}.`))),
    h("", outcome.hits && retrieved(question, outcome)));
}

function retrieved(question, outcome) {
  const { hits } = outcome;
  if (!hits.length) return [h("h4", "Retrieved"), h("p.absent", "The search returned nothing.")];
  const covers = new Map(outcome.covers ?? []);
  const item = (rank) => memoryItem(question, hits[rank - 1], rank, covers.get(rank), outcome.stale?.includes(rank));
  const ranks = hits.map((_, index) => index + 1);
  const first = ranks.filter((rank) => rank <= FIRST_MEMORIES || covers.has(rank));
  const list = h("ol.memories", first.map(item));
  const showAll = ({ target }) => {
    list.replaceChildren(...ranks.map(item));
    target.replaceWith(h("span"));
    fill(list, { tabindex: -1 }, []).focus({ preventScroll: true });
  };
  const size = tokens(hits.reduce((sum, hit) => sum + lengthOf(DATA.memories[hit][0]), 0));
  return [
    h("h4", "Retrieved", h("span.muted", `${hits.length} ${hits.length === 1 ? "memory" : "memories"}, ${size}`)), list,
    first.length < hits.length && h("button.button.quiet", { onclick: showAll }, `Show all ${hits.length}`),
  ];
}

function memoryItem(question, memory, rank, covered = [], stale = false) {
  const [number, sources, time] = DATA.memories[memory];
  const text = DATA.texts[number];
  const quotes = (question.evidence ?? []).filter(([id]) => covered.includes(id)).map(([, quote]) => DATA.texts[quote]);
  const spans = spansOf(text, quotes);
  const all = () => [marked(text, spans, 0, text.length), cutNote(number)];
  const body = h("p.text", { dir: "auto" }, text.length > FOLDED_OVER ? excerpt(text, spans) : all());
  const unfold = ({ target }) => {
    body.replaceChildren();
    fill(body, { tabindex: 0, class: "text unfolded" }, all()).focus({ preventScroll: true });
    target.remove();
  };
  return h(covered.length ? "li.evidence" : "li", h("span.rank", String(rank)),
    h("", text.trim() ? body : h("p.absent", "This memory has no text."),
      h("p.meta", covered.length > 0 && pill("evidence", "good"), stale && pill("stale", "warn"), sources && h("code", sources), time && h("span", time),
        text.length > FOLDED_OVER && h("button.inline", { onclick: unfold }, `show all ${tokens(lengthOf(number))}`))));
}

// Where the text quotes the evidence: starts and ends, in order and without overlap.
function spansOf(text, quotes) {
  // An evidence turn starts with its speaker, whom a memory may leave out.
  const found = quotes.map((quote) => (text.includes(quote) ? quote : quote.slice(quote.indexOf(": ") + 1).trim())).filter((quote) => quote && text.includes(quote)).map((quote) => [text.indexOf(quote), text.indexOf(quote) + quote.length]);
  let end = 0;
  return found.sort((one, next) => one[0] - next[0]).filter((span) => span[0] >= end && (end = span[1]));
}

function marked(text, spans, from, to) {
  const parts = [];
  for (const [start, end] of spans.filter((span) => span[0] >= from && span[1] <= to)) {
    parts.push(text.slice(from, start), h("mark", text.slice(start, end)));
    from = end;
  }
  return [...parts, text.slice(from, to)];
}

// A long memory's start, or the parts around its evidence.
function excerpt(text, spans) {
  // Cuts fall between words where there is a space nearby, and never within an emoji.
  const gapAfter = (at) => at + Math.max(0, text.slice(at, at + 20).search(/\s/), /[\udc00-\udfff]/.test(text[at] ?? "") ? 1 : 0);
  const windows = spans.length ? [] : [[0, gapAfter(FOLDED_OVER / 2)]];
  for (const [start, end] of spans) {
    const [from, to] = [start > AROUND_EVIDENCE ? gapAfter(start - AROUND_EVIDENCE) : 0, gapAfter(end + AROUND_EVIDENCE)];
    if (windows.length && from <= windows.at(-1)[1]) windows.at(-1)[1] = to;
    else windows.push([from, to]);
  }
  return [windows.map(([from, to]) => [from > 0 && " …", marked(text, spans, from, to)]), windows.at(-1)[1] < text.length && " …"];
}
