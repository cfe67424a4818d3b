// The memories that one search returned, with their evidence marked.

const FIRST_MEMORIES = 10;
const FOLDED_OVER = 420;
const AROUND_EVIDENCE = 90;

const lengthOf = (text) => own(DATA.cut, text) ?? [...DATA.texts[text]].length;
const cutNote = (text) => own(DATA.cut, text) && h("em.muted", ` … cut to keep the page small; questions.jsonl has all ${whole(DATA.cut[text])} characters.`);
const sizeOf = (hits) => hits.reduce((sum, hit) => sum + lengthOf(DATA.memories[hit][0]), 0);
const retrievedHeading = (number, chars) => h("h4", "Retrieved", h("span.muted", `${whole(number)} ${number === 1 ? "memory" : "memories"}, ${tokens(chars)}`));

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
  return [
    retrievedHeading(hits.length, sizeOf(hits)), list,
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
