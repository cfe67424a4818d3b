"""Looking into a provider's store when its questions are due, and filling in their rows."""

import heapq
from collections.abc import Collection, Sequence

from pytest_memorybench.core.provider import spoken
from pytest_memorybench.core.question import History
from pytest_memorybench.core.types import Memory
from pytest_memorybench.scoring.shared_texts import SharedTexts
from pytest_memorybench.scoring.store.examining import examine
from pytest_memorybench.scoring.store.listing import listing_of
from pytest_memorybench.scoring.store.metrics import STORED, history_metrics
from pytest_memorybench.scoring.terms import plain_words, terms_of
from pytest_memorybench.scoring.tracing import Tracer
from pytest_memorybench.storage.rows import FullRow

# How many characters of its stores a result keeps for the report: of one history, and of all.
_KEPT_OF_ONE, _KEPT_OF_ALL = 400_000, 20_000_000
# Midway, only so many memories are traced for each evidence turn: those that share most of its terms.
_CANDIDATES = 30


class Inventory:
    """Of one history, which is one of `histories`.

    The whole store is examined once, for the questions that the dataset asks last. To do so for every question that is
    asked midway would make the work grow with the square of the history.
    """

    def __init__(self, history: History, histories: int) -> None:
        place = {session.id: number for number, session in enumerate(history.sessions, 1)}
        due = {question.id: place.get(question.after or "", len(place)) for question in history.questions}
        last = max(due.values(), default=0)
        self._asked_last = {key for key, number in due.items() if number == last}
        self._room = min(_KEPT_OF_ONE, _KEPT_OF_ALL / max(1, histories))
        self._terms: dict[str, frozenset[str]] = {}

    def fill(
        self, rows: Sequence[FullRow], memories: Sequence[Memory], tracer: Tracer, shared: SharedTexts | None
    ) -> None:
        """`rows` are those of questions that are asked together, and `memories` are all that is stored then."""
        of_history: dict[str, float] = {}
        unmatched = 0.0
        if rows[0].id in self._asked_last:
            store = examine(memories, tracer, shared)
            covered = {turn for each in store for turn in each.turns}
            of_history = history_metrics(memories, store)
            unmatched = sum(not each.turns and each.has("unsupported") for each in store) / max(1, len(store))
            rows[0].listing = listing_of(store, tracer, self._room)
        else:
            covered = self._covered({turn.id for row in rows for turn in row.evidence}, memories, tracer)
        for row in rows:
            evidence = dict.fromkeys(turn.id for turn in row.evidence)
            row.stored, row.store_unmatched = tuple(filter(covered.__contains__, evidence)), unmatched
            row.metrics = ({STORED: len(row.stored) / len(evidence)} if evidence else {}) | of_history

    def _covered(self, turns: Collection[str], memories: Sequence[Memory], tracer: Tracer) -> set[str]:
        covered = set()
        for turn in filter(tracer.turns.__contains__, turns):
            said, sources = spoken(tracer.turns[turn][0]), (turn,)
            if any(each.sources == sources and each.text == said for each in reversed(memories)) or any(
                turn in tracer.trace(each).matches for each in self._most_like(said, memories)
            ):
                covered.add(turn)
        return covered

    def _most_like(self, text: str, memories: Sequence[Memory]) -> list[Memory]:
        wanted = self._terms_of(text)

        def likeness(memory: Memory) -> tuple[int, int]:
            terms = self._terms_of(memory.text)
            return len(wanted & terms), -len(terms)

        return heapq.nlargest(_CANDIDATES, memories, key=likeness)

    def _terms_of(self, text: str) -> frozenset[str]:
        if text not in self._terms:
            self._terms[text] = frozenset(filter(None, terms_of(plain_words(text))))
        return self._terms[text]
