"""What questions can have in common. Each trait is a phrase that ends the sentence "27 of 28 ..."."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from pytest_memorybench.diagnosis.losses import Asked
from pytest_memorybench.scoring.hits import EvidenceTurn
from pytest_memorybench.scoring.wording import words_of
from pytest_memorybench.support.text import one_line
from pytest_memorybench.support.wording import count

# Round numbers, as limits in programs are.
_DAYS = (1, 7, 14, 30, 60, 90, 180, 365, 730)
_TURNS_OF_SESSION = (1, 2, 3, 5, 10, 20, 50)
_TURNS_OF_HISTORY = (10, 20, 50, 100, 200, 300, 400, 500, 1000, 2000, 5000)
_CHARACTERS = (25, 50, 100, 150, 200, 250, 300, 400, 500, 1000, 2000, 4000, 8000)
_WORDS = (5, 8, 10, 15, 20, 30, 50, 100)
_RESULTS = (1, 2, 3, 5, 10, 15, 20, 25, 30, 50, 100)


class Measured(NamedTuple):
    """One question's traits of one kind."""

    kind: str
    # Questions that share this, such as their evidence, are lost together, so they are one observation.
    unit: tuple[str, ...]
    traits: list[str]


def traits_of(asked: Asked, turn: EvidenceTurn | None, latest: datetime | None) -> Iterator[Measured]:
    """`turn` stands for its evidence. An undated question counts as asked at `latest`."""
    row = asked.row
    of_turn = (row.history, turn.id) if turn else (row.id,)
    if turn:
        speaker, _, said = turn.text.partition(": ")
        if turn.time and (moment := asked.question.time or latest):
            days = (moment.replace(tzinfo=None) - turn.time.replace(tzinfo=None)).total_seconds() / 86_400
            ages = _sides(days, _DAYS, "day", "have evidence older than {}", "have evidence at most {} old")
            yield Measured("age", (row.cluster,), ages)
        by_role = [f"have evidence from the {one_line(turn.role, 40)}"] if turn.role else []
        yield Measured("speaker", of_turn, [*by_role, f"have evidence said by {one_line(speaker, 40)}"])
        if turn.place:
            yield Measured("session", of_turn, _ends(turn.place.in_session, _TURNS_OF_SESSION, "session"))
            yield Measured("history", (row.cluster,), _ends(turn.place.in_history, _TURNS_OF_HISTORY, "history"))
        text = _sides(len(said), _CHARACTERS, "character", "have evidence of over {}", "have evidence of at most {}")
        text += ["have evidence with a digit"] * any(map(str.isdigit, said))
        text += ["have evidence with a character outside ASCII"] * (not said.isascii())
        yield Measured("text", of_turn, text)
    words = words_of(asked.question.text)
    wording = [f'have "{one_line(word, 40)}" in the question' for word in dict.fromkeys(words)]
    wording += _sides(len(words), _WORDS, "word", "are questions of over {}", "are questions of at most {}")
    yield Measured("question", of_turn, wording)
    if row.tracing:
        sizes = _sides(asked.now.results, _RESULTS, "result", "got more than {}", "got at most {}")
        yield Measured("results", (row.id,), ["got no result"] * (not asked.now.results) + sizes)


def _sides(value: float, limits: Iterable[int], unit: str, over: str, within: str) -> list[str]:
    return [(over if value > limit else within).format(count(limit, unit)) for limit in limits]


def _ends(around: Sequence[int], limits: Iterable[int], whole: str) -> list[str]:
    """`around` says how many turns come before this one, and after it."""
    found = []
    for limit in limits:
        turns = "turn" if limit == 1 else count(limit, "turn")
        for distance, end, beyond in zip(around, ("first", "last"), ("after", "before"), strict=True):
            found.append(f"have evidence {'in' if distance < limit else beyond} the {end} {turns} of its {whole}")
    return found
