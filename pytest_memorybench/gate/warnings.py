"""What a reader must know before trusting a result's scores."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from pytest_memorybench.storage.rows import Row, Tracing, are_traceable

_FEWEST_ACCEPTED = 5


def warnings_for(rows: Sequence[Row], counters: Mapping[str, float], k: int) -> Iterator[str]:
    yield from _about_the_judge(row.metrics for row in rows)
    counts = [row.tracing for row in rows if row.tracing]
    if unseen := sum(count.of_agent and not count.in_context for count in counts):
        yield (
            f"For {unseen:,} of {len(counts):,} replies no model call came through the gateway, or one continued a "
            "response that did not, so they have no recall_in_context and no cause. Let the agent's client read "
            "OPENAI_BASE_URL or ANTHROPIC_BASE_URL, or have chat() return Reply(text, calls, saw)."
        )
    counts = [count for count in counts if not count.unranked]
    if not counts:
        return
    if empty := sum(row.metrics.get("empty") == 1 for row in rows):
        yield f"{empty / len(counts):.1%} of the searches ({empty} of {len(counts)}) returned no text."
    if k < 10:
        yield f"Only {k} memories were asked for, so a score at 10 rests on {k}."
    if past_k := [count.past_k for count in counts if count.past_k]:
        yield (
            f"{len(past_k):,} of {len(counts):,} searches returned more than the {k} results asked for (up to "
            f"{k + max(past_k):,}). The rest count only toward the context's size, and scores at a budget."
        )
    if unspaced := sum(count.unspaced for count in counts):
        yield (
            f"{unspaced:,} of {len(counts):,} questions are in a script without spaces, such as Chinese or Japanese. "
            "Still made for English are the rules judge, the prompts, the default embedder, and budgets of four "
            "characters a token; content_hit needs the whole answer."
        )
    if are_traceable(rows):
        yield from _about_sources(counts)
        yield from _about_short_histories(rows, k)
    else:
        yield (
            "Evidence metrics (recall, precision, mrr, ndcg) are not available: this run is of a version that could "
            "not trace reworded memories. Run it again."
        )
    steps, fallbacks = counters.get("model_steps", 0), counters.get("fallbacks", 0)
    if fallbacks > steps / 5 > 0:
        yield f"{fallbacks / steps:.0%} of the model's steps fell back, so the scores say little about the method."


def _about_short_histories(rows: Sequence[Row], k: int) -> Iterator[str]:
    turns = {row.history: row.tracing.turns for row in rows if row.tracing}
    if short := sum(count <= k for count in turns.values()):
        yield (
            f"k = {k} covers every turn of {short:,} of {len(turns):,} histories, so there a provider that returns "
            f"them all has a recall@{k} of 1. Go by mrr, or a smaller depth."
        )


def _about_sources(counts: Sequence[Tracing]) -> Iterator[str]:
    untraced = sum(count.untraced for count in counts)
    returned = untraced + sum(count.sourced + count.traced for count in counts)
    if untraced > 0.2 * returned:
        yield f"{untraced / returned:.0%} of the memories say nothing that a turn says, and so earn no recall."
    if unknown := sum(count.unknown_sources for count in counts):
        yield f"{unknown:,} sources named no turn or session of their history, and were ignored."
    covered = sum(count.covered for count in counts)
    share = sum(count.covered / count.turns for count in counts if count.turns) / len(counts)
    # A short history is mostly covered by any k single turns, which is no fault of the provider.
    if share > 0.5 and covered > returned:
        yield (
            f"The results cover most of the history ({share:.0%} of its turns), which makes recall@k easy. "
            "Compare recall@1k_tokens and the context size."
        )


def _about_the_judge(answers: Iterable[Mapping[str, float]]) -> Iterator[str]:
    """Warnings about a result's answers, from the metrics of each."""
    judged = [metrics for metrics in answers if "accuracy" in metrics or "unscored" in metrics]
    if unscored := sum(metrics.get("unscored") == 1 for metrics in judged):
        yield (
            f"{unscored:,} of {len(judged):,} answers are unscored: the judge 'rules' reads only English, and cannot "
            "grade preferences, rubrics or checklists. They count as neither right nor wrong, so accuracy leaves them "
            "out. To grade them, name a model in the judge: rules+SPEC."
        )
    matchable = [metrics for metrics in judged if "unmatched" in metrics]
    unmatched = [metrics["accuracy"] == 1 for metrics in matchable if metrics["unmatched"]]
    accepted = sum(unmatched)
    # A sound judge accepts paraphrases: up to an eighth of all answers, and up to half of the unmatched ones.
    share = accepted / len(matchable) if accepted >= _FEWEST_ACCEPTED else 0
    if share >= 0.3 or (share >= 0.1 and accepted >= 0.9 * len(unmatched)):
        yield (
            f"The model judge accepted {accepted:,} of the {len(unmatched):,} answers in which neither the rules nor "
            f"F1 find the key, {share:.0%} of all answers. It may be too lenient, or broken. Read its reasons, and try "
            "it with `memorybench audit-judge`."
        )
