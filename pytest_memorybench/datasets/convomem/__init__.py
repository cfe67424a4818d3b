"""ConvoMem: questions of six kinds, each in haystacks of 1 to 300 conversations."""

import contextlib
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pytest_memorybench.core.question import History
from pytest_memorybench.datasets.assemble import IndexedHistories, from_histories, indexed
from pytest_memorybench.datasets.base import About, Dataset, DatasetRequest, Pin
from pytest_memorybench.datasets.convomem.cases import KINDS, UNMATCHED_TAG, context_size, questions_in, read_case
from pytest_memorybench.datasets.convomem.files import NotProbed, needed_files
from pytest_memorybench.datasets.download import announce, cached, ensure, ensure_start
from pytest_memorybench.datasets.fields import Field
from pytest_memorybench.datasets.history_cache import cached_histories
from pytest_memorybench.datasets.reading import read_records
from pytest_memorybench.support.errors import UsageError, unknown_name
from pytest_memorybench.support.wording import count

LOADER_VERSION = 2
CONTEXT_SIZES = (1, 2, 3, 4, 5, 6, 10, 20, 30, 50, 70, 100, 150, 200, 300)
_DEFAULT_SIZES = (10,)
# A sample up to this size is drawn from the start of the files, which is to hold `_POOL` times as many questions.
_SMALL_SAMPLE, _POOL = 2000, 5
# How much of a file is fetched at first for such a sample.
FIRST_BYTES = 1_000_000
_EVIDENCE_FOLDER = re.compile(r"(\d{1,3})_evidence")
_CATEGORY_OF = {kind.folder: category for category, kind in KINDS.items()}


def _default_is_cached(variant: str | None) -> bool:
    try:
        return all(map(cached, _pins(_Choice(_DEFAULT_SIZES, (), ()), probe=False)))
    except NotProbed:
        return False


ABOUT = About(
    summary="six kinds of question, in haystacks of a chosen size",
    licence="CC BY-NC 4.0",
    options={
        "context_sizes": "conversations in a haystack, such as 10,50 (10)",
        "categories": f"some of {', '.join(KINDS)} (all)",
        "evidence": "evidence messages for a question, such as 1,2 (each category's fewest)",
    },
    is_cached=_default_is_cached,
)


class _Choice(NamedTuple):
    """The dataset's options, sorted. An option that was not given is empty."""

    context_sizes: tuple[int, ...]
    categories: tuple[str, ...]
    evidence: tuple[int, ...]


class _Source(NamedTuple):
    path: Path
    name: str
    category: str


def open_dataset(request: DatasetRequest) -> Dataset:
    choice = _choice(request.options)
    options = {name: list(values) for name, values in choice._asdict().items() if values}
    if request.data is None:
        choice = choice._replace(context_sizes=choice.context_sizes or _DEFAULT_SIZES)
        if choice.context_sizes == _DEFAULT_SIZES:
            options.pop("context_sizes", None)
    pins = [] if request.data else _pins(choice)
    if request.sample and request.sample <= _SMALL_SAMPLE and not all(map(cached, pins)):
        histories = _for_sample(choice, request.sample, request.seed)
        notes: dict[str, Any] = {"only_leading_cases": True}
        warnings = [
            "The sample is drawn from the first cases of ConvoMem's files, so it covers few personas. "
            "After `memorybench fetch convomem` it is drawn from all of them."
        ]
    else:
        announce(pins, f"With --mb-sample of up to {_SMALL_SAMPLE:,}, only their first cases are fetched.")
        paths = _own_files(request.data) if request.data else list(map(ensure, pins))
        sources = [source for path in paths if (source := _source(path, request.data, choice))]
        key = ["convomem", LOADER_VERSION, choice, [source[1:] for source in sources]]
        files, where = [source.path for source in sources], str(request.data or "convomem")
        histories = cached_histories(
            files, request.encoding, key, lambda: _read(sources, choice.context_sizes, request), where
        )
        notes, warnings = {"files": [source.name for source in sources]}, []
    if not histories.outlines:
        raise UsageError(f"{request.data or 'convomem'} has no case that fits the options {options}. Choose others.")
    if unmatched := histories.tagged.get(UNMATCHED_TAG):
        warnings.append(
            f"A quotation of {count(unmatched)} matches no message, so it counts in their session metrics only. "
            f"They are the slice {UNMATCHED_TAG}."
        )
    strata = {e.id: f"{e.category}/{item.id.rpartition('-')[2]}" for item in histories.outlines for e in item.entries}
    return from_histories(
        request,
        ABOUT,
        histories,
        loader_version=LOADER_VERSION,
        options=options,
        notes=notes,
        strata=strata,
        warnings=warnings,
    )


