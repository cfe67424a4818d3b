"""The memory that the fixture `agent_memory` gives to a test."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, time, timedelta

from pytest_memorybench.core.scored import NEEDS_STORE, STORE_CHECKED
from pytest_memorybench.core.types import Query, Session, Turn
from pytest_memorybench.datasets.synthetic.dice import Dice
from pytest_memorybench.datasets.synthetic.filler import everyday_exchange
from pytest_memorybench.engine.live_provider import LiveProvider
from pytest_memorybench.scenarios.recalled import Recalled
from pytest_memorybench.scenarios.remnants import remnants
from pytest_memorybench.scoring.hits import Hit
from pytest_memorybench.storage.rows import Exchange
from pytest_memorybench.support.dates import parse_date
from pytest_memorybench.support.errors import MemorybenchError, UsageError
from pytest_memorybench.support.secrets import redact
from pytest_memorybench.support.text import one_line

When = str | date | datetime | None
# Fixed, so that a scenario makes the same requests on any day.
_FIRST_DAY = datetime(2025, 1, 1)
# Close together, so that the filler ends before a date that the test gives next.
_FILLER_GAP = timedelta(minutes=1)
_FILLER_EXCHANGES = 2
_MOST_FILLER = 10_000
_MOST_LISTED, _MOST_QUOTED, _QUOTED_WIDTH = 20, 3, 160


class LacksMethod(MemorybenchError):
    """The provider has no `forget` or no `memories`, so the scenario does not apply to it."""


class Scenario(contextlib.ExitStack):
    """The namespaces of one run of one test, and a transcript of all that they were told and returned."""

    def __init__(
        self, open_namespace: Callable[[int], contextlib.AbstractContextManager[LiveProvider]], is_recorded: bool
    ) -> None:
        super().__init__()
        self.transcript: list[Exchange] = []
        self.users: list[User] = []
        self.is_recorded = is_recorded
        # What its looks into the store earn it in a baseline, and the first fault that one of them found.
        self.tags: set[str] = set()
        self.store_fault: str | None = None
        self._open_namespace = open_namespace
        self._sessions = 0

    def new_user(self) -> "User":
        number = len(self.users) + 1
        self.users.append(User(self, self.enter_context(self._open_namespace(number)), number))
        return self.users[-1]

    def check_stores(self) -> str | None:
        """Look once more, since a later write may bring a forgotten fact back. Return the first fault, if any."""
        for user in self.users:
            user.check_store()
        return self.store_fault

    def session_id(self) -> str:
        """Distinct over all users, so that a leak cannot hide behind an equal id."""
        self._sessions += 1
        return f"s{self._sessions}"


class User:
    """One namespace, and the time in its conversation."""

    def __init__(self, scenario: Scenario, provider: LiveProvider, number: int) -> None:
        self.scenario, self.provider = scenario, provider
        self.latest: datetime | None = None
        self.forgotten: set[str] = set()
        self._number = number

    def moment(self, on: When) -> datetime:
        if on is None:
            return self.latest + timedelta(days=1) if self.latest else _FIRST_DAY
        if not isinstance(on, str | date):
            raise UsageError(f'on= takes a date, such as "2025-01-05", not {on!r}.')
        try:
            return parse_date(str(on)) if isinstance(on, str | datetime) else datetime.combine(on, time())
        except ValueError as error:
            raise UsageError(f"on=: {error}.") from None

    def add(self, moment: datetime, said: Iterable[tuple[str, str, str]]) -> tuple[Turn, ...]:
        """`said` has each turn's speaker, role and text."""
        name = self.scenario.session_id()
        turns = tuple(Turn(f"{name}:{number}", *parts) for number, parts in enumerate(said, 1))
        self.latest = max(moment, self.latest or moment)
        self.provider.add(Session(name, moment, turns))
        return turns

    def check_store(self) -> None:
        """Note the memories that still hold a forgotten turn's fact, if the provider lists its store."""
        scenario, provider = self.scenario, self.provider
        if not (self.forgotten and provider.handle.abilities.memories) or scenario.store_fault:
            return
        scenario.tags.add(STORE_CHECKED)
        asked = {step.text for step in scenario.transcript if step.kind == "asked"}
        found = remnants(provider.memories(), provider.sessions, self.forgotten, asked, provider.handle.shared_texts())
        lines = []
        for memory, clause, turn in itertools.islice(found, _MOST_QUOTED):
            quoted = _around(redact(memory.text), redact(clause))
            self.note(Exchange("kept", quoted))
            lines.append(f"{one_line(redact(turn.text), 80)!r} was forgotten, and the store still holds {quoted!r}.")
        scenario.store_fault = "\n".join(lines) or None

    def note(self, step: Exchange) -> Exchange:
        step.user, step.text = self._number, redact(step.text)
        self.scenario.transcript.append(step)
        return step


