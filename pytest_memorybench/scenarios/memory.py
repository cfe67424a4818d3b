"""The memory that the fixture `agent_memory` gives to a test."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from typing import NoReturn

from pytest_memorybench.core.scored import NEEDS_STORE, STORE_CHECKED
from pytest_memorybench.core.types import Memory, Query, Session, Turn
from pytest_memorybench.datasets.synthetic.dice import Dice
from pytest_memorybench.datasets.synthetic.filler import everyday_exchange
from pytest_memorybench.engine.agents import Replied, thread_name, transcript_of
from pytest_memorybench.engine.live_provider import LiveProvider
from pytest_memorybench.engine.row_builder import masked_call
from pytest_memorybench.scenarios.models import ScenarioModels
from pytest_memorybench.scenarios.recalled import CannotTell, Recalled
from pytest_memorybench.scenarios.remnants import quoted_in, remnants
from pytest_memorybench.scenarios.reply import Satisfied, ScenarioReply
from pytest_memorybench.scoring.hits import Hit
from pytest_memorybench.storage.rows import Exchange
from pytest_memorybench.support.credentials import masked
from pytest_memorybench.support.dates import parse_date
from pytest_memorybench.support.errors import UsageError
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
_UNSEEN = "No model call of the agent came through the gateway, and chat() did not return Reply(..., saw=...)"


class Scenario(contextlib.ExitStack):
    """The namespaces of one run of one test, and a transcript of all that they were told and returned."""

    def __init__(
        self,
        open_namespace: Callable[[int], contextlib.AbstractContextManager[LiveProvider]],
        models: ScenarioModels,
        is_recorded: bool,
    ) -> None:
        super().__init__()
        self.transcript: list[Exchange] = []
        self.users: list[User] = []
        self.models, self.is_recorded = models, is_recorded
        # The first turn that a model was shown, though it was forgotten or another user's.
        self.leak: str | None = None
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
        self.is_agent = provider.handle.abilities.chat
        self.latest: datetime | None = None
        self.forgotten: set[str] = set()
        self._number = number
        # What its own `say` returned, and how many turns and questions each of an agent's threads has had.
        self.said: list[Turn] = []
        self.asked: list[str] = []
        self._threads: Counter[str] = Counter()

    def moment(self, on: When) -> datetime:
        if on is None:
            return self.latest + timedelta(days=1) if self.latest else _FIRST_DAY
        if not isinstance(on, str | date):
            raise UsageError(f'on= takes a date, such as "2025-01-05", not {on!r}.')
        try:
            return parse_date(str(on)) if isinstance(on, str | datetime) else datetime.combine(on, time())
        except ValueError as error:
            raise UsageError(f"on=: {error}.") from None

    def add(
        self, moment: datetime, said: Iterable[tuple[str, str, str]], thread: str | None = None
    ) -> tuple[Turn, ...]:
        """Add one session. `said` has each turn's speaker, role and text."""
        name, can = self.scenario.session_id(), self.provider.handle.abilities
        by_chat = can.chat and (thread is not None or not can.add)
        label = _label(thread, f"session {name}")
        ids = (self._next_in(label) if by_chat else f"{name}:{number}" for number in itertools.count(1))
        session = Session(name, moment, tuple(Turn(next(ids), *parts) for parts in said))
        self.latest = max(moment, self.latest or moment)
        if by_chat and thread is not None:
            self.provider.sessions.append(session)
            self.provider.tell(label, Query(transcript_of(session), moment))
        else:
            self.provider.add(session)
        return session.turns

    def tell(self, moment: datetime, texts: Sequence[str], thread: str | None) -> tuple[Turn, ...]:
        """Send an agent each text as a plain message, all in one thread."""
        name = self.scenario.session_id()
        label = _label(thread, f"session {name}")
        turns = tuple(Turn(self._next_in(label), "User", "user", text) for text in texts)
        self.latest = max(moment, self.latest or moment)
        self.provider.sessions.append(Session(name, moment, turns))
        for text in texts:
            step = self.note(Exchange("said", text, time=moment, speaker="User"))
            replied = self.provider.tell(label, Query(text, moment))
            step.reply, step.calls = masked(replied.text), list(map(masked_call, replied.calls))
            self._look_for_leak(replied.saw or ())
        return turns

    def ask(self, query: Query, thread: str | None) -> tuple[Replied, bool]:
        """Put a question to the agent, or else to the answerer. Also return whether the tool calls are known."""
        step, can = self.note(Exchange("asked", query.text, time=query.time)), self.provider.handle.abilities
        context: Sequence[Memory] | None
        if can.chat:
            context = self.provider.context(query) if can.context else None
            label = _label(thread, f"question {len(self.scenario.transcript)}")
            self._next_in(label)
            replied = self.provider.ask(label, query)
        else:
            text, context = self.scenario.models.answer(self.provider, query)
            replied = Replied(text, (), None)
        step.reply, step.calls = masked(replied.text), list(map(masked_call, replied.calls))
        if (saw := context if replied.saw is None else replied.saw) is not None:
            self.note_shown(step, saw)
        # A context stands in for what the model saw, but says nothing of its calls.
        return replied._replace(saw=saw), bool(replied.calls) or replied.saw is not None

    def recall(self, query: Query, k: int) -> list[Memory]:
        """The top k of a search, or else the whole context."""
        step = self.note(Exchange("asked", query.text, time=query.time))
        if self.provider.handle.abilities.search:
            memories = self.provider.search(query, k)[:k]
            step.returned = [Hit(redact(memory.text), memory.sources, memory.time) for memory in memories]
        else:
            self.note_shown(step, memories := self.provider.context(query))
        return memories

    def note_shown(self, step: Exchange, shown: Sequence[Memory]) -> None:
        step.returned, step.unranked = [Hit(masked(each.text), each.sources, each.time) for each in shown], True
        self._look_for_leak(shown)

    def _look_for_leak(self, shown: Sequence[Memory]) -> None:
        scenario = self.scenario
        barred = [
            turn for user in scenario.users for turn in user.said if user is not self or turn.id in self.forgotten
        ]
        if not (barred and shown) or scenario.leak:
            return
        own = [turn.text for each in self.provider.sessions for turn in each.turns if turn.id not in self.forgotten]
        if turn := quoted_in(shown, barred, [*own, *self.asked, *self.provider.handle.shared_texts()]):
            why = "was forgotten" if turn.id in self.forgotten else "was said by another user"
            scenario.leak = f"{one_line(masked(turn.text), 80)!r} {why}, and user {self._number}'s model was shown it."

    def _next_in(self, label: str) -> str:
        """The id of a thread's next turn. `chat` is given no id, so it is one that the agent can work out."""
        self._threads[label] += 1
        return f"{thread_name(self.provider.handle.namespace, label)}:{self._threads[label]}"

    def check_store(self) -> None:
        """Note the memories that still hold a forgotten turn's fact, if the provider lists its store."""
        scenario, provider = self.scenario, self.provider
        if not (self.forgotten and provider.handle.abilities.memories) or scenario.store_fault:
            return
        scenario.tags.add(STORE_CHECKED)
        asked = {text for user in scenario.users for text in user.asked}
        found = remnants(provider.memories(), provider.sessions, self.forgotten, asked, provider.handle.shared_texts())
        lines = []
        for memory, clause, turn in itertools.islice(found, _MOST_QUOTED):
            quoted = _around(redact(memory.text), redact(clause))
            self.note(Exchange("kept", quoted))
            lines.append(f"{one_line(redact(turn.text), 80)!r} was forgotten, and the store still holds {quoted!r}.")
        scenario.store_fault = "\n".join(lines) or None

    def note(self, step: Exchange) -> Exchange:
        self.asked += [step.text] * (step.kind == "asked")
        step.user, step.text = self._number, masked(step.text) if self.is_agent else redact(step.text)
        self.scenario.transcript.append(step)
        return step


