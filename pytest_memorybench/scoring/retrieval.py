"""The retrieval metrics of one question, from nothing but what its row stores."""

import functools
import itertools
import math
import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pytest_memorybench.core.metric import AMOUNT, Metric
from pytest_memorybench.core.question import Question, ScoringRules
from pytest_memorybench.scoring.damage import damage_to
from pytest_memorybench.scoring.hits import EvidenceTurn, Hit, content_rank, holds
from pytest_memorybench.scoring.ranks import first_rank, ndcg, outranks

# Part of every baseline's fingerprint: raise it when a metric, or tracing, gives another value for the same input.
SCORER_VERSION = 2

CHARS_PER_TOKEN = 4
# Under any other grading the key is a rubric or an explanation, whose words say nothing about a result.
_KEY_IS_ANSWER = ("fact", "temporal", "update", "substring")


class Surplus(NamedTuple):
    """What a search returned past k. It counts toward a budget of tokens and toward the context's size."""

    hits: Sequence[Hit] = ()
    # The length of further results, which a row does not keep.
    chars: int = 0


class Search:
    """One question's results, and the ranks (from 1, ascending) at which its evidence came back."""

    # A context is not, and so has no metric at a depth or a budget.
    is_ranked = True

    def __init__(
        self,
        question: Question,
        sessions: Collection[str],
        hits: Sequence[Hit],
        rules: ScoringRules,
        evidence: Sequence[EvidenceTurn] = (),
        surplus: Surplus | None = None,
    ) -> None:
        """`surplus` is None for a search of scorer 1, which neither kept that nor checked a memory's text."""
        self.question, self.hits, self.rules, self.by_content = question, hits, rules, surplus is not None
        self._all = [*hits, *surplus.hits] if surplus and surplus.hits else hits
        self.gold, self.gold_sessions = len(set(question.evidence)), len(set(sessions))
        self.relevant = [rank for rank, hit in enumerate(hits, 1) if hit.evidence]
        self.turns = sorted({turn: rank for rank in self.relevant[::-1] for turn in hits[rank - 1].evidence}.values())
        ranking = dict.fromkeys([session for hit in hits for session in hit.sessions])
        self.sessions = [rank for rank, session in enumerate(ranking, 1) if session in sessions]
        answer = question.answerable and question.grading in _KEY_IS_ANSWER and question.answer
        self._answers = [answer, *question.accept] if answer else []
        self.content = self._content_rank(hits)
        self._chars = [0, *itertools.accumulate([len(hit.text) for hit in self._all])]
        self.size = self._chars[-1] + (surplus.chars if surplus else 0)
        self.citing = [hit.sources_right for hit in hits if hit.sources_right is not None]
        self.damage = [damage for turn in evidence if (damage := damage_to(turn, hits))]
        self.misdated = [damage.date for damage in self.damage if damage.date is not None]

    def found(self, depth: int) -> int:
        return bisect_right(self.turns, depth)

    def found_within(self, tokens: int) -> int:
        """How many evidence turns the leading tokens say. A memory that is cut counts for what comes before the cut."""
        whole, room = self._cut(tokens)
        found = {turn for hit in self._all[:whole] for turn in hit.evidence}
        for hit in self._all[whole : whole + 1]:
            found.update(turn for turn, end in zip(hit.evidence, hit.ends, strict=False) if end <= room)
        return len(found)

    def has_answer_within(self, tokens: int) -> bool:
        whole, room = self._cut(tokens)
        if self.content is not None and self.content <= whole:
            return True
        if self.content != whole + 1 and (whole < len(self.hits) or self._all is self.hits):
            return False
        # A word that the cut divides is dropped.
        start = [
            Hit(re.sub(r"\w+\Z", "", hit.text[: room + 1], flags=re.ASCII)[:room]) for hit in self._all[whole:][:1]
        ]
        return self._content_rank([*self._all[:whole], *start]) != math.inf

    def _cut(self, tokens: int) -> tuple[int, int]:
        """How many leading results fit this budget, and how many characters are left."""
        whole = bisect_right(self._chars, tokens * CHARS_PER_TOKEN) - 1
        return whole, tokens * CHARS_PER_TOKEN - self._chars[whole]

    def _content_rank(self, hits: Sequence[Hit]) -> float | None:
        return min(filter(None, [content_rank(answer, hits) for answer in self._answers]), default=None)


