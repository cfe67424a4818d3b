"""Memories as a model reads them, cut to fit its window."""

import bisect
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from pytest_memorybench.core.errors import ModelError
from pytest_memorybench.core.provider import spoken
from pytest_memorybench.core.types import Memory, Turn
from pytest_memorybench.scoring.prompts import PromptTemplate, written_day, written_time

Turns = Mapping[str, tuple[Turn, datetime | None]]
FORMATS = ("dated", "grouped", "sources", "speakers")
# Raised whenever the same memories are written or cut differently.
CONTEXT_VERSION = 1


@dataclass(frozen=True)
class Context:
    text: str
    # The leading memories in it, and those that were dropped or shortened.
    shown: int
    cut: int


def write_context(form: str, memories: Sequence[Memory], turns: Turns, block: PromptTemplate | None = None) -> str:
    """`block` is the prompt that frames one speaker's memories, for the form "speakers"."""
    if not memories:
        return "(none)"
    if form == "grouped":
        return _grouped(memories)
    if form == "speakers" and block:
        return _by_speaker(memories, turns, block)
    lines = []
    attached: set[str] = set()
    for memory in memories:
        lines.append(f"- {_dated(memory.text, memory.time)}")
        if form == "sources":
            lines += _source_lines(memory, turns, attached)
    return "\n".join(lines)


def fit_context(
    form: str,
    memories: Sequence[Memory],
    turns: Turns,
    fits: Callable[[str], bool],
    block: PromptTemplate | None = None,
) -> Context:
    """Drop memories from the lowest rank up. If the best alone is too long, keep as much of its start as fits."""

    def leading(count: int) -> str:
        return write_context(form, memories[:count], turns, block)

    if fits(whole := leading(len(memories))):
        return Context(whole, len(memories), 0)
    if shown := _most(len(memories) - 1, lambda count: fits(leading(count))):
        return Context(leading(shown), shown, len(memories) - shown)
    best = leading(1)
    if memories and (length := _most(len(best), lambda length: fits(best[:length]))):
        return Context(best[:length], 1, len(memories))
    raise ModelError("The prompt and question leave no room for memories in the model's window. Use a larger model.")


def _most(limit: int, holds: Callable[[int], bool]) -> int:
    """The largest number up to `limit` for which `holds` is true, or 0."""
    return bisect.bisect_left(range(1, limit + 1), True, key=lambda number: not holds(number))


def _indented(text: str) -> str:
    """Later lines are indented, so that no memory can pose as another, or as a heading."""
    return "\n    ".join(text.strip().splitlines())


def _dated(text: str, time: datetime | None) -> str:
    # Small models copy a date in square brackets as their answer.
    return f"({written_time(time)}) {_indented(text)}" if time else _indented(text)


def _grouped(memories: Sequence[Memory]) -> str:
    # By the clock as written, since a provider may mix times with and without a zone.
    ordered = sorted(memories, key=lambda memory: (memory.time or datetime.max).replace(tzinfo=None))
    days = itertools.groupby(ordered, lambda memory: written_day(memory.time) if memory.time else "Undated")
    return "\n\n".join("\n".join([f"{day}:", *(f"- {_indented(m.text)}" for m in group)]) for day, group in days)


def _by_speaker(memories: Sequence[Memory], turns: Turns, block: PromptTemplate) -> str:
    """A memory is filed under the speaker of its first source turn. The user's block comes first."""
    blocks: dict[tuple[int, str], list[str]] = {}
    for memory in memories:
        turn = next((turns[source][0] for source in memory.sources if source in turns), None)
        owner = (int(turn.role != "user"), " ".join(turn.speaker.split())) if turn else (2, "an unknown speaker")
        blocks.setdefault(owner, []).append(f"- {_dated(memory.text, memory.time)}")
    return "\n\n".join(block.fill(speaker=owner[1], memories="\n".join(blocks[owner])) for owner in sorted(blocks))


def _source_lines(memory: Memory, turns: Turns, attached: set[str]) -> list[str]:
    """Each turn is attached once, and not to a memory that quotes it whole."""
    lines = []
    for source in memory.sources:
        if source in turns and source not in attached:
            attached.add(source)
            turn, time = turns[source]
            if turn.text.strip() not in memory.text:
                lines.append(f"  Source: {_dated(spoken(turn), time)}")
    return lines
