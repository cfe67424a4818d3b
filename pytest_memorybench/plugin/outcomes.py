"""What the fixtures `retrieval` and `answer` give to a test."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence

import pytest

from pytest_memorybench.core.question import Question, ScoringRules
from pytest_memorybench.core.types import Memory
from pytest_memorybench.scoring.hits import holds
from pytest_memorybench.scoring.metrics import check_metric, metric_named
from pytest_memorybench.scoring.ranks import first_rank
from pytest_memorybench.storage.rows import FullRow, found_evidence, written_call
from pytest_memorybench.support.secrets import redact_if_holding
from pytest_memorybench.support.text import one_line

_WIDTH = 160
_RESULTS_SHOWN = 5
_EVIDENCE_SHOWN = 8
_UNSEEN = "No model call came through the gateway, so what the agent was shown is not known."


class _Outcome:
    def __init__(self, row: FullRow, secrets: Sequence[str]) -> None:
        assert row.question is not None
        self.question: Question = row.question
        self._row = row
        self._secrets = secrets

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._row.id}>"

    def _line(self, text: str, limit: int = _WIDTH) -> str:
        return one_line(redact_if_holding(text, self._secrets), limit)

    def _heading(self) -> Iterator[str]:
        question = self.question
        yield f"{self._line(question.id)} ({self._line(question.category)}): {self._line(question.text, 400)}"
        yield f"gold: {self._line(question.answer or '') if question.answerable else '(not in the history)'}"

    def _search(self) -> Iterator[str]:
        tracing = self._row.tracing
        if not (tracing and tracing.unranked):
            yield from self._ranked()
        if tracing and (tracing.in_context or tracing.of_agent):
            yield from self._shown()

    def _shown(self) -> Iterator[str]:
        row, seen = self._row, self._row.seen
        for call in row.calls[:_RESULTS_SHOWN]:
            yield f"called: {self._line(written_call(call))}"
        if seen is None:
            yield "what its model was shown could not be seen"
            return
        shown = {turn for hit in seen for turn in hit.evidence}
        yield "evidence:" if row.evidence else "evidence: none is marked"
        for turn in row.evidence[:_EVIDENCE_SHOWN]:
            yield f"  {self._line(turn.id)} ({'shown' if turn.id in shown else 'not shown'}) {self._line(turn.text)}"
        for text in self.question.never:
            if any(holds(hit, text) for hit in seen):
                yield f"must never come back, but is shown: {self._line(text)}"
        gap = f" ({row.gap})" if row.gap else ""
        yield (
            f"shown{gap}, the last {min(len(seen), _RESULTS_SHOWN)} of {len(seen)}:" if seen else f"shown{gap}: nothing"
        )
        yield from (f"  {self._line(hit.text)}" for hit in seen[-_RESULTS_SHOWN:])

    def _ranked(self) -> Iterator[str]:
        hits = self._row.hits
        ranks = {turn: rank for rank, hit in reversed(list(enumerate(hits, 1))) for turn in hit.evidence}
        yield "evidence:" if self._row.evidence else "evidence: none is marked"
        for turn in self._row.evidence[:_EVIDENCE_SHOWN]:
            place = f"rank {ranks[turn.id]}" if turn.id in ranks else "not returned"
            yield f"  {self._line(turn.id)} ({place}) {self._line(turn.text)}"
        for text in self.question.never:
            if rank := first_rank(hits, functools.partial(holds, phrase=text)):
                yield f"must never come back, but is at rank {rank}: {self._line(text)}"
        yield f"returned, {min(len(hits), _RESULTS_SHOWN)} of {len(hits)}:" if hits else "returned: nothing"
        for rank, hit in enumerate(hits[:_RESULTS_SHOWN], 1):
            sources = f"[{self._line(' '.join(hit.sources[:9]), 30)}] " if hit.sources else ""
            yield f"  {rank}. {sources}{self._line(hit.text)}"


class _AnyDepth(dict[str, float]):
    def __init__(self, stored: Mapping[str, float], measure: Callable[[str], Mapping[str, float]]) -> None:
        super().__init__(stored)
        self._measure = measure

    def __missing__(self, name: str) -> float:
        return self._measure(name)[name]


class Retrieval(_Outcome):
    """The result of one question's search: the memories that came back, and their scores."""

    def __init__(self, row: FullRow, secrets: Sequence[str], rules: ScoringRules, k: int) -> None:
        super().__init__(row, secrets)
        self._rules, self._k = rules, k

    @property
    def memories(self) -> list[Memory]:
        """The memories that the search returned, best first. One without sources has those its text was traced to.

        For a provider without a search: all that its model was shown.
        """
        return [Memory(hit.text, hit.claimed or hit.sources, hit.time) for hit in self._row.hits]

    @property
    def metrics(self) -> Mapping[str, float]:
        """The retrieval metrics that apply to this question. Any depth or budget, such as `recall@3`, is a key too."""

        def measure(name: str) -> dict[str, float]:
            names = [check_metric(name, self._k).name] if metric_named(name).of_retrieval else []
            return self._row.measure(names, self._rules)

        stored = {name: value for name, value in self._row.metrics.items() if metric_named(name).of_retrieval}
        return _AnyDepth(stored, measure)

    @property
    def seconds(self) -> float:
        """How long the search took: without one, the context or the agent's reply."""
        return self._row.timings["search"]

    @property
    def found_evidence(self) -> bool:
        """Whether the search found evidence: `recall_any@10`, or `content_hit@10` where there is none to go by.

        With neither metric, the test is skipped. False whenever a result holds one of the question's `never` texts.
        """
        found = found_evidence(self._row, self._rules)
        if found is None:
            unseen = self._row.tracing and self._row.tracing.unranked and self._row.seen is None
            pytest.skip(_UNSEEN if unseen else "The question has neither evidence nor an answer to look for.")
        return found

    def explain(self) -> str:
        """A message for a failed assertion: the question, its evidence, and what came back instead."""
        return "\n".join([*self._heading(), *self._search()])


class Answer(_Outcome):
    """The answer to one question, with the judge's verdict."""

    @property
    def text(self) -> str:
        """The answer as the answerer gave it."""
        return self._row.answer or ""

    @property
    def correct(self) -> bool:
        """Whether the judge found the answer correct. If it left the answer unscored, the test is skipped."""
        verdict = self._row.verdict
        if verdict is None or verdict.correct is None:
            pytest.skip(self.reason)
        return verdict.correct

    @property
    def reason(self) -> str:
        """Why the judge decided as it did."""
        return self._row.verdict.reason if self._row.verdict else ""

    @property
    def cause(self) -> str | None:
        """Why the answer is wrong, such as `not-retrieved` or, for an agent, `never-saved`. None if it is right."""
        return self._row.cause

    @property
    def metrics(self) -> Mapping[str, float]:
        """All of the question's metrics, those of retrieval included."""
        return dict(self._row.metrics)

    def explain(self) -> str:
        """A message for a failed assertion: the question, the answer, the judge's reason, and the search."""
        verdict = f"wrong, {self.cause}" if self.cause else "correct" if "accuracy" in self._row.metrics else "unscored"
        judged = [f"answer: {self._line(self.text, 400)}", f"judge ({verdict}): {self._line(self.reason, 400)}"]
        return "\n".join([*self._heading(), *judged, *self._search()])