# From a search, and the number that stands for the N in the metric's name.
_Measure = Callable[[Search, int], float]
_Applies = Callable[[Search], object]


@dataclass(frozen=True, kw_only=True)
class RetrievalMetric(Metric):
    measure: _Measure
    applies: _Applies
    # The values of N that every row stores; None is 5, 10 and k. With none, it is computed only when it is named.
    stored: tuple[str, ...] | None = None

    @property
    def number(self) -> int:
        """The depth or the budget in its name, else 0."""
        return _number(self.name.partition("@")[2].removesuffix("_tokens") or "0")


def _where(applies: _Applies, **shared: Any) -> Callable[..., RetrievalMetric]:
    def define(name: str, measure: _Measure, **own: Any) -> RetrievalMetric:
        return RetrievalMetric(name, "retrieval", measure=measure, applies=applies, **shared, **own)

    return define


def _spared(losses: Sequence[float]) -> float:
    return 1 - sum(losses) / len(losses)


def _can_tell_stale(s: Search) -> object:
    return s.question.stale_evidence and (s.question.traps or any(hit.sources for hit in s.hits))


def _stale_and_current(s: Search) -> tuple[int | None, int | None]:
    """Their first ranks. A result that covers no turn goes by its words: the outdated values, and the answer."""
    question = s.question
    answers = [question.answer, *question.accept] if question.answerable else []

    def holds_any(hit: Hit, values: Iterable[str | None]) -> bool:
        return any(value and holds(hit, value) for value in values)

    def is_current(hit: Hit) -> object:
        return hit.evidence if hit.sources and question.evidence else holds_any(hit, answers)

    stale = first_rank(s.hits, lambda hit: hit.stale if hit.sources else holds_any(hit, question.traps))
    return stale, first_rank(s.hits, is_current)


_NOT_FOR_RUBRICS = "content_hit no longer applies to a question whose key is a rubric or an explanation"

_of_turns = _where(lambda s: s.gold, needs_evidence=True)
_of_supports = _where(lambda s: s.gold and s.rules.count_supports, needs_evidence=True, stored=("5",))
_of_sessions = _where(lambda s: s.gold_sessions, needs_evidence=True)
_of_content = _where(lambda s: s.content, reads="words")
_of_stale = _where(lambda s: s.question.stale_evidence, needs_evidence=True, lower_is_better=True)
_of_updates = _where(_can_tell_stale, reads="words", lower_is_better=True, conditional=True)
_of_conflicts = _where(lambda s: s.question.answerable and _can_tell_stale(s), reads="words", conditional=True)
_of_forbidden = _where(lambda s: s.question.never, reads="words", lower_is_better=True, threshold=0.0, strict=True)
_of_returned = _where(lambda s: s.damage, reads="evidence", conditional=True)
_of_dated = _where(lambda s: s.misdated, reads="evidence", conditional=True)
_of_size = _where(lambda s: True, reads="lengths", lower_is_better=True, range=AMOUNT, relative=True, threshold=0.25)
# Synonyms for an extractor's common verbs alone raise `unsupported` by 0.02.
_of_claims = _where(lambda s: s.by_content and s.hits, conditional=True, threshold=0.01)
_of_citations = _where(lambda s: s.by_content and s.citing, conditional=True, threshold=0.02)
_of_any = _where(lambda s: True)

