"""A history's questions, each with the exchanges that answer it and those that only seem to.

The plan does not depend on the number of sessions, so histories of every size are asked the same questions.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pytest_memorybench.datasets.synthetic.cast import Cast
from pytest_memorybench.datasets.synthetic.dice import Dice
from pytest_memorybench.datasets.synthetic.wording import Exchange, Person, about, phrases, reply, statement

COUNTS = {"single-hop": 8, "multi-hop": 6, "temporal": 6, "update": 6, "who-said": 6, "forget": 4, "unanswerable": 4}


class Plant(NamedTuple):
    exchange: Exchange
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


class Plan:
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
        threads = [
            *map(self._update, updated),
            *(self._single_hop(topics.pop()) for _ in range(COUNTS["single-hop"])),
            *(self._forget(topics.pop()) for _ in range(COUNTS["forget"])),
            *(self._unanswerable(topics.pop()) for _ in range(COUNTS["unanswerable"])),
            *(self._multi_hop(topics.pop(), tie) for tie in dice.shuffled(words["relations"])[: COUNTS["multi-hop"]]),
            *map(self._temporal, dice.shuffled(words["events"])[: COUNTS["temporal"]]),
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
            Plant(Exchange(person.voice, request, self._dice.pick(words["replies"]))),
        ]
        return Thread("forget", self._ask(topic, person.name), None, chain, self._distractors(person, topic), (value,))

    def _unanswerable(self, topic: str) -> Thread:
        person, trap = self.cast.subject(topic), self.cast.value(topic)
        distractors = [self._miss(person, topic), Plant(self._say(self.cast.other(topic), topic, "says", trap))]
        return Thread("unanswerable", self._ask(topic, person.name), None, [], distractors, (trap,))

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
            Plant(statement(self._dice, self.cast.other(topic), event["says"], offers)),
        ]
        return Thread("temporal", self._dice.pick(event["asks"]).format(who=person.name), None, [], plants)

    def _who_said(self, choice: Mapping[str, Any]) -> Thread:
        """Both users and the assistant each propose something, and a user passes on a fourth idea."""
        dice, words = self._dice, phrases()["proposals"]
        values = dice.shuffled(choice["values"].split())

        def worded(kind: str, value: str = "", name: str = "") -> str:
            template: str = dice.pick(words[kind])
            return template.format(about=choice["about"], value=value, name=name)

        first, second = users = self.cast.users
        exchanges = [
            Exchange(first.name, worded("own", values[0]), reply(dice, words["offers"])),
            Exchange(second.name, worded("own", values[1]), reply(dice, words["offers"])),
            Exchange(dice.pick(users).name, worded("request"), worded("reply", values[2])),
        ]
        asked = dice.below(3)
        plants = [Plant(exchange) for exchange in exchanges]
        plants[asked] = Plant(exchanges[asked], "evidence in the reply" if asked == 2 else "evidence")
        friend = self.cast.friend()
        plants.append(Plant(Exchange(friend.voice, worded("hearsay", values[3], friend.name), reply(dice))))
        question = dice.pick(words["asks"]).format(**choice, who=(first.name, second.name, "the assistant")[asked])
        return Thread("who-said", question, values[asked], [], plants)

    def _distractors(self, person: Person, topic: str) -> list[Plant]:
        """The right person without the fact, and the fact of the wrong person."""
        other = self._say(self.cast.other(topic), topic, "says", self.cast.value(topic))
        return [self._miss(person, topic), Plant(other)]

    def _miss(self, person: Person, topic: str) -> Plant:
        return Plant(self._say(person, topic, "misses", self.cast.value(topic)))

    def _introduce(self, person: Person, relation: Mapping[str, Any]) -> Exchange:
        return Exchange(person.voice, self._dice.pick(relation["says"]).format(name=person.name), reply(self._dice))

    def _say(self, person: Person, topic: str, kind: str, value: str) -> Exchange:
        attribute = self._attributes[topic]
        return statement(self._dice, person, attribute[kind], attribute["offers"], value)

    def _ask(self, topic: str, who: str) -> str:
        template: str = self._dice.pick(self._attributes[topic]["asks"])
        return template.format(who=who)
