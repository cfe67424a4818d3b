"""One user's store as it was examined: its memories, what is wrong with each, and the turns that they came from."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

import msgspec

from pytest_memorybench.core.provider import spoken
from pytest_memorybench.core.types import Turn
from pytest_memorybench.scoring.tracing import Tracer
from pytest_memorybench.support.credentials import masked
from pytest_memorybench.support.secrets import HIDDEN, known_secrets

Kind = Literal["duplicate", "unsupported", "assistant-only", "secret", "not-prose"]


class Flaw(msgspec.Struct, omit_defaults=True, gc=False):
    """One thing that is wrong with a memory."""

    kind: Kind
    # A sentence that holds no secret.
    reason: str
    # Of a duplicate: the index of its group's first memory, which is not flagged itself.
    repeats: int | None = None


class Held(msgspec.Struct, omit_defaults=True, gc=False):
    """One memory of a store."""

    # Its place in the provider's list or the export, from 0.
    index: int
    # With its secrets masked.
    text: str
    time: datetime | None = None
    # The ids of the turns that its text says.
    turns: tuple[str, ...] = ()
    flaws: tuple[Flaw, ...] = ()

    def has(self, kind: Kind) -> bool:
        return any(flaw.kind == kind for flaw in self.flaws)


class Listing(msgspec.Struct, omit_defaults=True):
    """What a reader can browse of one user's store."""

    # Of the whole store: its memories, and how many have each kind of flaw.
    total: int
    counts: dict[Kind, int]
    # In the store's order. Fewer than `total` where there was no room for all.
    memories: list[Held]
    # By id, as `Speaker: text`, the turns of those memories. A turn that a memory is, word for word, is left out.
    turns: dict[str, str] = {}


def listing_of(store: Sequence[Held], tracer: Tracer | None, room: float) -> Listing:
    """As much of a store as fits in `room` characters: first the flawed memories, with those that they repeat."""
    repeated = {flaw.repeats for each in store for flaw in each.flaws}
    kept, turns, known = [], dict[str, str](), known_secrets()
    telling = {key for each in store if each.flaws and each.has("secret") for key in each.turns}

    def shown(turn: Turn) -> str:
        text = masked(said := spoken(turn), known)
        # A turn may give a password with no word that marks it, as an answer does.
        return f"{turn.speaker}: {HIDDEN}" if turn.id in telling and text == said else text

    for each in sorted(store, key=lambda each: (each.index not in repeated, not each.flaws)):
        if len(each.text) > room:
            continue
        sources = [tracer.turns[key][0] for key in each.turns if tracer and key not in turns]
        said = {turn.id: text for turn in sources if spoken(turn) != each.text and (text := shown(turn)) != each.text}
        if (size := len(each.text) + sum(map(len, said.values()))) <= room:
            room -= size
            kept.append(each)
            turns |= said
    counts = Counter(flaw.kind for each in store for flaw in each.flaws)
    return Listing(len(store), dict(counts), sorted(kept, key=lambda each: each.index), turns)
