"""For a small sample: the first cases of one file for each kind of question and size, without the rest of the files."""

import contextlib
from collections.abc import Iterator, Sequence

from pytest_memorybench.datasets.about import Pin
from pytest_memorybench.datasets.convomem.cases import context_size, questions_in
from pytest_memorybench.datasets.download import ensure_start
from pytest_memorybench.datasets.fields import Field
from pytest_memorybench.datasets.reading import read_records
from pytest_memorybench.support.errors import UsageError

FIRST_BYTES = 1_000_000


def leading_cases(pins: Sequence[Pin], size: int, questions: int) -> Iterator[tuple[Pin, int, Field]]:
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
