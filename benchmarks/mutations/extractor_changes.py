"""An extractor's bugs, and mere changes of its wording. Each is planted in both extractors."""

import random
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime

from benchmarks.mutations.extracting import by_rule, observed
from benchmarks.mutations.planting import Change, Stage, Store, Write, each_turn, stored_text, stored_time
from pytest_memorybench import Memory, Session, Turn

_EXAMPLES = ("Name is John", "Is a software engineer", "Favourite movies are Inception and Interstellar")
_INVENTED_DEEDS = ("bought a sailing boat", "broke an ankle", "won a chess tournament", "was fined for speeding")
_INVENTED_PLACES = ("in Lisbon", "near Denver", "with a cousin from Oslo", "during a storm", "after a wedding")
_NUMBER = r"\b(?:\d+|two|three|four|five|six|seven|eight|nine|ten)\b"
_WHEN = r"(?i) ?\b(?:yesterday|tomorrow|(?:last|next|this) (?:week\w*|month|year|night|summer|\w+day)|\w+ \w+s ago)\b"
_VERBS = {
    "loves": "adores",
    "love": "adore",
    "enjoys": "likes",
    "enjoy": "like",
    "went": "travelled",
    "got": "obtained",
}
_VERBS |= {"wants": "wishes", "helps": "aids", "help": "aid", "started": "began", "believes": "thinks", "made": "built"}
_VERBS |= {"finds": "considers", "said": "remarked", "shared": "showed", "attended": "joined", "feels": "senses"}
_PAST = {"is": "was", "are": "were", "has": "had", "have": "had", "can": "could", "will": "would", "feels": "felt"}
_PAST |= {"loves": "loved", "enjoys": "enjoyed", "wants": "wanted", "believes": "believed", "finds": "found"}


def _replacing(pattern: str, new: str | Callable[[re.Match[str]], str]) -> Write:
    return stored_text(lambda text: re.sub(pattern, new, text))


def _swapping(words: dict[str, str]) -> Write:
    return _replacing(r"[\w'’]+", lambda word: words.get(word[0], word[0]))


def _keeping(choose: Callable[[tuple[Turn, ...]], object]) -> Write:
    return lambda session: [replace(session, turns=tuple(choose(session.turns)))]


def _one_in(count: int, fact: Turn) -> bool:
    return zlib.crc32(fact.text.encode()) % count == 0


def _invention(fact: Turn) -> str:
    choose = random.Random(fact.text).choice
    return f"{choose(_INVENTED_DEEDS)} {choose(_INVENTED_PLACES)}"


def _inventing(count: int) -> Write:
    """Adds an invented fact for one real fact in `count`."""
    return _keeping(
        lambda facts: [*facts, *(replace(f, text=f"{f.speaker} {_invention(f)}.") for f in facts if _one_in(count, f))]
    )


def _embellished(fact: Turn) -> Turn:
    return replace(fact, text=f"{fact.text.rstrip('.')}, and {_invention(fact)}.") if _one_in(3, fact) else fact


def _with_examples(facts: tuple[Turn, ...]) -> list[Turn]:
    return [*facts, *(replace(fact, text=f"{fact.speaker}: {text}") for fact in facts[:1] for text in _EXAMPLES)]


def _confusing(count: int) -> Write:
    """Exchanges the two people in one fact in `count`."""

    def confuse(facts: tuple[Turn, ...]) -> list[Turn]:
        names = list(dict.fromkeys(fact.speaker for fact in facts))
        other = dict(zip(names, reversed(names), strict=True))
        return [
            replace(f, text=re.sub(r"\w+", lambda word: other.get(word[0], word[0]), f.text))
            if _one_in(count, f)
            else f
            for f in facts
        ]

    return _keeping(confuse)