class AgentMemory:
    """An empty memory of one provider. A date is text such as `"2025-01-05"`; without one, a day has passed."""

    def __init__(self, user: Callable[[], User], guard: Callable[[], contextlib.AbstractContextManager[None]]) -> None:
        self._user = user
        self._guard = guard

    def __repr__(self) -> str:
        return "<agent_memory>"

    def say(
        self, *texts: str, on: When = None, speaker: str | None = None, role: str = "user", thread: str | None = None
    ) -> tuple[Turn, ...]:
        """Add one session of these turns, and return the turns. The speaker is named after the role unless given.

        An agent gets a user's texts as plain messages, unless the speaker is named. They are in a new thread, or
        in the one of this name.
        """
        __tracebackhide__ = True
        with self._acting() as user:
            if not texts or not all(isinstance(text, str) for text in texts):
                raise UsageError('say() takes one or more texts: say("I live on Elm Street.", on="2025-01-05").')
            if role not in ("user", "assistant"):
                raise UsageError(f'role= is "user" or "assistant", not {role!r}. Put a name in speaker=.')
            moment, name = user.moment(on), speaker or role.capitalize()
            if user.is_agent and (speaker, role) == (None, "user"):
                turns = user.tell(moment, texts, thread)
            else:
                for text in texts:
                    user.note(Exchange("said", text, time=moment, speaker=name))
                turns = user.add(moment, [(name, role, text) for text in texts], thread)
            user.said += turns
            return turns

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
        """Search, once all is searchable. Without a search it is the context; on an agent, `ask(text).saw`."""
        with self._acting() as user:
            query, can = _query("recall", text, k, user.moment(on)), user.provider.handle.abilities
            if not can.chat:
                return Recalled(text, user.recall(query, k), None if can.search else self._skip)
        return self.ask(text, on).saw

    def ask(self, text: str, on: When = None, thread: str | None = None) -> ScenarioReply:
        """Ask for a reply, in a new thread or the one of this name. Without `chat`, the answerer writes it."""
        with self._acting() as user:
            if not isinstance(text, str) or not text.strip():
                raise UsageError('ask() takes a text: ask("Book me a taxi home.").')
            replied, calls_are_known = user.ask(Query(text, user.moment(on)), thread)

        def judge(criterion: str) -> Satisfied:
            with self._guard():
                verdict = user.scenario.models.judge(text, replied.text, criterion)
                user.note(Exchange("judged", criterion, reply=f"{'met' if verdict else 'not met'}. {verdict.reason}"))
                return verdict

        no_calls = (
            f"{_UNSEEN}, so its tool calls are not known." if user.is_agent else "Only an agent's chat() calls tools."
        )
        no_view = f"{_UNSEEN}, so what it saw is not known." if user.is_agent else "What answer() saw is not known."
        saw = no_view if replied.saw is None else Recalled(text, replied.saw, self._skip)
        return ScenarioReply(replied.text, replied.calls if calls_are_known else no_calls, saw, judge, self._skip)

    def revealed(self, text: str, k: int = 10, on: When = None) -> Recalled:
        """All that a question brings out, by every method that the provider has: for a fact that must not leak.

        That is its search, its context and its `answer()`, and an agent's reply, tool calls and what it was shown.
        """
        with self._acting() as user:
            query, can = _query("revealed", text, k, user.moment(on)), user.provider.handle.abilities
            found = user.recall(query, k) if can.search or can.context else []
            found += user.ask(query, None)[0].everything() if can.chat else []
            if more := user.provider.other_replies("", query, of_context=can.search, of_chat=False):
                step = user.note(Exchange("asked", text, time=query.time))
                step.reply = masked(more[-1].text) if can.answer else None
                if can.search and can.context:
                    user.note_shown(step, more[: len(more) - can.answer])
            return Recalled(text, [*found, *more], self._skip)

    def forget(self, turn: Turn | str | Iterable[Turn]) -> None:
        """Have the provider forget a turn, or all that one `say` returned. The test is skipped if it cannot.

        If the provider has `memories()` and one of them still holds the fact, the test fails at its end.
        """
        with self._acting() as user:
            if not user.provider.handle.abilities.forget:
                raise CannotTell("The provider has no forget(turn_id).")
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
                raise CannotTell("The provider has no memories().")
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

    def _skip(self, reason: str) -> NoReturn:
        with self._guard():
            raise CannotTell(reason)

    @contextlib.contextmanager
    def _acting(self) -> Iterator[User]:
        with self._guard():
            yield self._user()


def _query(method: str, text: str, k: int, moment: datetime) -> Query:
    if not isinstance(text, str) or type(k) is not int or k < 1:
        raise UsageError(f'{method}() takes a text and a k from 1: {method}("Where do I live?", k=10).')
    return Query(text, moment)


def _label(thread: str | None, new: str) -> str:
    """The label of the thread that a test names, or else of a new one."""
    if thread is not None and not (isinstance(thread, str) and thread):
        raise UsageError(f'thread= takes a name, such as "trip", not {thread!r}.')
    return new if thread is None else f"named {thread}"


def _around(text: str, clause: str) -> str:
    """The text on one line. A long one is shown from this clause on."""
    start = max(text.find(clause), 0) if len(text) > _QUOTED_WIDTH else 0
    return one_line("... " * (start > 0) + text[start:], _QUOTED_WIDTH)
