"""Finding the retrieved memories in a results file: lists of texts or records, or a context with numbered items."""

import heapq
import itertools
import math
import re
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from pytest_memorybench.core.types import Memory
from pytest_memorybench.datasets.answer_files.entries import ResultEntry
from pytest_memorybench.datasets.answer_files.fields import spelt
from pytest_memorybench.datasets.custom.findings import Findings, quoted
from pytest_memorybench.datasets.custom.records import KeyValues, field_of
from pytest_memorybench.support.dates import parse_date
from pytest_memorybench.support.scripts import has_unspaced
from pytest_memorybench.support.text import encodable
from pytest_memorybench.support.wording import count

# What a field's name ends with, as in "speaker_1_memories" or "retrieved_context".
_RETRIEVED = re.compile(
    r"\b(?:memor(?:y|ies)|contexts?|retrieved|retrievals?|recalled|(?:search|retriev\w+) (?:results?|items|texts?)"
    r"|facts|hits|chunks|passages|documents|docs|snippets)(?: (?:\d+|used|list|texts?))?$"
)
# The dataset's own evidence would have a perfect recall, and a whole store is no search.
_NOT_RETRIEVED = re.compile(
    r"\b(?:gold\w*|ground|gt|evidence|oracle|expected|reference|supporting|all|stored|judg\w+|reason\w*)\b"
)
# A record's fields, as `field_of` spells them, the likeliest first.
_TEXT = ("memory", "text", "fact", "pagecontent", "memorytext", "document", "chunk", "summary", "value")
_TIME = ("date", "time", "eventtime", "validat", "sessiondate", "createdat")
_SCORE = ("score", "similarity", "relevance", "distance")
_RELATION = ("source", "subject", "relationship", "relation", "predicate", "target", "destination", "object")
# A field whose memories are this often another's too is a copy of that one.
_COPY = 0.8

_NUMBERED = re.compile(r"^[ \t]*(?:\[(\d{1,4})\]|\((\d{1,4})\)|(\d{1,4})[.)])(?=\s)", re.MULTILINE)
_BULLET = re.compile(r"^([ \t]*)[-*\u2022](?=\s)", re.MULTILINE)
# A line that only heads or closes a part of a context, such as "# Facts" or "</FACTS>".
_HEADING = re.compile(r"^(?:#+ .*|</?\w+>|\S[^\n]{0,60}:)[ \t]*$", re.MULTILINE)
_LAST_NOTE = re.compile(r"[(\[]([^()\[\]]*)[)\]]\.?\Z")
_NOTE = re.compile(
    r"as of |(?:tags?|score|similarity|relevance|source|id|session|date(?: range)?|(?:\w+[ _])?time(?:stamp)?"
    r"|(?:valid|created|updated)(?:[ _]at)?) ?[:=]",
    re.IGNORECASE,
)
_FIRST_NOTE = re.compile(r"[(\[]([^()\[\]]{8,60})[)\]]:?\s|(.{8,60}?):\s")


class Retrieved(NamedTuple):
    fields: list[str]
    # For each entry, best first.
    memories: list[list[Memory]]


class _Item(NamedTuple):
    memory: Memory
    score: float | None = None


def read_memories(entries: Sequence[ResultEntry], others: Collection[str], findings: Findings) -> Retrieved | None:
    """Each entry's memories; None if the file holds none. `others` are fields that are known to be something else."""
    values = [{name: value for name, value in _named(entry.record) if name not in others} for entry in entries]
    columns: dict[str, list[list[_Item | None]]] = {}
    lists = set()
    for name in dict.fromkeys(itertools.chain.from_iterable(values)):
        column = [each.get(name) for each in values]
        if any(isinstance(value, list) and value for value in column):
            lists.add(name)
        elif not _is_context(name, column):
            continue
        items = [list(_items(value)) for value in column]
        has_records = any(isinstance(item, KeyValues) for value in column for item in value or ())
        if any(item and (has_records or _is_prose(item.memory.text)) for each in items for item in each):
            columns[name] = items
        elif any(None in each for each in items):
            findings.note("", f"{quoted(name)} is not read as memories, since its records have no field like 'text'.")
    # What is nested deeper than other memories is a trace of the search. A context beside lists is made from them.
    form = {name: (name.count("."), name not in lists) for name in columns}
    fields = _without_copies({name: items for name, items in columns.items() if form[name] == min(form.values())})
    if not fields:
        return None
    if unread := [name for name in columns if name not in fields]:
        findings.note("", f"{quoted(unread[0])} is taken for a copy or a trace of the memories, and is not read.")
    if textless := sum(each.count(None) for name in fields for each in columns[name]):
        findings.note("", f"{count(textless, 'record')} among its memories had no text, and could not be scored.")
    if lacking := sum(all(each.get(name) is None for name in fields) for each in values):
        findings.note("", f"{lacking:,} of its entries lack {quoted(fields[0])}, and count as empty searches.")
    by_entry = zip(*(columns[name] for name in fields), strict=True)
    return Retrieved(fields, [_merged([[item for item in each if item] for each in entry]) for entry in by_entry])