RETRIEVAL_METRICS = [
    _of_turns("recall@N", lambda s, n: s.found(n) / s.gold),
    _of_turns("recall_any@N", lambda s, n: s.found(n) > 0),
    _of_turns("recall_all@N", lambda s, n: s.found(n) == s.gold),
    _of_turns("precision@N", lambda s, n: bisect_right(s.relevant, n) / n),
    _of_turns("ndcg@N", lambda s, n: ndcg(tuple(s.turns), s.gold, n, "usual")),
    _of_turns("mrr", lambda s, _: 1 / s.relevant[0] if s.relevant else 0),
    _of_turns("recall@N_tokens", lambda s, n: s.found_within(n) / s.gold, stored=("1k",), reads="lengths"),
    _of_supports("support_both@N", lambda s, n: s.found(n) == s.gold),
    _of_supports("support_one@N", lambda s, n: 0 < s.found(n) < s.gold),
    _of_supports("support_none@N", lambda s, n: s.found(n) == 0, lower_is_better=True),
    _of_sessions("session_recall_any@N", lambda s, n: bisect_right(s.sessions, n) > 0),
    _of_sessions("session_recall_all@N", lambda s, n: bisect_right(s.sessions, n) == s.gold_sessions),
    _of_sessions("session_ndcg@N", lambda s, n: ndcg(tuple(s.sessions), s.gold_sessions, n, s.rules.session_ndcg)),
    _of_content("content_hit@N", lambda s, n: s.content <= n, corrected=_NOT_FOR_RUBRICS),
    _of_stale("stale_hit@N", lambda s, n: any(hit.stale for hit in s.hits[:n]), stored=("10",)),
    _of_size("context_chars", lambda s, _: s.size),
    _of_size("context_tokens", lambda s, _: s.size / CHARS_PER_TOKEN, stored=()),
    _of_any("empty", lambda s, _: not any(hit.text.strip() for hit in s.hits), lower_is_better=True),
    # This and `words_kept` move a little whenever a system that paraphrases picks other words.
    _of_content("content_mrr", lambda s, _: 1 / s.content, threshold=0.02),
    _of_dated("date_intact", lambda s, _: _spared(s.misdated)),
    _of_returned("speaker_intact", lambda s, _: _spared([damage.speaker for damage in s.damage])),
    _of_returned("text_intact", lambda s, _: _spared([damage.text for damage in s.damage])),
    _of_returned("words_kept", lambda s, _: _spared([damage.words_lost for damage in s.damage]), threshold=0.05),
    _of_updates("stale_first", lambda s, _: outranks(*_stale_and_current(s))),
    _of_conflicts("current_first", lambda s, _: outranks(*_stale_and_current(s)[::-1])),
    _of_forbidden("never_hit", lambda s, _: any(holds(hit, text) for hit in s.hits for text in s.question.never)),
    _of_content("content_hit@N_tokens", lambda s, n: s.has_answer_within(n), stored=("1k",)),
    _of_claims("unsupported", lambda s, _: sum(hit.unsupported for hit in s.hits) / len(s.hits), lower_is_better=True),
    _of_citations("sources_right", lambda s, _: sum(s.citing) / len(s.citing)),
]


def score_retrieval(
    question: Question,
    gold_sessions: Collection[str],
    hits: Sequence[Hit],
    k: int,
    rules: ScoringRules,
    evidence: Sequence[EvidenceTurn] = (),
    surplus: Surplus | None = None,
) -> dict[str, float]:
    """The metrics that a row stores. One that does not apply to the question is left out. Hits past k are ignored."""
    search = Search(question, gold_sessions, hits[:k], rules, evidence, surplus)
    applying = [run for applies, run in _stored(k) if applies(search)]
    return {name: float(measure(search, n)) for run in applying for name, measure, n in run}


def stored_names(k: int) -> list[str]:
    return [name for _, run in _stored(k) for name, _, _ in run]


@functools.cache
def _stored(k: int) -> list[tuple[_Applies, list[tuple[str, _Measure, int]]]]:
    """What a row holds, in its order: neighbours in the table that apply alike go depth by depth."""

    def kind(metric: RetrievalMetric) -> tuple[_Applies, Sequence[str]]:
        depths = [str(depth) for depth in sorted({5, 10, k})] if "@N" in metric.name else ["0"]
        return metric.applies, depths if metric.stored is None else metric.stored

    stored = []
    for (applies, numbers), run in itertools.groupby(RETRIEVAL_METRICS, kind):
        pairs = itertools.product(numbers, run)
        stored.append((applies, [(m.name.replace("@N", f"@{n}"), m.measure, _number(n)) for n, m in pairs]))
    return stored


def _number(text: str) -> int:
    return int(text.replace("k", "000"))
