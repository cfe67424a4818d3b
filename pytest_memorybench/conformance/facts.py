"""What a provider under test is told. Each fact holds a made-up name, which any paraphrase of it has to keep."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from pytest_memorybench.core.provider import USERS
from pytest_memorybench.core.types import Memory, Session, Turn

_ANIMALS = (
    "otter parrot ferret tortoise hamster goat donkey lizard rabbit pigeon spider horse "
    "snake hedgehog frog goose llama beetle owl pig crab squirrel peacock snail "
    "camel turkey lobster swan badger sheep penguin monkey falcon zebra octopus bison"
)
_ENDINGS = ("lira", "dunk", "vesh", "mopo", "gant", "zibu")
_STARTS = ("Bo", "Ka", "Ti", "Nu", "Fe", "Ru")
_NAMES = [start + end for end in _ENDINGS for start in _STARTS]
_PET_ENDINGS = ("pelko", "xari", "drumi", "wenzo", "jolt", "quill", "smik", "harno")
_FIRST_DAY = datetime(2023, 1, 9, 12)
_BETWEEN_SESSIONS = timedelta(days=10)
_SMALL_TALK = (
    "The train was late again this morning.",
    "It rained until well after lunch.",
    "The corner shop has changed its hours.",
    "There was a long queue at the post office.",
    "The evenings are getting lighter.",
)

ASKED_AT = _FIRST_DAY + 9 * _BETWEEN_SESSIONS
# Every fact answers it equally well.
BROAD_QUESTION = "What is Mira's pet called?"


@dataclass(frozen=True)
class Fact:
    animal: str
    name: str

    @property
    def statement(self) -> str:
        return f"My pet {self.animal} is called {self.name}."

    @property
    def question(self) -> str:
        return f"What is Mira's pet {self.animal} called?"

    def is_in(self, memories: Sequence[Memory]) -> bool:
        return self.mentions(memories) > 0

    def mentions(self, memories: Sequence[Memory]) -> int:
        return sum(_plain(memory.text).count(_plain(self.name)) for memory in memories)


FACTS = tuple(Fact(animal, name) for animal, name in zip(_ANIMALS.split(), _NAMES, strict=True))
PETS = tuple(fact.animal for fact in FACTS[: len(_PET_ENDINGS)])


def pet_of(user: str, pet: str) -> Fact:
    """Every user has the same kinds of pet under other names, so one question finds its own fact and any leak."""
    return Fact(pet, _STARTS[USERS.index(user)] + _PET_ENDINGS[PETS.index(pet)])


def crowd(pet: str, size: int) -> list[Fact]:
    """Up to 150 facts about this kind of pet, under names that no user's own pet has."""
    return [Fact(pet, f"Zo{vowel}{name.lower()}") for vowel in "aeiou" for name in _NAMES[:30]][:size]


def session(number: int, texts: Sequence[str], *, dated: bool = True) -> Session:
    """The session of this number, from 1, in which Mira says these texts."""
    turns = tuple(Turn(f"D{number}:{place}", "Mira", "user", text) for place, text in enumerate(texts, 1))
    return Session(f"D{number}", _FIRST_DAY + (number - 1) * _BETWEEN_SESSIONS if dated else None, turns)


def history(sessions: int, turns: int, facts: Sequence[Fact] = FACTS, *, dated: bool = True) -> tuple[Session, ...]:
    """Sessions that state the first facts in order, one in each turn."""
    statements = [fact.statement for fact in facts]
    return tuple(session(n + 1, statements[n * turns : (n + 1) * turns], dated=dated) for n in range(sessions))


def small_talk(characters: int) -> str:
    """At least this much text that holds no fact."""
    text, count = "", 0
    while len(text) < characters:
        text += f"{_SMALL_TALK[count % len(_SMALL_TALK)]} "
        count += 1
    return text


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
