"""Two extractors that turn a session into short facts in the third person, and the store that holds such facts.

A fact is a `Turn`: its speaker is whom it is about, and its text is all that is stored.
"""

import functools
import json
import os
import re
from dataclasses import replace
from pathlib import Path

from benchmarks.mutations.rewriting import paraphrasing, sentences
from pytest_memorybench import Memory, Query, Session, Turn
from pytest_memorybench.providers.keywords import KeywordIndex

_OPENING = re.compile(r"^(?:(?:oh|wow|hey|hi|yeah|yes|yep|well|thanks|so|and|but|anyway|btw)\b\W*)+", re.IGNORECASE)
_LEAST_WORDS = 6


class FactStore:
    """Searches facts by keyword. As in hosted mem0, a fact has its date and no sources."""

    def __init__(self, namespace: str) -> None:
        self.held: list[Memory] = []
        self._index: KeywordIndex | None = None

    def add(self, session: Session) -> None:
        self.replace_all([*self.held, *(Memory(fact.text, time=session.time) for fact in session.turns)])

    def replace_all(self, memories: list[Memory]) -> None:
        self.held, self._index = memories, None

    def memories(self) -> list[Memory]:
        return list(self.held)

    def ready(self) -> None:
        self._index = self._index or KeywordIndex([memory.text for memory in self.held])

    def search(self, query: Query, k: int) -> list[Memory]:
        self.ready()
        return [self.held[number] for number in self._index.best(query.text, k)]


def by_rule(session: Session) -> list[Turn]:
    """A fact for each statement that is not very short. Questions are left out, and some words are swapped."""
    facts = []
    for sentence in sentences(session)[0].turns:
        said = _OPENING.sub("", sentence.text).rstrip(".! ")
        if len(said.split()) >= _LEAST_WORDS and not said.endswith("?"):
            text = _in_third_person(said, sentence.speaker, _listener(session, sentence))
            text = paraphrasing(1)(replace(sentence, text=text)).text.replace(" reportedly", "")
            opening = "" if text.startswith(sentence.speaker) else f"{sentence.speaker} said that "
            facts.append(replace(sentence, text=f"{opening}{text}."))
    return facts


def observed(session: Session) -> list[Turn]:
    """LoCoMo's own observations of these turns, which a model wrote."""
    return [replace(turn, text=text) for turn in session.turns for text in _observations(turn)]


def _listener(session: Session, turn: Turn) -> str:
    return next((other.speaker for other in session.turns if other.speaker != turn.speaker), "the listener")


def _in_third_person(text: str, speaker: str, listener: str) -> str:
    endings = {"": "", "'m": " is", "'re": " is", "'ve": " has", "'ll": " will", "'d": " would"}
    people = {f"i{short}": speaker + long for short, long in endings.items()}
    people |= {f"you{short}": listener + long for short, long in endings.items()}
    people |= {"my": f"{speaker}'s", "me": "them", "your": f"{listener}'s", "am": "is", "we": "they", "our": "their"}
    text = re.sub(r"[A-Za-z']+", lambda word: people.get(word[0].lower(), word[0]), text.replace("’", "'"))
    return text if text.startswith((speaker, listener)) else text[0].lower() + text[1:]


def _observations(turn: Turn) -> list[str]:
    # Every conversation has a turn of this id.
    known = _observations_by_turn().get((turn.id, turn.speaker), ())
    return [text for said, text in known if turn.text.startswith(said)]


@functools.cache
def _observations_by_turn() -> dict[tuple[str, str], list[tuple[str, str]]]:
    """By a turn's id and speaker: what it says, and an observation whose first source it is."""
    data = Path(os.environ.get("MEMORYBENCH_DATA", ".memorybench/data"))
    found: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for raw in json.loads((data / "locomo" / "locomo10.json").read_bytes()):
        turns = {t["dia_id"]: t for part in raw["conversation"].values() if isinstance(part, list) for t in part}
        for by_speaker in raw["observation"].values():
            for text, sources in (pair for pairs in by_speaker.values() for pair in pairs):
                turn = turns[re.findall(r"D\d+:\d+", str(sources))[0]]
                found.setdefault((turn["dia_id"], turn["speaker"]), []).append((turn["text"].strip(), text))
    return found
