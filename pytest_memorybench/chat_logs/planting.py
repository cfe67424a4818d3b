"""Putting facts of known truth into real chats, each with near misses, and half of them with an update.

Most stand inside real turns, and more often in long ones, so a store that loses real text loses facts with it.
A fact is the user's own only on a topic that the user never brings up, so that nothing real contradicts it. The others
are about invented people.
"""

import bisect
import heapq
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from pytest_memorybench.chat_logs.messages import ASSISTANT, USER
from pytest_memorybench.chat_logs.output import ChatQuestion, ChatSession, ChatTurn, Conversation
from pytest_memorybench.datasets.synthetic.dice import Dice
from pytest_memorybench.datasets.synthetic.wording import Person, about, capitalised, dressed, phrases, reply
from pytest_memorybench.support.errors import UsageError

# Few, so that a name alone does not find a fact.
_PEOPLE = 6
_TAG = "planted"
# The name that stands for the user.
_ME = ""
# For fact after fact: whom it is about, and whose real turns hold it. With None, it gets exchanges of its own.
_KINDS = ((_ME, USER), (None, ASSISTANT), (_ME, USER), (None, USER), (_ME, None))
# The words that show that a user has spoken of a topic.
_CUES = {
    "home": "live lives living moved moving city town village address based hometown",
    "employer": "work working job employer employed company firm boss",
    "car": "car drive driving vehicle",
    "instrument": "instrument guitar piano drums band orchestra",
    "language": "language learning speak fluent",
    "sport": "sport exercise gym training football soccer tennis running swimming yoga",
    "drink": "drink beverage coffee tea beer wine",
    "bank": "bank banking savings debit",
    "locker": "locker padlock",
    "doctor": "doctor dr gp physician",
    "bedroom": "bedroom",
    "craft": "craft hobby hobbies pastime knitting sewing pottery",
    "allergy": "allergy allergies allergic intolerant",
    "birthplace": "born birthplace hometown native",
    "degree": "degree university college studied graduated major",
    "dog": "dog puppy pet cat",
    "fear": "afraid fear phobia scared terrified",
    "collection": "collect collecting collection collector",
    "tattoo": "tattoo",
    "charity": "charity donate donation volunteer",
}
_ASKED_OF_ME = (("{who}'s", "my"), ("does {who}", "do I"), ("is {who}", "am I"), ("was {who}", "was I"))
_SENTENCE_START = re.compile(r"(?<=[a-z]{3}[.!?])\s+(?=[A-Z])")
# A turn has room for two statements, and one more for each stretch of this many characters.
_CHARS_A_STATEMENT = 500
# Past this length a turn is chosen no more often, so that one pasted file does not take every fact.
_LONG_CHARS = 4000
_TRIES = 20


