"""Turning the templates of phrases.yaml into sentences. Planted facts and filler are worded by the same code."""

import functools
import re
from collections.abc import Mapping, Sequence
from importlib import resources
from typing import Any, NamedTuple

import yaml

from pytest_memorybench.datasets.synthetic.dice import Dice

ASSISTANT = "Assistant"
_AGREEMENT = re.compile(r"\[(\w+)\|(\w+)\]")


class Person(NamedTuple):
    name: str
    # The user who talks about this person. Users talk about themselves.
    voice: str


class TurnPair(NamedTuple):
    """A user's turn and the assistant's reply, before they have a place in a session."""

    speaker: str
    # Without its capital, so that a lead-in can precede it. `{when}` waits for the session's date.
    text: str
    reply: str


@functools.cache
def phrases() -> Mapping[str, Any]:
    text = resources.files(__package__).joinpath("phrases.yaml").read_text(encoding="utf-8")
    loaded: Mapping[str, Any] = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return loaded


def about(person: Person, template: str, value: str = "") -> str:
    """The template in the first person for a user, and in the third for anyone else."""
    return _inflected(template, person.name == person.voice).format(name=person.name, value=value, when="{when}")


def statement(dice: Dice, person: Person, templates: Sequence[str], offers: Sequence[str], value: str = "") -> TurnPair:
    return TurnPair(person.voice, about(person, dice.pick(templates), value), reply(dice, person.voice, offers))


def reply(dice: Dice, user: str, offers: Sequence[str] = ()) -> str:
    """The assistant's reply. It never repeats a value, so a fact is in exactly one turn."""
    acknowledgement: str = dice.pick(phrases()["acknowledgements"]).format(user=user)
    return f"{acknowledgement} {dice.pick(offers)}" if offers and dice.chance(0.8) else acknowledgement


def dressed(dice: Dice, text: str, opens_session: bool) -> str:
    """A whole turn: the sentence, with the greeting or aside that people put around one."""
    words = phrases()
    if opens_session:
        return f"{dice.pick(words['greetings'])} {capitalised(text)}"
    if dice.chance(0.4):
        return f"{dice.pick(words['lead_ins'])} {text}"
    return capitalised(text)


def capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


@functools.cache
def _inflected(template: str, first_person: bool) -> str:
    forms = ("I", "me", "my") if first_person else ("{name}", "{name}", "{name}'s")
    for marker, form in zip(("{I}", "{me}", "{my}"), forms, strict=True):
        template = template.replace(marker, form)
    return _AGREEMENT.sub(r"\1" if first_person else r"\2", template)