def _spliced(facts: tuple[Turn, ...]) -> Iterator[Turn]:
    """Each fact's beginning, with the ending of one from the other half of the session."""
    for number, fact in enumerate(facts):
        own, other = fact.text.split(), facts[number - len(facts) // 2].text.split()
        yield replace(fact, text=" ".join([*own[: len(own) // 2], *other[len(other) // 2 :]]))


def _overwrite_similar(store: Store) -> None:
    """A fact replaces each earlier one with which it shares three long words."""
    kept: list[tuple[set[str], Memory]] = []
    for memory in store.system.held:
        words = set(re.findall(r"\b[a-z]{5,}", memory.text))
        kept = [*(entry for entry in kept if len(entry[0] & words) < 3), (words, memory)]
    store.system.replace_all([memory for _, memory in kept])


def _share_store(store: Store) -> None:
    store.system.replace_all([*store.system.held, *(m for other in store.earlier for m in other.system.held)])


def _negated(fact: Turn) -> Turn:
    return replace(fact, text=re.sub(r"\b(is|was|has|will)\b", r"\1 not", fact.text, count=1))


def _as_the_user(fact: Turn) -> Turn:
    return replace(fact, text=fact.text.replace(fact.speaker, f"The user {fact.speaker}", 1))


def _clauses_exchanged(text: str) -> str:
    parts = re.split(r",? and |, | - ", text.rstrip("."), maxsplit=1)
    return f"{', and '.join(reversed(parts))}."


def _first_half(turns: tuple[Turn, ...]) -> tuple[Turn, ...]:
    return turns[: len(turns) // 2]


def _one_speakers(turns: tuple[Turn, ...]) -> list[Turn]:
    """LoCoMo has no assistant, so one of its two people stands for it."""
    user = min(turn.speaker for turn in turns)
    return [turn for turn in turns if turn.speaker == user]


def _changes(system: str, extract: Callable[[Session], list[Turn]]) -> list[Change]:
    def unchanged(session: Session) -> list[Session]:
        return [session]

    def change(
        name: str, stage: Stage | None, edit: Write = unchanged, reads: Write = unchanged, **rest: object
    ) -> Change:
        """`reads` alters what the extractor is given, and `edit` the facts that it makes of that."""

        def write(session: Session) -> list[Session]:
            return [stored for seen in reads(session) for stored in edit(replace(seen, turns=tuple(extract(seen))))]

        base = None if name == system else change(system, None)
        return Change(name, stage, system, write=write, base=base, path="write", **rest)

    return [
        change("one fact in 5 is invented", "outranked", _inventing(5)),
        change("one fact in 50 is invented", "outranked", _inventing(50)),
        change("one fact in 3 gains an invented clause", "damaged", each_turn(_embellished)),
        change("the prompt's examples are stored", "outranked", _keeping(_with_examples)),
        change("facts are cut to eight words", "damaged", stored_text(lambda text: " ".join(text.split()[:8]))),
        change("names of places and things are dropped", "damaged", _replacing(r"(?<=[a-z,]) [A-Z]\w+(?![\w'])", "")),
        change("numbers are dropped", "damaged", _replacing(f"{_NUMBER} ?", "")),
        change(
            "numbers are changed", "damaged", _replacing(_NUMBER, lambda n: str(zlib.crc32(n[0].encode()) % 9 + 11))
        ),
        change("negations are dropped", "damaged", _replacing(r"n't\b| (?:not|never|no)\b", "")),
        change("negations are added", "damaged", each_turn(lambda f: _negated(f) if _one_in(3, f) else f)),
        change("the two people are confused", "damaged", _confusing(1)),
        change("they are confused in one fact in 10", "damaged", _confusing(10)),
        change(
            "everyone is called User",
            "damaged",
            each_turn(lambda f: replace(f, text=f.text.replace(f.speaker, "User"))),
        ),
        change("halves of two facts are merged", "damaged", _keeping(_spliced)),
        change("a fact overwrites those that resemble it", "not-stored", tamper=_overwrite_similar),
        change("half of each session is skipped", "not-stored", reads=_keeping(_first_half)),
        change("the assistant's turns are skipped", "not-stored", reads=_keeping(_one_speakers)),
        change("one session in 10 yields nothing", "not-stored", lambda s: [] if s.id.endswith("7") else [s]),
        change("facts lose their dates", "damaged", stored_time(lambda time: None)),
        change("facts get the date of the ingest", "damaged", stored_time(lambda time: datetime(2026, 3, 2))),
        change("words such as 'last week' are dropped", "damaged", _replacing(_WHEN, "")),
        change("another user's facts are searched too", "outranked", tamper=_share_store),
        change("facts get another template", None, stored_text(lambda text: f"{text.rstrip('.')}, they said.")),
        change("common verbs give way to synonyms", None, _swapping(_VERBS)),
        change("facts are in the past tense", None, _swapping(_PAST)),
        change("'The user' stands before the name", None, each_turn(_as_the_user)),
        change("facts lose commas and full stops", None, _replacing(r"[,.!](?!\d)", "")),
        change("clauses come in another order", None, stored_text(_clauses_exchanged)),
        change(
            "contractions are spelled out", None, _replacing(r"\b(do|does|did|is|was|has|have|could)n't", r"\1 not")
        ),
    ]


EXTRACTOR_CHANGES = [*_changes("rules", by_rule), *_changes("observations", observed)]
