"""Commands that are printed to be copied: they run as printed, and hold no secret."""

import os
import re
import shlex
from collections.abc import Iterable

from pytest_memorybench.support.secrets import HIDDEN, is_secret_name, redact_command

# Stands for a secret, and names the variable that supplies it.
_PLACEHOLDER = re.compile(r"<secret:([A-Za-z_]\w*)>", re.ASCII)
_UNNAMED = "SECRET"


def shell_command(arguments: Iterable[str]) -> str:
    """Quote a command for a POSIX shell. A secret becomes its variable, or else one that the shell insists on."""
    return " ".join(map(_quoted, with_placeholders(arguments)))


def with_placeholders(arguments: Iterable[str]) -> list[str]:
    """Replace each secret by a placeholder, which may be stored, and which `shell_command` understands."""
    given, unnamed = list(arguments), []

    def placeholder(secret: str) -> str:
        holders = (name for name, value in os.environ.items() if secret and value == secret and is_secret_name(name))
        if (name := next((name for name in holders if name.isidentifier() and name.isascii()), None)) is None:
            unnamed.extend([secret] * (secret not in unnamed))
            name = f"{_UNNAMED}_{unnamed.index(secret) + 1}".removesuffix("_1")
        return f"<secret:{name}>"

    def replaced(argument: str, hidden: str) -> str:
        pieces = hidden.split(HIDDEN)
        found = re.fullmatch("(.*?)".join(map(re.escape, pieces)), argument, re.DOTALL)
        secrets = found.groups() if found else [""] * (len(pieces) - 1)
        names = (secret if _PLACEHOLDER.fullmatch(secret) else placeholder(secret) for secret in secrets)
        return "".join(piece + name for piece, name in zip(pieces, [*names, ""], strict=True))

    return [replaced(*pair) for pair in zip(given, redact_command(given), strict=True)]


def _quoted(argument: str) -> str:
    texts_and_names = _PLACEHOLDER.split(argument)
    quoted = (
        (f'"${{{part}:?}}"' if part.startswith(_UNNAMED) else f'"${part}"') if odd % 2 else part and shlex.quote(part)
        for odd, part in enumerate(texts_and_names)
    )
    return "".join(quoted) or "''"
