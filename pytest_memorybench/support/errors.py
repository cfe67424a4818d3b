"""Errors that are shown to the user as a message, without a traceback."""

import difflib
import traceback
from collections.abc import Iterable
from pathlib import Path

from pytest_memorybench.support.text import inert


class MemorybenchError(Exception):
    """The message names the cause and, where there is one, the fix."""


class UsageError(MemorybenchError):
    """A wrong flag, name, option or file. Exit code 4."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a misspelt name: the closest match, then all that are known."""
    names = sorted(known)
    close = difflib.get_close_matches(name, names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return UsageError(f"Unknown {kind} {name!r}.{hint} Known: {', '.join(names) or 'none'}.")


def describe_exception(error: BaseException) -> str:
    """One line in place of a traceback: the type, the message and where it was raised."""
    if isinstance(error, MemorybenchError):
        return inert(str(error))
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith("<")]
    place = f" (at {Path(frames[-1].filename).name}:{frames[-1].lineno})" if frames else ""
    quiet = isinstance(error, (SyntaxError, ImportError))
    return f"{type(error).__name__}: {inert(str(error)[:2000])}{'' if quiet else place}"