def _named(record: KeyValues, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The fields that are named like memories, as "retrieval.results" is, and the lists in an object of memories."""
    for name, value in record.items:
        if _NOT_RETRIEVED.search(spelt(name)):
            continue
        if isinstance(value, KeyValues):
            yield from _named(value, f"{prefix}{name}.")
        elif _RETRIEVED.search(spelt(prefix + name)) or (
            isinstance(value, list) and spelt(prefix).endswith("memories")
        ):
            yield prefix + name, value


def _is_context(name: str, column: Sequence[Any]) -> bool:
    """Whether a field's texts list memories. A bare "context" without items may be any part of a prompt."""
    texts = [value for value in column if isinstance(value, str)]
    if any(_NUMBERED.search(text) or _BULLET.search(text) for text in texts):
        return True
    return bool(re.search(r"memories|retrieved", spelt(name)) or (len(set(texts)) > 1 and "\n" in "".join(texts)))


def _is_prose(text: str) -> bool:
    """False for an id or a number."""
    return (" " in text or has_unspaced(text)) and any(map(str.isalpha, text))


def _without_copies(columns: dict[str, list[list[_Item | None]]]) -> list[str]:
    kept: dict[str, set[tuple[int, str]]] = {}
    for name in columns:
        texts = {(entry, item.memory.text) for entry, items in enumerate(columns[name]) for item in items if item}
        if all(len(texts & other) < _COPY * min(len(texts), len(other)) for other in kept.values()):
            kept[name] = texts
    return list(kept)


def _merged(lists: Sequence[list[_Item]]) -> list[Memory]:
    """One ranking that keeps each list's order: by score where all have one, and else one from each in turn."""
    if all(item.score is not None for items in lists for item in items):
        # Lists that all rise are ranked by a distance.
        ends = [(items[0].score or 0) - (items[-1].score or 0) for items in lists if items]
        sign = 1 if any(ends) and max(ends) <= 0 else -1
        return [item.memory for item in heapq.merge(*lists, key=lambda item: sign * (item.score or 0))]
    return [item.memory for rank in itertools.zip_longest(*lists) for item in rank if item]


def _items(value: Any) -> Iterator[_Item | None]:
    """A field's memories, with None for a record that has no text."""
    if isinstance(value, str):
        yield from (_Item(_annotated(text)) for text in map(str.strip, _split(value)) if text)
    for item in value if isinstance(value, list) else ():
        if isinstance(item, str):
            yield _Item(_annotated(item))
        elif isinstance(item, KeyValues):
            yield _record(item)
        else:
            yield from _items(item)


def _record(record: KeyValues) -> _Item | None:
    fields = dict(reversed(list(_scalars(record))))
    relation = [fields[name].replace("_", " ") for name in _RELATION if name in fields]
    text = next((fields[name] for name in _TEXT if name in fields), " ".join(relation) if len(relation) > 2 else None)
    if text is None:
        return None
    memory = _annotated(text)
    time = next(filter(None, (_date(fields[name]) for name in _TIME if name in fields)), memory.time)
    try:
        score = float(next((fields[name] for name in _SCORE if name in fields), "nan"))
    except ValueError:
        score = math.nan
    return _Item(Memory(memory.text, (), time), score if math.isfinite(score) else None)


def _scalars(record: KeyValues) -> Iterator[tuple[str, str]]:
    """A record's texts by their names' usual spelling, and then those of the objects in it, such as its metadata."""
    yield from ((field_of(name), value) for name, value in record.items if isinstance(value, str))
    for _, value in record.items:
        if isinstance(value, KeyValues):
            yield from _scalars(value)


def _split(context: str) -> list[str]:
    """A context's items: by their numbers, else by their outermost bullets, else by lines."""
    numbered: list[re.Match[str]] = []
    for found in _NUMBERED.finditer(context):
        number = int(found[found.lastindex or 0])
        # An item may hold a list of its own. Numbers in the first one's style count on, or start again in a new part.
        last = numbered[-1] if numbered else None
        follows = last and found.lastindex == last.lastindex and number in (1, int(last[last.lastindex or 0]) + 1)
        if follows or (last is None and number <= 1):
            numbered.append(found)
    bullets = list(_BULLET.finditer(context))
    outermost = min((len(found[1]) for found in bullets), default=0)
    bullets = [found for found in bullets if len(found[1]) == outermost]
    marks = min(filter(None, (numbered, bullets)), key=lambda each: each[0].start(), default=[])
    if not marks:
        return _HEADING.sub("", context).splitlines()
    ends = [*(found.start() for found in marks[1:]), len(context)]
    return [_without_last_headings(context[found.end() : end]) for found, end in zip(marks, ends, strict=True)]


def _without_last_headings(item: str) -> str:
    """The last item of a context's part is followed by the next part's heading."""
    lines = item.strip().split("\n")
    while len(lines) > 1 and (not lines[-1].strip() or _HEADING.match(lines[-1])):
        lines.pop()
    return "\n".join(lines)


def _annotated(text: str) -> Memory:
    """A memory without the notes around it, such as `(tags: a, b)`. A date among them becomes its time."""
    text, time = encodable(text).strip(), None
    while (note := _LAST_NOTE.search(text)) and (label := _NOTE.match(note[1])):
        text, time = text[: note.start()].rstrip(), _date(note[1][label.end() :].partition(" - ")[0]) or time
    if (first := _FIRST_NOTE.match(text)) and (said := _date(first[1] or first[2])):
        text, time = text[first.end() :].lstrip(), time or said
    return Memory(text, (), time)


def _date(text: str) -> datetime | None:
    try:
        return parse_date(text.strip())
    except ValueError:
        return None
