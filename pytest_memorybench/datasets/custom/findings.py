"""What is wrong with a user's file. Reading goes on past a problem, so that all can be shown at once."""

import re
from pathlib import Path

from pytest_memorybench.support.errors import UsageError

MOST_PROBLEMS = 1000
_LONGEST_QUOTE = 60


class Findings:
    """A problem stops a run. A note says how something doubtful was read, and a run also shows a warning."""

    def __init__(self, path: Path) -> None:
        self._path = path
        # Dicts, to keep the order and drop repeats. A problem maps to its line, or 0.
        self._problems: dict[str, int] = {}
        self.notes: dict[str, None] = {}
        self.warnings: list[str] = []

    def problem(self, place: str, message: str) -> None:
        if len(self._problems) >= MOST_PROBLEMS:
            raise self.fatal("", f"reading stopped after {MOST_PROBLEMS:,} problems, the limit. Check the file.")
        line = re.match(r"line (\d+)", place)
        self._problems[self._located(place, message)] = int(line[1]) if line else 0

    @property
    def problems(self) -> list[str]:
        return sorted(self._problems, key=self._problems.__getitem__)

    def note(self, place: str, message: str) -> None:
        self.notes[self._located(place, message)] = None

    def warn(self, message: str, place: str = "") -> None:
        if (warning := self._located(place, message)) not in self.warnings:
            self.warnings.append(warning)

    def fatal(self, place: str, message: str) -> UsageError:
        """For a problem past which nothing can be read."""
        return UsageError(self._located(place, message))

    def _located(self, place: str, message: str) -> str:
        return f"{self._path}, {place}: {message}" if place else f"{self._path}: {message}"


def quoted(text: str) -> str:
    """The user's text in a message: short, and with its control characters escaped."""
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")
