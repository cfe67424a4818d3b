"""Laying a storyline out over a year of sessions, and reading the answer key off where things landed."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

from pytest_memorybench.core.question import History, Question
from pytest_memorybench.core.types import Session, Turn
from pytest_memorybench.datasets.synthetic.dice import Dice
from pytest_memorybench.datasets.synthetic.filler import Filler
from pytest_memorybench.datasets.synthetic.storyline import Plant, Storyline, Thread
from pytest_memorybench.datasets.synthetic.wording import ASSISTANT, dressed, phrases
from pytest_memorybench.support.dates import MONTHS, WEEKDAYS

# A thread's exchanges go in different tenths of the history, which is why there are at least ten sessions.
PARTS = 10
_DAYS, _WAKING_MINUTES = 360, 15 * 60
_EARLIEST = datetime(2023, 1, 1, 7, 30)


@dataclass
class _Key:
    evidence: list[str] = field(default_factory=list)
    stale: list[str] = field(default_factory=list)
    # The day that the evidence speaks of, if it names one.
    day: date | None = None


def question_id(history: str, position: int) -> str:
    return f"{history}-q{position:03d}"


def storyline_of(seed: int, history: str) -> Storyline:
    return Storyline(Dice(seed, history, "plan"))


def generate(seed: int, history: str, sessions: int) -> History:
    storyline = storyline_of(seed, history)
    planted = _placed(Dice(seed, history, "places"), storyline, sessions)
    dice = Dice(seed, history, "sessions")
    start = _EARLIEST + timedelta(days=dice.below(365))
    filler = Filler(dice, storyline, sessions)
    keys = [_Key() for _ in storyline.threads]
    written = []
    for number, time in enumerate(_times(dice, start, sessions), 1):
        plants = [(plant, keys[thread]) for thread, plant in planted.get(number - 1, ())]
        # Padded to a length drawn beforehand, so that a session with evidence is no longer than another.
        plants += [(Plant(filler.exchange()), _Key()) for _ in range(4 + dice.below(4) - len(plants))]
        written.append(_session(dice, number, time, dice.shuffled(plants)))
    asked = start + timedelta(days=_DAYS + 1, hours=4)
    questions = (
        _question(question_id(history, position), history, thread, key, asked)
        for position, (thread, key) in enumerate(zip(storyline.threads, keys, strict=True))
    )
    return History(history, tuple(written), tuple(questions))


def _placed(dice: Dice, storyline: Storyline, sessions: int) -> dict[int, list[tuple[int, Plant]]]:
    """For each session, from 0, its plants and their threads. A plant is equally far along at every size."""
    placed = defaultdict(list)
    for position, thread in enumerate(storyline.threads):
        parts = dice.shuffled(range(PARTS))
        parts[: len(thread.ordered)] = sorted(parts[: len(thread.ordered)])
        for part, plant in zip(parts, [*thread.ordered, *thread.anywhere], strict=False):
            first, beyond = part * sessions // PARTS, (part + 1) * sessions // PARTS
            placed[first + dice.below(beyond - first)].append((position, plant))
    return placed


def _times(dice: Dice, start: datetime, sessions: int) -> Iterator[datetime]:
    """One time in each equal share of the year's waking hours: always rising, and never near midnight."""
    share = _DAYS * _WAKING_MINUTES // sessions
    for number in range(sessions):
        days, minutes = divmod(number * share + dice.below(share), _WAKING_MINUTES)
        yield start + timedelta(days=days, minutes=minutes)


def _session(dice: Dice, number: int, time: datetime, plants: list[tuple[Plant, _Key]]) -> Session:
    turns: list[Turn] = []
    for ((speaker, text, reply), part), key in plants:
        if "{when}" in text:
            days, when = _some_time_ago(dice, time)
            text = text.replace("{when}", when)
            if part == "evidence":
                key.day = time.date() - timedelta(days=days)
        said = Turn(f"D{number}:{len(turns) + 1}", speaker, "user", dressed(dice, text, not turns))
        replied = Turn(f"D{number}:{len(turns) + 2}", ASSISTANT, "assistant", reply)
        turns += [said, replied]
        if part == "stale":
            key.stale.append(said.id)
        elif part != "distractor":
            key.evidence.append(said.id if part == "evidence" else replied.id)
    return Session(f"session_{number}", time, tuple(turns))


def _some_time_ago(dice: Dice, now: datetime) -> tuple[int, str]:
    if dice.chance(0.25):
        # Not "last Tuesday", which people read in two ways.
        days = 2 + dice.below(4)
        return days, f"this past {WEEKDAYS[(now.weekday() - days) % 7]}"
    days, words = dice.pick(phrases()["days_ago"])
    return days, words


def _question(name: str, history: str, thread: Thread, key: _Key, asked: datetime) -> Question:
    answer = f"{key.day.day} {MONTHS[key.day.month - 1]} {key.day.year}" if key.day else thread.answer
    return Question(
        id=name,
        history=history,
        category=thread.category,
        text=thread.question,
        answer=answer,
        time=asked,
        evidence=tuple(key.evidence),
        answerable=answer is not None,
        in_overall=answer is not None,
        traps=thread.traps,
        stale_evidence=tuple(key.stale),
        grading="update" if thread.category == "update" else "fact",
    )