class _Place(NamedTuple):
    """Before a session's turn, or inside it. `rank` orders the statements that share a place."""

    session: int
    turn: int
    inside: bool
    rank: float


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
        turns = conversation.turns()
        typed = {word for turn in turns if turn.role == USER for word in re.findall(r"\w+", turn.text.casefold())}
        typed |= {word.removesuffix("s") for word in typed}
        self._my_topics = {
            topic
            for topic, cues in _CUES.items()
            if typed.isdisjoint(f"{cues} {self._attributes[topic]['values']}".casefold().split())
        }
        self._hosts = {role: _Hosts(conversation, role) for role in (USER, ASSISTANT)}
        # By real turn, the topic, rank and text of each statement that goes into it.
        self._inside: dict[ChatTurn, list[tuple[str, float, str]]] = defaultdict(list)
        self.facts = 0

    def add_fact(self) -> bool:
        """Plant one fact. Return False if no topic is left."""
        dice = self._dice
        wanted = 1 + dice.chance(0.33) if (self.facts % 2 == 0) == self._update_first else 0
        subject, host = _KINDS[self.facts % len(_KINDS)]
        for updates in (wanted, 0):
            if topics := [topic for topic in dice.shuffled(self._attributes) if self._has_room(topic, updates)]:
                mine = [topic for topic in topics if topic in self._my_topics and subject == _ME]
                topic = max(mine or topics, key=lambda topic: len(self._people[topic]))
                self._my_topics.difference_update([topic] if mine else [])
                self._add(topic, _ME if mine else self._people[topic].pop(), host, updates)
                self.facts += 1
                return True
        return False

    def insert(self) -> None:
        quoted = {question.evidence for question in self._conversation.questions if question.quote}
        for turn, statements in self._inside.items():
            turn.text = _with_statements(turn.text, [each[1:] for each in statements], keep_whole=turn in quoted)
        for number, gaps in self._exchanges.items():
            for gap in sorted(gaps, reverse=True):
                exchanges = sorted(gaps[gap], key=lambda ranked: ranked[0])
                self._conversation.sessions[number].turns[gap:gap] = [turn for _, turns in exchanges for turn in turns]

    def _has_room(self, topic: str, updates: int) -> bool:
        attribute = self._attributes[topic]
        enough = len(self._people[topic]) >= 2 and len(self._values[topic]) >= 2 + updates + len(attribute["misses"])
        return enough and (not updates or "changes" in attribute)

    def _add(self, topic: str, subject: str, host: str | None, updates: int) -> None:
        attribute, values, dice = self._attributes[topic], self._values[topic], self._dice
        other = self._people[topic].pop()
        places: list[_Place] = []
        for _ in range(updates + 1):
            places.append(self._place(topic, host, places))
        chain = []
        for step, place in enumerate(sorted(places)):
            template, value = self._template(attribute["changes" if step else "says"]), values.pop()
            chain.append((self._say(place, topic, subject, template, value), value))
        # The other person's fact is worded like the evidence, so that wording does not single out the answer.
        near = [(other, self._template(attribute["changes" if updates else "says"]))]
        for person, template in [*near, *((subject, miss) for miss in attribute["misses"])]:
            self._say(self._place(topic, host, ()), topic, person, template, values.pop())
        *stale, (evidence, answer) = chain
        question = dice.pick(_asked_of_me(attribute["asks"]) if subject == _ME else attribute["asks"])
        category = "update" if updates else "single-hop"
        asked = ChatQuestion(question.format(who=subject), answer, category, evidence, _TAG, stale)
        self._conversation.questions.append(asked)

    def _template(self, templates: Sequence[str]) -> str:
        """Often the first, which is in the question's words: a fact that no search finds cannot show a loss."""
        return templates[0] if self._dice.chance(0.5) else self._dice.pick(templates)

    def _place(self, topic: str, host: str | None, earlier: Collection[_Place]) -> _Place:
        """Inside a turn of the role `host` if one has room, and in another session than `earlier` if there is one."""
        dice, sessions = self._dice, self._conversation.sessions
        avoided = {place.session for place in earlier} if len(earlier) < len(sessions) else set()
        for number, n in self._hosts[host].picks(dice) if host else ():
            turn = sessions[number].turns[n]
            topics = [statement[0] for statement in self._inside.get(turn, ())]
            is_free = topic not in topics and all(place[:3] != (number, n, True) for place in earlier)
            if is_free and number not in avoided and len(topics) < 2 + len(turn.text) // _CHARS_A_STATEMENT:
                return _Place(number, n, True, dice.fraction())
        while (number := dice.below(len(sessions))) in avoided:
            pass
        return _Place(number, dice.pick(self._gaps[number]), False, dice.fraction())

    def _say(self, place: _Place, topic: str, name: str, template: str, value: str) -> ChatTurn:
        sentence = about(Person(name, _ME), template, value)
        text = dressed(self._dice, sentence, opens_session=False)
        if place.inside:
            turn = self._conversation.sessions[place.session].turns[place.turn]
            self._inside[turn].append((topic, place.rank, text if turn.role == USER else capitalised(sentence)))
            return turn
        said = ChatTurn(USER, text)
        # The user's name is not known, so the reply does without it.
        replied = ChatTurn(ASSISTANT, reply(self._dice, "", self._attributes[topic]["offers"]).replace(", .", "."))
        self._exchanges[place.session][place.turn].append((place.rank, [said, replied]))
        return said


class _Hosts:
    """The real turns of one role, to be picked in proportion to their length."""

    def __init__(self, conversation: Conversation, role: str) -> None:
        lengths = {
            (number, n): min(len(turn.text), _LONG_CHARS)
            for number, session in enumerate(conversation.sessions)
            for n, turn in enumerate(session.turns)
            if turn.role == role
        }
        self._places, self._ends = list(lengths), list(itertools.accumulate(lengths.values()))

    def picks(self, dice: Dice) -> Iterator[tuple[int, int]]:
        """Some, each as its session's number and its own."""
        for _ in range(_TRIES if self._places else 0):
            yield self._places[bisect.bisect(self._ends, dice.below(self._ends[-1]))]


def _asked_of_me(questions: Sequence[str]) -> list[str]:
    """The questions in the first person, where a change of one or two words gives that."""
    for third, first in _ASKED_OF_ME:
        questions = [question.replace(third, first) for question in questions]
    return [question for question in questions if "{who}" not in question]


def _with_statements(text: str, statements: Sequence[tuple[float, str]], keep_whole: bool) -> str:
    """Each statement goes between two sentences, as far in as its rank says. Code and quoted turns are not parted."""
    inner = [] if keep_whole or "```" in text else [found.end() for found in _SENTENCE_START.finditer(text)]
    offsets = [0, *inner, len(text)]
    gap = " " if text.endswith((".", "!", "?")) and "```" not in text else "\n"
    for rank, statement in sorted(statements, reverse=True):
        at = offsets[int(rank * len(offsets))]
        if at == offsets[-1]:
            text = f"{text[:at]}{gap}{statement}{text[at:]}"
        else:
            text = f"{text[:at]}{statement}{' ' if at else gap}{text[at:]}"
    return text


def _gaps(session: ChatSession) -> list[int]:
    """Where an exchange can go without parting a real question from its reply."""
    roles = [ASSISTANT, *(turn.role for turn in session.turns), USER]
    return [n for n in range(len(roles) - 1) if (roles[n], roles[n + 1]) == (ASSISTANT, USER)]
