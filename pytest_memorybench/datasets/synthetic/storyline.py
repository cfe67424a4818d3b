"""A history's questions, each with the exchanges that answer it and those that only seem to.

The storyline does not depend on the number of sessions, so histories of every size are asked the same questions.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pytest_memorybench.datasets.synthetic.dice import Dice
from pytest_memorybench.datasets.synthetic.wording import Person, TurnPair, about, phrases, reply, statement

COUNTS = {"single-hop": 8, "multi-hop": 6, "temporal": 6, "update": 6, "who-said": 6, "forget": 4, "unanswerable": 4}

_FRIENDS = 6


class Cast:
    """A history's people. Each name, value and (person, topic) is handed out once, so no two statements conflict."""

    def __init__(self, dice: Dice) -> None:
        self._dice = dice
        self._taken: set[tuple[str, str]] = set()
        # What is left of these when the questions are planned belongs to the filler.
        self.names: list[str] = dice.shuffled(phrases()["first_names"].split())
        self.values: dict[str, list[str]] = {
            topic: dice.shuffled(attribute["values"].split()) for topic, attribute in phrases()["attributes"].items()
        }
        self.users = [Person(name, name) for name in (self.names.pop(), self.names.pop())]
        self._friends = [self.newcomer(self.users[n % 2]) for n in range(_FRIENDS)]

    def newcomer(self, known_to: Person) -> Person:
        return Person(self.names.pop(), known_to.name)

    def friends(self, count: int) -> list[Person]:
        return self._dice.shuffled(self._friends)[:count]

    def value(self, topic: str) -> str:
        return self.values[topic].pop()

    def subject(self, topic: str) -> Person:
        """Choose whom a fact is about: mostly a user, since a friend's rare name would make the search easy."""
        return self._claim(topic, self.users if self._dice.chance(0.75) else self._friends)

    def others(self, topic: str, subject: Person) -> list[Person]:
        """Two more people to say the same kind of thing about, one of them in the voice that spoke of `subject`."""
        same_voice = [friend for friend in self._friends if friend.voice == subject.voice]
        return [self._claim(topic, same_voice), self._claim(topic, self.users if self._dice.chance(0.5) else ())]

    def _claim(self, topic: str, preferred: Sequence[Person]) -> Person:
        candidates = [*self._dice.shuffled(preferred), *self._dice.shuffled(self._friends)]
        person = next(person for person in candidates if (person.name, topic) not in self._taken)
        self._taken.add((person.name, topic))
        return person


class Plant(NamedTuple):
    exchange: TurnPair
    part: Literal["evidence", "evidence in the reply", "stale", "distractor"] = "distractor"


@dataclass(frozen=True)
class Thread:
    """One question and all that is said for its sake. No two of its exchanges share a session."""

    category: str
    question: str
    # None where the right reply is to abstain, and for a date, which follows from the evidence's session.
    answer: str | None
    # These are said in this order.
    ordered: Sequence[Plant]
    anywhere: Sequence[Plant]
    traps: tuple[str, ...] = ()