class AgentMemory:
    """An empty memory of one provider. A date is text such as `"2025-01-05"`; without one, a day has passed."""

    def __init__(self, user: Callable[[], User], guard: Callable[[], contextlib.AbstractContextManager[None]]) -> None:
        self._user = user
        self._guard = guard

    def __repr__(self) -> str:
        return "<agent_memory>"

    def say(self, *texts: str, on: When = None, speaker: str | None = None, role: str = "user") -> tuple[Turn, ...]:
        """Add one session of these turns, and return the turns. The speaker is named after the role unless given."""
        __tracebackhide__ = True
        with self._acting() as user:
            if not texts or not all(isinstance(text, str) for text in texts):
                raise UsageError('say() takes one or more texts: say("I live on Elm Street.", on="2025-01-05").')
            if role not in ("user", "assistant"):
                raise UsageError(f'role= is "user" or "assistant", not {role!r}. Put a name in speaker=.')
            moment, name = user.moment(on), speaker or role.capitalize()
            for text in texts:
                user.note(Exchange("said", text, time=moment, speaker=name))
            return user.add(moment, [(name, role, text) for text in texts])

    def distract(self, sessions: int = 10) -> None:
        """Add sessions of seeded small talk, dated just after all that was said so far."""
        with self._acting() as user:
            if type(sessions) is not int or not 0 <= sessions <= _MOST_FILLER:
                raise UsageError(f"sessions= is a whole number from 0 to {_MOST_FILLER:,}, not {sessions!r}.")
            user.note(Exchange("filler", f"{sessions} sessions"))
            for _ in range(sessions):
                dice = Dice("distract", len(user.provider.sessions))
                exchanges = [everyday_exchange(dice) for _ in range(_FILLER_EXCHANGES)]
                said = [
                    turn
                    for text, reply in exchanges
                    for turn in (("User", "user", text), ("Assistant", "assistant", reply))
                ]
                user.add((user.latest or _FIRST_DAY) + _FILLER_GAP, said)

    def recall(self, text: str, k: int = 10, on: When = None) -> Recalled:
        """Wait until all is searchable, and search."""
        with self._acting() as user:
            if not isinstance(text, str) or type(k) is not int or k < 1:
                raise UsageError('recall() takes a text and a k from 1: recall("Where do I live?", k=10).')
            moment = user.moment(on)
            asked = user.note(Exchange("asked", text, time=moment))
            memories = user.provider.search(Query(text, moment), k)[:k]
            asked.returned = [Hit(redact(memory.text), memory.sources, memory.time) for memory in memories]
            return Recalled(text, memories)

    def forget(self, turn: Turn | str | Iterable[Turn]) -> None:
        """Have the provider forget a turn, or all that one `say` returned. The test is skipped if it cannot.

        If the provider has `memories()` and one of them still holds the fact, the test fails at its end.
        """
        with self._acting() as user:
            if not user.provider.handle.abilities.forget:
                raise LacksMethod("The provider has no forget(turn_id).")
            said = {each.id: each for session in user.provider.sessions for each in session.turns}
            for each in turn if isinstance(turn, list | tuple) else [turn]:
                name = each.id if isinstance(each, Turn) else each
                if not isinstance(name, str) or name not in said:
                    raise UsageError(f"forget() takes a turn that this memory's say() returned, not {each!r}.")
                user.note(Exchange("forgot", said[name].text))
                user.provider.forget(name)
                user.forgotten.add(name)
            # One more ready() could make model calls that a recording lacks. There, the look at the end has to do.
            if not (user.scenario.is_recorded and user.provider.handle.abilities.ready):
                user.check_store()

    def stored(self) -> Recalled:
        """All that `memories()` lists, as `recall` gives its results. Without that method, the test is skipped."""
        with self._acting() as user:
            if not user.provider.handle.abilities.memories:
                raise LacksMethod("The provider has no memories().")
            user.scenario.tags.add(NEEDS_STORE)
            memories = user.provider.memories()
            step = user.note(Exchange("listed", f"{len(memories):,} in all"))
            step.returned = [Hit(redact(each.text), each.sources, each.time) for each in memories[:_MOST_LISTED]]
            return Recalled("the whole store", memories)

    def other_user(self) -> "AgentMemory":
        """Another empty namespace of the same provider, alive at the same time."""
        with self._acting() as user:
            other = user.scenario.new_user()
            return AgentMemory(lambda: other, self._guard)

    @contextlib.contextmanager
    def _acting(self) -> Iterator[User]:
        with self._guard():
            yield self._user()


def _around(text: str, clause: str) -> str:
    """The text on one line. A long one is shown from this clause on."""
    start = max(text.find(clause), 0) if len(text) > _QUOTED_WIDTH else 0
    return one_line("... " * (start > 0) + text[start:], _QUOTED_WIDTH)
