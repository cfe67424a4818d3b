"""The memory that the fixture `agent_memory` gives to a test."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, time, timedelta

from pytest_memorybench.core.types import Query, Session, Turn
from pytest_memorybench.datasets.synthetic.dice import Dice
from pytest_memorybench.datasets.synthetic.filler import everyday_exchange
from pytest_memorybench.engine.live_provider import LiveProvider
from pytest_memorybench.scenarios.recalled import Recalled
from pytest_memorybench.scoring.hits import Hit
from pytest_memorybench.storage.rows import Exchange
from pytest_memorybench.support.dates import parse_date
from pytest_memorybench.support.errors import MemorybenchError, UsageError
from pytest_memorybench.support.secrets import redact

When = str | date | datetime | None
# Fixed, so that a scenario makes the same requests on any day.
_FIRST_DAY = datetime(2025, 1, 1)
# Close together, so that the filler ends before a date that the test gives next.
_FILLER_GAP = timedelta(minutes=1)
_FILLER_EXCHANGES = 2
_MOST_FILLER = 10_000


class CannotForget(MemorybenchError):
    """The provider has no `forget`, so the scenario does not apply to it."""


class Scenario(contextlib.ExitStack):
    """The namespaces of one run of one test, and a transcript of all that they were told and returned."""

    def __init__(self, open_namespace: Callable[[int], contextlib.AbstractContextManager[LiveProvider]]) -> None:
        super().__init__()
        self.transcript: list[Exchange] = []
        self.providers: list[LiveProvider] = []
        self._open_namespace = open_namespace
        self._sessions = 0

    def new_user(self) -> "User":
        self.providers.append(self.enter_context(self._open_namespace(len(self.providers) + 1)))
        return User(self, self.providers[-1], len(self.providers))

    def session_id(self) -> str:
        """Distinct over all users, so that a leak cannot hide behind an equal id."""
        self._sessions += 1
        return f"s{self._sessions}"


class User:
    """One namespace, and the time in its conversation."""

    def __init__(self, scenario: Scenario, provider: LiveProvider, number: int) -> None:
        self.scenario, self.provider = scenario, provider
        self.latest: datetime | None = None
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
        """Have the provider forget a turn, or all that one `say` returned. The test is skipped if it cannot."""
        with self._acting() as user:
            if not user.provider.handle.abilities.forget:
                raise CannotForget("The provider has no forget(turn_id).")
            said = {each.id: each for session in user.provider.sessions for each in session.turns}
            for each in turn if isinstance(turn, list | tuple) else [turn]:
                name = each.id if isinstance(each, Turn) else each
                if not isinstance(name, str) or name not in said:
                    raise UsageError(f"forget() takes a turn that this memory's say() returned, not {each!r}.")
                user.note(Exchange("forgot", said[name].text))
                user.provider.forget(name)

    def other_user(self) -> "AgentMemory":
        """Another empty namespace of the same provider, alive at the same time."""
        with self._acting() as user:
            other = user.scenario.new_user()
            return AgentMemory(lambda: other, self._guard)

    @contextlib.contextmanager
    def _acting(self) -> Iterator[User]:
        with self._guard():
            yield self._user()