class Storyline:
    def __init__(self, dice: Dice) -> None:
        self._dice = dice
        self.cast = Cast(dice)
        words = phrases()
        self._attributes: Mapping[str, Any] = words["attributes"]
        changing = [topic for topic, attribute in self._attributes.items() if "changes" in attribute]
        updated = dice.shuffled(changing)[: COUNTS["update"]]
        # Every topic is used once before any is used twice, and none three times: its values would run out.
        fresh = [topic for topic in self._attributes if topic not in updated]
        wanted = sum(COUNTS[category] for category in ("single-hop", "multi-hop", "forget", "unanswerable"))
        topics = dice.shuffled([*fresh, *dice.shuffled(self._attributes)][:wanted])
        self.events: list[Mapping[str, Any]] = dice.shuffled(words["events"])[: COUNTS["temporal"]]
        threads = [
            *map(self._update, updated),
            *(self._single_hop(topics.pop()) for _ in range(COUNTS["single-hop"])),
            *(self._forget(topics.pop()) for _ in range(COUNTS["forget"])),
            *(self._unanswerable(topics.pop()) for _ in range(COUNTS["unanswerable"])),
            *(self._multi_hop(topics.pop(), tie) for tie in dice.shuffled(words["relations"])[: COUNTS["multi-hop"]]),
            *map(self._temporal, self.events),
            *map(self._who_said, dice.shuffled(words["choices"])[: COUNTS["who-said"]]),
        ]
        self.threads = dice.shuffled(threads)

    def _single_hop(self, topic: str) -> Thread:
        person, value = self.cast.subject(topic), self.cast.value(topic)
        fact = Plant(self._say(person, topic, "says", value), "evidence")
        return Thread("single-hop", self._ask(topic, person.name), value, [], [fact, *self._distractors(person, topic)])

    def _update(self, topic: str) -> Thread:
        person = self.cast.subject(topic)
        *stale, value = (self.cast.value(topic) for _ in range(2 + self._dice.chance(0.33)))
        chain = [Plant(self._say(person, topic, "says", stale[0]), "stale")]
        chain += [Plant(self._say(person, topic, "changes", old), "stale") for old in stale[1:]]
        chain.append(Plant(self._say(person, topic, "changes", value), "evidence"))
        distractors = self._distractors(person, topic)
        return Thread("update", self._ask(topic, person.name), value, chain, distractors, tuple(stale))

    def _forget(self, topic: str) -> Thread:
        person, value = self.cast.subject(topic), self.cast.value(topic)
        words = phrases()["forgetting"]
        request = self._dice.pick(words["requests"]).format(topic=about(person, self._attributes[topic]["topic"]))
        chain = [
            Plant(self._say(person, topic, "says", value), "stale"),
            Plant(TurnPair(person.voice, request, self._dice.pick(words["replies"]))),
        ]
        return Thread("forget", self._ask(topic, person.name), None, chain, self._distractors(person, topic), (value,))

    def _unanswerable(self, topic: str) -> Thread:
        person = self.cast.subject(topic)
        facts = [(other, self.cast.value(topic)) for other in self.cast.others(topic, person)]
        plants = [Plant(self._say(other, topic, "says", value)) for other, value in facts]
        traps = tuple(value for _, value in facts)
        return Thread(
            "unanswerable", self._ask(topic, person.name), None, [], plants + self._misses(person, topic), traps
        )

    def _multi_hop(self, topic: str, relation: Mapping[str, Any]) -> Thread:
        """Both users have such a person, and the fact is known of both."""
        user, other_user = self._dice.shuffled(self.cast.users)
        person, decoy, value = self.cast.newcomer(user), self.cast.newcomer(other_user), self.cast.value(topic)
        plants = [
            Plant(self._introduce(person, relation), "evidence"),
            Plant(self._say(person, topic, "says", value), "evidence"),
            Plant(self._introduce(decoy, relation)),
            Plant(self._say(decoy, topic, "says", self.cast.value(topic))),
        ]
        return Thread("multi-hop", self._ask(topic, f"{user.name}'s {relation['called']}"), value, [], plants)

    def _temporal(self, event: Mapping[str, Any]) -> Thread:
        topic, offers = event["asks"][0], phrases()["event_offers"]
        person = self.cast.subject(topic)
        plants = [
            Plant(statement(self._dice, person, event["says"], offers), "evidence"),
            Plant(statement(self._dice, person, event["misses"], offers)),
            *(Plant(statement(self._dice, other, event["says"], offers)) for other in self.cast.others(topic, person)),
        ]
        return Thread("temporal", self._dice.pick(event["asks"]).format(who=person.name), None, [], plants)

    def _who_said(self, choice: Mapping[str, Any]) -> Thread:
        """Both users and the assistant each propose something, and the users pass on the ideas of friends."""
        dice, words = self._dice, phrases()["proposals"]
        values = dice.shuffled(choice["values"].split())

        def worded(kind: str, value: str = "", name: str = "") -> str:
            template: str = dice.pick(words[kind])
            return template.format(about=choice["about"], value=value, name=name)

        def told(user: str, text: str) -> TurnPair:
            return TurnPair(user, text, reply(dice, user, words["offers"]))

        first, second = users = self.cast.users
        exchanges = [
            told(first.name, worded("own", values[0])),
            told(second.name, worded("own", values[1])),
            TurnPair(dice.pick(users).name, worded("request"), worded("reply", values[2])),
        ]
        asked = dice.below(3)
        plants = [Plant(exchange) for exchange in exchanges]
        plants[asked] = Plant(exchanges[asked], "evidence in the reply" if asked == 2 else "evidence")
        plants += [
            Plant(told(friend.voice, worded("hearsay", values.pop(), friend.name))) for friend in self.cast.friends(4)
        ]
        question = dice.pick(words["asks"]).format(**choice, who=(first.name, second.name, "the assistant")[asked])
        return Thread("who-said", question, values[asked], [], plants)

    def _distractors(self, person: Person, topic: str) -> list[Plant]:
        """The right person without the fact, and the fact of the wrong people."""
        others = self.cast.others(topic, person)
        facts = [Plant(self._say(other, topic, "says", self.cast.value(topic))) for other in others]
        return facts + self._misses(person, topic)

    def _misses(self, person: Person, topic: str) -> list[Plant]:
        attribute = self._attributes[topic]
        return [
            Plant(statement(self._dice, person, [template], attribute["offers"], self.cast.value(topic)))
            for template in attribute["misses"]
        ]

    def _introduce(self, person: Person, relation: Mapping[str, Any]) -> TurnPair:
        text = self._dice.pick(relation["says"]).format(name=person.name)
        return TurnPair(person.voice, text, reply(self._dice, person.voice))

    def _say(self, person: Person, topic: str, kind: str, value: str) -> TurnPair:
        attribute = self._attributes[topic]
        return statement(self._dice, person, attribute[kind], attribute["offers"], value)

    def _ask(self, topic: str, who: str) -> str:
        template: str = self._dice.pick(self._attributes[topic]["asks"])
        return template.format(who=who)
