"""Cutting a history down to the few turns on which two commits still differ."""

import contextlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import msgspec

from pytest_memorybench.core.question import History, Question
from pytest_memorybench.core.types import Memory
from pytest_memorybench.diagnosis.bisecting.candidate import Candidate, Claim, Said, candidate_of, telling_claim

# What the good commit and the bad one return. None where a provider failed.
Play = Callable[[Candidate], Sequence[list[Memory] | None]]
# With more turns than this, the bug may only need a full memory, which filler gives in one line.
_FEW_TURNS = 6


@dataclass(frozen=True)
class Lost:
    history: History
    question: Question
    # The metrics in which it did worse.
    fell: Collection[str]

    @property
    def said(self) -> list[Said]:
        """All that precedes the question."""
        names = [session.id for session in self.history.sessions]
        end = names.index(self.question.after) + 1 if self.question.after else None
        return [(session, turn) for session in self.history.sessions[:end] for turn in session.turns]

    @property
    def evidence(self) -> list[Said]:
        return [each for each in self.said if each[1].id in self.question.evidence]

    @property
    def sessions_of_evidence(self) -> list[Said]:
        names = {*self.question.evidence_sessions, *(session.id for session, _ in self.evidence)}
        return [each for each in self.said if each[0].id in names]


@dataclass(frozen=True)
class Shrunk:
    lost: Lost
    said: Sequence[Said]
    whole_sessions: bool
    candidate: Candidate
    claim: Claim


class _OutOfCalls(Exception):
    pass


class Shrinker:
    def __init__(self, play: Play, k: int, most_calls: int, rounds: int) -> None:
        """A candidate must tell the commits apart in `rounds` plays in a row."""
        self.calls = 0
        # The bound ended the search, so more turns may be left than are needed.
        self.cut_short = False
        self._play, self._k, self._most, self._rounds = play, k, most_calls, rounds
        self._allowed = most_calls

    def shrink(self, questions: Sequence[Lost]) -> Shrunk | None:
        best = self._start(questions)
        if best is None:
            return None
        self.cut_short = False
        # Some calls are kept back for the last two steps.
        self._allowed = self.calls + (self._most - self.calls) * 3 // 4
        best = self._remove_turns(best)
        self._allowed = self._most
        with contextlib.suppress(_OutOfCalls):
            if len(best.said) > _FEW_TURNS and (filled := self._with_filler(best)):
                best, self.cut_short = filled, False
            elif best.whole_sessions:
                best = self._try(best.lost, best.said) or best
        return best

    def _start(self, questions: Sequence[Lost]) -> Shrunk | None:
        """The cheapest first: most bugs show on the evidence alone."""
        starts = [(lost, lost.evidence, False) for lost in questions]
        starts += [(lost, lost.sessions_of_evidence, whole) for lost in questions[:3] for whole in (True, False)]
        starts += [(lost, lost.said, whole) for lost in questions[:3] for whole in (True, False)]
        for lost, said, whole_sessions in starts:
            with contextlib.suppress(_OutOfCalls):
                if found := self._try(lost, said, whole_sessions):
                    return found
        return None

    def _remove_turns(self, best: Shrunk) -> Shrunk:
        """Leave out halves, then quarters and so on. The evidence goes last, a turn at a time."""
        size = len(best.said)
        with contextlib.suppress(_OutOfCalls):
            while True:
                size, before = (size + 1) // 2, best
                spare = [turn.id for _, turn in best.said if size == 1 or turn.id not in best.lost.question.evidence]
                for start in range(0, len(spare), size):
                    gone = set(spare[start : start + size])
                    rest = [each for each in best.said if each[1].id not in gone]
                    best = self._try(best.lost, rest, best.whole_sessions) or best
                if size == 1 and best is before:
                    break
        return best

    def _with_filler(self, best: Shrunk) -> Shrunk | None:
        enough = len(best.said) // 4 + 1
        for sessions in sorted({enough, 2 * enough, len(best.candidate.says) + 1, 4 * enough}):
            for side in ("after", "before"):
                if found := self._try(best.lost, best.lost.evidence, False, **{side: sessions}):
                    return found
        return None

    def _try(self, lost: Lost, said: Sequence[Said], whole_sessions: bool = False, **filler: int) -> Shrunk | None:
        candidate = msgspec.structs.replace(candidate_of(said, lost.question, self._k, whole_sessions), **filler)
        claim = None
        for left in range(self._rounds if said else 0, 0, -1):
            # On both commits, and once more on both for the check of the written test.
            if self.calls + 2 * candidate.calls * (left + 1) > self._allowed:
                self.cut_short = True
                raise _OutOfCalls
            self.calls += 2 * candidate.calls
            good, bad = self._play(candidate)
            if good is None or bad is None:
                return None
            claim = claim or telling_claim(candidate, lost.question, lost.fell, good, bad)
            if claim is None or not claim.passes(candidate, good) or claim.passes(candidate, bad):
                return None
        return Shrunk(lost, said, whole_sessions, candidate, claim) if claim else None
