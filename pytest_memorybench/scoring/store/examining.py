"""Finding what is wrong with each memory of one user's store."""

import re
from collections.abc import Collection, Sequence

from pytest_memorybench.core.types import Memory
from pytest_memorybench.scoring.shared_texts import SharedTexts
from pytest_memorybench.scoring.store.duplicates import originals
from pytest_memorybench.scoring.store.listing import Flaw, Held
from pytest_memorybench.scoring.store.origins import Origins
from pytest_memorybench.scoring.store.prose import why_not_prose
from pytest_memorybench.scoring.tracing import Trace, Tracer
from pytest_memorybench.support.credentials import credentials_in, masked
from pytest_memorybench.support.secrets import HIDDEN, known_secrets

_UNSUPPORTED = Flaw("unsupported", "Nothing that was said supports it.")
_ASSISTANT_ONLY = Flaw("assistant-only", "Only the assistant said it, and the user did not confirm it.")
_WORD = re.compile(r"[^\s\"'`(),;=]*[^\s\"'`(),;=.:]")


def examine(
    memories: Sequence[Memory],
    tracer: Tracer | None,
    shared: SharedTexts | None = None,
    indexes: Sequence[int] | None = None,
) -> list[Held]:
    """Examine one user's memories. `tracer` holds what the user said, if that is known.

    `indexes` number the memories, where they are a part of a longer list.
    """
    store: list[Held] = []
    known, origins = known_secrets(), tracer and Origins(tracer, memories)
    secrets: set[str] = set()
    # By text: the turns that it quotes word for word.
    quoted: dict[str, tuple[str, ...]] = {}
    only_turns = True
    for index, memory in zip(indexes or range(len(memories)), memories, strict=True):
        text, flaws, turns = memory.text, list[Flaw](), tuple[str, ...]()
        if found := credentials_in(text):
            flaws.append(Flaw("secret", f"It holds {found[0].what}."))
            secrets.update(text[start:end] for start, end, _ in found)
        if tracer and tracer.single_turn(memory.sources)[0] == text:
            turns = quoted[text] = memory.sources
        else:
            only_turns = False
            if reason := why_not_prose(text):
                flaws.append(Flaw("not-prose", reason))
            if tracer and origins:
                trace = origins.trace(memory)
                turns = trace.turns
                if turns and trace.words is None:
                    quoted[text] = turns
                if flaw := _flaw_of_origin(text, trace, origins):
                    flaws += [] if shared and shared.support(text, tracer) else [flaw]
        store.append(
            Held(index, masked(text, known, found) if found or known else text, memory.time, turns, tuple(flaws))
        )
    texts = [memory.text for memory in memories]
    _mark_duplicates(store, texts, {} if only_turns else originals(list(dict.fromkeys(texts)), quoted))
    _hide_elsewhere(store, {secret for secret in secrets if len(secret) >= 6 and not secret.isalpha()})
    return store


def _flaw_of_origin(text: str, trace: Trace, origins: Origins) -> Flaw | None:
    if not trace.supported:
        return _UNSUPPORTED
    return _ASSISTANT_ONLY if origins.only_assistant_said(text, trace) else None


def _mark_duplicates(store: Sequence[Held], texts: Sequence[str], reworded: dict[str, str]) -> None:
    first: dict[str, int] = {}
    for held, text in zip(store, texts, strict=True):
        if (original := first.setdefault(reworded.get(text, text), held.index)) != held.index:
            how = " in other words" if text in reworded else ""
            held.flaws = (Flaw("duplicate", f"It repeats memory {original}{how}.", original), *held.flaws)


def _hide_elsewhere(store: Sequence[Held], secrets: Collection[str]) -> None:
    """Hide a password also in the memories that hold it without calling it one."""
    for held in store if secrets else ():
        if any(map(secrets.__contains__, _WORD.findall(held.text))):
            held.text = _WORD.sub(lambda word: HIDDEN if word[0] in secrets else word[0], held.text)