def _for_sample(choice: _Choice, sample: int, seed: int) -> IndexedHistories:
    strata = [(folder, size) for folder in _folders(choice) for size in choice.context_sizes]
    histories = []
    for folder, size in strata:
        files = needed_files([folder], [size])
        # The first file may begin with many smaller cases, so the seed chooses among the others.
        start = 1 + seed % max(len(files) - 1, 1)
        pins = [*files[start:], *files[1:start], *files[:1]]
        for pin, position, case in _leading_cases(pins, size, math.ceil(_POOL * sample / len(strata))):
            if source := _source(Path(pin.path), None, choice):
                histories.append(_history(source, position, case))
    return indexed(histories, "convomem")


def _choice(options: Mapping[str, Any]) -> _Choice:
    categories = {_CATEGORY_OF.get(name, name) for name in _listed(options.get("categories"))}
    for category in sorted(categories - set(KINDS)):
        raise unknown_name("convomem category", category, KINDS)
    return _Choice(_numbers(options, "context_sizes"), tuple(sorted(categories)), _numbers(options, "evidence"))


def _listed(value: Any) -> list[str]:
    items = value if isinstance(value, (list, tuple)) else [] if value is None else str(value).split(",")
    return [str(item).strip() for item in items]


def _numbers(options: Mapping[str, Any], name: str) -> tuple[int, ...]:
    items = _listed(options.get(name))
    if not all(re.fullmatch(r"[1-9][0-9]{0,8}", item) for item in items):
        raise UsageError(f"The convomem option {name} takes whole numbers, such as 2,10, not {options[name]!r}.")
    return tuple(sorted(set(map(int, items))))


def _pins(choice: _Choice, probe: bool = True) -> list[Pin]:
    for size in sorted(set(choice.context_sizes) - set(CONTEXT_SIZES)):
        raise UsageError(f"ConvoMem has no context size {size}. Choose from {', '.join(map(str, CONTEXT_SIZES))}.")
    return needed_files(_folders(choice), choice.context_sizes, probe=probe)


def _folders(choice: _Choice) -> list[str]:
    return [
        f"{kind.folder}/{number}_evidence"
        for category, kind in KINDS.items()
        for number in choice.evidence or kind.evidence[:1]
        if number in kind.evidence and category in (choice.categories or KINDS)
    ]


def _own_files(data: Path) -> list[Path]:
    if not data.is_dir():
        return [data]
    found = [path for pattern in ("*.json", "*.json.gz") for path in data.rglob(pattern) if path.name[0] != "."]
    if not found:
        raise UsageError(f"{data} holds no JSON file. Name a folder of ConvoMem's cases.")
    return sorted(found, key=lambda path: path.parts)


def _source(path: Path, root: Path | None, choice: _Choice) -> _Source | None:
    """The file with the category that its path gives. None if the options leave it out."""
    folders = path.absolute().parts[:-1]
    stem = path.name.removesuffix(".gz").removesuffix(".json")
    category = next((_CATEGORY_OF[folder] for folder in reversed(folders) if folder in _CATEGORY_OF), None)
    messages = _EVIDENCE_FOLDER.fullmatch(folders[-1])
    if category and choice.categories and category not in choice.categories:
        return None
    if messages and choice.evidence and int(messages[1]) not in choice.evidence:
        return None
    if category and messages:
        return _Source(path, f"{category}-{messages[1]}-{stem}", category)
    inner = path.relative_to(root).parts[:-1] if root and root.is_dir() else ()
    stated = choice.categories[0] if len(choice.categories) == 1 else "unspecified"
    return _Source(path, "-".join([*inner, stem]), category or stated)


def _read(sources: Sequence[_Source], sizes: Collection[int], request: DatasetRequest) -> Iterator[History]:
    for source in sources:
        previous = 0
        for position, case in enumerate(read_records(source.path, request.encoding)):
            size = context_size(case)
            if size < previous and request.data is None:
                raise case.error(
                    "the context sizes do not rise, so some of the files needed may have been missed",
                    "Get all the files of its folder, and name that with --mb-data.",
                )
            previous = size
            if not sizes or size in sizes:
                yield _history(source, position, case)


def _history(source: _Source, position: int, case: Field) -> History:
    return read_case(case, f"{source.name}-{position}-size{context_size(case)}", source.category)


def _leading_cases(pins: Sequence[Pin], size: int, questions: int) -> Iterator[tuple[Pin, int, Field]]:
    """Cases of this size, each with its file and position, until they hold this many questions."""
    for pin in pins:
        for position, case in _cases(pin):
            if context_size(case) > size:
                break
            if context_size(case) == size:
                yield pin, position, case
                questions -= questions_in(case)
                if questions <= 0:
                    return


def _cases(pin: Pin) -> Iterator[tuple[int, Field]]:
    """A file's cases, downloading twice as much of it whenever they run out."""
    length, given, whole = FIRST_BYTES, 0, False
    while not whole:
        path, whole = ensure_start(pin, length)
        # The start of a file ends in the middle of a case.
        with contextlib.nullcontext() if whole else contextlib.suppress(UsageError):
            for position, case in enumerate(read_records(path)):
                if position == given:
                    given += 1
                    yield position, case
        length = 2 * max(length, path.stat().st_size)
