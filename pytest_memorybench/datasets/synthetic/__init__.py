"""Generated histories whose truth is known by construction: no download, no model, nothing to have memorised."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence

from pytest_memorybench.core.question import History
from pytest_memorybench.datasets.assemble import IndexedHistories, from_histories
from pytest_memorybench.datasets.base import About, Dataset, DatasetRequest, Entry
from pytest_memorybench.datasets.outline import Outline, digest_of, outline
from pytest_memorybench.datasets.synthetic.storyline import COUNTS
from pytest_memorybench.datasets.synthetic.timeline import PARTS, generate, question_id, storyline_of
from pytest_memorybench.datasets.synthetic.wording import phrases
from pytest_memorybench.support.errors import UsageError

# Raise it whenever the code gives other text for the same options.
GENERATOR_VERSION = 1
DEFAULTS = {"seed": 0, "sessions": 100, "histories": 10}
_RANGES = {"seed": (0, 2**63 - 1), "sessions": (PARTS, 10_000), "histories": (1, 1_000)}

ABOUT = About(
    summary="generated chats with changing, withdrawn and look-alike facts",
    licence="MIT",
    shareable=True,
    questions=DEFAULTS["histories"] * sum(COUNTS.values()),
    options={
        "seed": "another number gives other people, facts and questions (0)",
        "sessions": "the length of each history, from 10 to 10,000 (100)",
        "histories": "how many histories, of 40 questions each (10)",
    },
)


def open_dataset(request: DatasetRequest) -> Dataset:
    if request.data is not None:
        raise UsageError(f"synthetic is generated and reads no file. To run {request.data}, use the dataset custom.")
    settings = {name: _whole(name, request.options.get(name, default)) for name, default in DEFAULTS.items()}
    seed, sessions = settings["seed"], settings["sessions"]
    names = [f"syn-{number:02d}" for number in range(1, settings["histories"] + 1)]

    def load(name: str) -> History:
        if name not in names:
            raise KeyError(name)
        return generate(seed, name, sessions)

    # Hashing the text itself would mean generating all of it. A small history stands in for the code that writes it.
    digest = digest_of([GENERATOR_VERSION, settings, phrases(), outline(generate(seed, names[0], 30), "").digest])
    dataset = from_histories(
        request,
        ABOUT,
        IndexedHistories([Outline(name, 0, digest, _entries(seed, name)) for name in names], load),
        loader_version=GENERATOR_VERSION,
        options={name: value for name, value in settings.items() if value != DEFAULTS[name]},
        notes={"generator": settings},
    )
    return dataclasses.replace(dataset, sizes=_Sizes(list(dataset.sizes), load))


def _entries(seed: int, history: str) -> tuple[Entry, ...]:
    threads = storyline_of(seed, history).threads
    return tuple(Entry(question_id(history, n), history, thread.category) for n, thread in enumerate(threads))


def _whole(name: str, value: object) -> int:
    least, most = _RANGES[name]
    if isinstance(value, str) and value.strip().isdecimal() and len(value) < 30:
        value = int(value)
    if type(value) is not int or not least <= value <= most:
        raise UsageError(f"The synthetic option {name} must be a whole number from {least} to {most}, not {value!r}.")
    return value


class _Sizes(Mapping[str, int]):
    """The size of each history, which is generated only when its size is asked for."""

    def __init__(self, names: Sequence[str], load: Callable[[str], History]) -> None:
        self._names = names
        self._size = functools.cache(lambda name: sum(len(t.text) for s in load(name).sessions for t in s.turns))

    def __getitem__(self, name: str) -> int:
        if name not in self._names:
            raise KeyError(name)
        return self._size(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
