"""Commands that are printed to be copied: they run as printed, and hold no secret."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence

from pytest_memorybench.support.secrets import HIDDEN, is_secret_name, redact_command


def shell_command(arguments: Iterable[str]) -> str:
    """Quoted for a POSIX shell. A secret is replaced by its variable, or else by one that the shell will ask for."""
    given = list(arguments)
    return " ".join(_quoted(*pair) for pair in zip(given, redact_command(given), strict=True))


def without_flags(command: Sequence[str], flags: Sequence[str]) -> list[str]:
    """The command without these flags, each of which takes a value."""
    pairs = zip(["", *command], command, strict=False)
    return [part for before, part in pairs if before not in flags and part.partition("=")[0] not in flags]


def _quoted(argument: str, hidden: str) -> str:
    if HIDDEN not in hidden:
        return shlex.quote(hidden)
    pieces = hidden.split(HIDDEN)
    found = re.fullmatch("(.*?)".join(map(re.escape, pieces)), argument, re.DOTALL)
    secrets = found.groups() if found else [""] * (len(pieces) - 1)
    parts = [piece and shlex.quote(piece) for piece in pieces]
    return "".join(f'{part}"{_variable(secret)}"' for part, secret in zip(parts, secrets, strict=False)) + parts[-1]


def _variable(secret: str) -> str:
    holders = (name for name, value in os.environ.items() if secret and value == secret and is_secret_name(name))
    name = next((name for name in holders if name.isidentifier()), None)
    return f"${name}" if name else "${SECRET:?}"
