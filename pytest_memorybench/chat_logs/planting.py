"""Putting facts of known truth among real turns, each with near misses, and half of them with an update.

The facts are about invented people. What a user really said of their own home or job therefore cannot contradict one.
"""

import heapq
import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from pytest_memorybench.chat_logs.messages import ASSISTANT, USER
from pytest_memorybench.chat_logs.output import ChatQuestion, ChatSession, ChatTurn, Conversation
from pytest_memorybench.datasets.synthetic.dice import Dice
from pytest_memorybench.datasets.synthetic.wording import Person, about, dressed, phrases, reply
from pytest_memorybench.support.errors import UsageError

# Few, so that a name alone does not find a fact.
_PEOPLE = 6
_TAG = "planted"


def plant(conversations: Sequence[Conversation], facts: int, seed: int) -> Callable[[], None]:
    """Add the questions of this many facts, shared out in proportion to the conversations' turns.

    Returns the function that inserts the facts' turns.
    """
    sizes = [len(conversation.turns()) for conversation in conversations]
    waiting = [(-float(size), n) for n, size in enumerate(sizes)]
    heapq.heapify(waiting)
    plots: dict[int, _Plot] = {}
    planted = 0
    while planted < facts:
        if not waiting:
            raise UsageError(f"These logs have room for {planted:,} planted facts. Lower --plant, or add more logs.")
        _, n = heapq.heappop(waiting)
        if n not in plots:
            plots[n] = _Plot(
                conversations[n], Dice(seed, conversations[n].id, "plant"), update_first=len(plots) % 2 == 0
            )
        if plots[n].add_fact():
            planted += 1
            heapq.heappush(waiting, (-sizes[n] / (plots[n].facts + 1), n))

    def insert() -> None:
        for plot in plots.values():
            plot.insert()

    return insert


class _Plot:
    """One conversation's facts. Each value, and each pair of a person and a topic, is used once."""

    def __init__(self, conversation: Conversation, dice: Dice, update_first: bool) -> None:
        self._conversation, self._dice, self._update_first = conversation, dice, update_first
        self._attributes = phrases()["attributes"]
        said = " ".join({word for turn in conversation.turns() for word in re.findall(r"\w+", turn.text.casefold())})

        def unsaid(words: str) -> list[str]:
            return dice.shuffled(word for word in words.split() if word.casefold().removesuffix("s") not in said)

        names = [*unsaid(phrases()["first_names"]), *unsaid(phrases()["surnames"])][:_PEOPLE]
        self._people = {topic: dice.shuffled(names) for topic in self._attributes}
        self._values = {topic: unsaid(attribute["values"]) for topic, attribute in self._attributes.items()}
        self._gaps = [_gaps(session) for session in conversation.sessions]
        # By session and gap, each exchange with its rank in that gap.
        self._exchanges: dict[int, dict[int, list[tuple[float, list[ChatTurn]]]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self.facts = 0

    def add_fact(self) -> bool:
        """False if every topic is used up."""
        dice = self._dice
        wanted = 1 + dice.chance(0.33) if (self.facts % 2 == 0) == self._update_first else 0
        for updates in (wanted, 0):
            if topics := [topic for topic in dice.shuffled(self._attributes) if self._has_room(topic, updates)]:
                self._add(max(topics, key=lambda topic: len(self._people[topic])), updates)
                self.facts += 1
                return True
        return False

    def insert(self) -> None:
        for number, gaps in self._exchanges.items():
            for gap in sorted(gaps, reverse=True):
                exchanges = sorted(gaps[gap], key=lambda ranked: ranked[0])
                self._conversation.sessions[number].turns[gap:gap] = [turn for _, turns in exchanges for turn in turns]

    def _has_room(self, topic: str, updates: int) -> bool:
        attribute = self._attributes[topic]
        enough = len(self._people[topic]) >= 2 and len(self._values[topic]) >= 2 + updates + len(attribute["misses"])
        return enough and (not updates or "changes" in attribute)

    def _add(self, topic: str, updates: int) -> None:
        attribute, values, dice = self._attributes[topic], self._values[topic], self._dice
        subject, other = self._people[topic].pop(), self._people[topic].pop()
        chain = []
        for step, place in enumerate(self._places(updates + 1)):
            template, value = dice.pick(attribute["changes" if step else "says"]), values.pop()
            chain.append((self._say(place, topic, subject, template, value), value))
        # The other person's fact is worded like the evidence, so that wording does not single out the answer.
        near = [(other, dice.pick(attribute["changes" if updates else "says"]))]
        for person, template in [*near, *((subject, miss) for miss in attribute["misses"])]:
            self._say(self._places(1)[0], topic, person, template, values.pop())
        *stale, (evidence, answer) = chain
        question = dice.pick(attribute["asks"]).format(who=subject)
        category = "update" if updates else "single-hop"
        self._conversation.questions.append(ChatQuestion(question, answer, category, evidence, _TAG, stale))

    def _places(self, count: int) -> list[tuple[int, int, float]]:
        """In order, and in different sessions where there are enough: each a session, a gap and a rank in it."""
        dice, sessions = self._dice, len(self._gaps)
        chosen: list[int] = []
        while len(chosen) < count:
            if (number := dice.below(sessions)) not in chosen or len(chosen) >= sessions:
                chosen.append(number)
        return sorted((number, dice.pick(self._gaps[number]), dice.fraction()) for number in chosen)

    def _say(self, place: tuple[int, int, float], topic: str, name: str, template: str, value: str) -> ChatTurn:
        said = ChatTurn(USER, dressed(self._dice, about(Person(name, ""), template, value), opens_session=False))
        # The user's name is not known, so the reply does without it.
        replied = ChatTurn(ASSISTANT, reply(self._dice, "", self._attributes[topic]["offers"]).replace(", .", "."))
        session, gap, rank = place
        self._exchanges[session][gap].append((rank, [said, replied]))
        return said


def _gaps(session: ChatSession) -> list[int]:
    """Where an exchange can go without parting a real question from its reply."""
    roles = [ASSISTANT, *(turn.role for turn in session.turns), USER]
    return [n for n in range(len(roles) - 1) if (roles[n], roles[n + 1]) == (ASSISTANT, USER)]
