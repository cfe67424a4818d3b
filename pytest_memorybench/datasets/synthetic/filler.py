"""What fills a history around its planted exchanges: everyday requests, and news of people whom no question names."""

import functools
import string
from collections.abc import Mapping
from typing import Any

from pytest_memorybench.datasets.synthetic.dice import Dice
from pytest_memorybench.datasets.synthetic.storyline import Storyline
from pytest_memorybench.datasets.synthetic.wording import Person, TurnPair, phrases, statement

_SMALLEST_CROWD = 24


class Filler:
    """Writes filler from only the names and values that the storyline left over, so that it touches no answer."""

    def __init__(self, dice: Dice, storyline: Storyline, sessions: int) -> None:
        words, cast = phrases(), storyline.cast
        self._dice, self._cast, self._events = dice, cast, storyline.events
        self._attributes: list[tuple[str, Mapping[str, Any]]] = list(words["attributes"].items())
        self._said: set[tuple[str, str]] = set()
        # The crowd grows with the history, so that there is always something new to say about someone.
        size = min(max(_SMALLEST_CROWD, sessions // 2), 3000)
        names = [*cast.names]
        if size > len(names):
            names += dice.shuffled(f"{name} {last}" for name in cast.names for last in words["surnames"].split())
        self._crowd = [Person(name, dice.pick(cast.users).name) for name in names[:size]]

    def exchange(self) -> TurnPair:
        if self._dice.chance(0.35):
            return self._everyday()
        return self._event() if self._dice.chance(0.25) else self._fact()

    def _everyday(self) -> TurnPair:
        text, reply = everyday_exchange(self._dice)
        return TurnPair(self._dice.pick(self._cast.users).name, text, reply)

    def _fact(self) -> TurnPair:
        topic, attribute = self._dice.pick(self._attributes)
        kind = self._dice.pick(("says", "says", "misses", "changes" if "changes" in attribute else "says"))
        if (person := self._unheard_of(topic)) is None:
            return self._everyday()
        value = self._dice.pick(self._cast.values[topic])
        return statement(self._dice, person, attribute[kind], attribute["offers"], value)

    def _event(self) -> TurnPair:
        event = self._dice.pick(self._events)
        if (person := self._unheard_of(event["asks"][0])) is None:
            return self._everyday()
        return statement(self._dice, person, event[self._dice.pick(("says", "misses"))], phrases()["event_offers"])

    def _unheard_of(self, topic: str) -> Person | None:
        person = self._dice.pick(self._crowd)
        if (person.name, topic) in self._said:
            return None
        self._said.add((person.name, topic))
        return person


def everyday_exchange(dice: Dice) -> tuple[str, str]:
    """A request that says nothing about anyone, and its reply."""
    text, reply = dice.pick(phrases()["chat"])
    words = {blank: dice.pick(phrases()["chat_words"][blank]) for blank in _blanks(text + reply)}
    return text.format_map(words), reply.format_map(words)


@functools.cache
def _blanks(template: str) -> list[str]:
    return list(dict.fromkeys(name for _, name, _, _ in string.Formatter().parse(template) if name))
