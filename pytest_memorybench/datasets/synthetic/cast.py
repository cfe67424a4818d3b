"""Who is in a history, and which facts about them are taken."""

from collections.abc import Sequence

from pytest_memorybench.datasets.synthetic.dice import Dice
from pytest_memorybench.datasets.synthetic.wording import Person, phrases

_FRIENDS = 6


class Cast:
    """Hands out each name, each value and each (person, topic) once, so that no two statements can conflict."""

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
