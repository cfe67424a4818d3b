"""Keeping keys out of files, logs and error messages."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from pytest_memorybench.support import variables

HIDDEN = "***"

_SECRET_NAME = re.compile(
    r"secret|passw(?:or)?d|passphrase|credential|api_?key"
    r"|(?:^|_)(?:(?:access|private|auth)?(?:keys?|token)|pass|pwd|auth|authorization|cookie|sig|signature)(?:_?\d*)$"
)
# What these name is a place or a field. A variable that names a key's file or variable holds no key.
_NO_SECRET = re.compile(
    r"_(?:env|file|path|dir|sock)$|(?:^|_)(?:sort|order|group|cache|id|text|primary|partition)_keys?$"
)
# Shorter values, such as "true" or "none", would blank out ordinary words.
_SHORTEST_SECRET = 8
# Up to the last @, since a password may hold one, or a slash. A colon and digits are a port.
_URL_LOGIN = re.compile(r"(?<=://)(?:[^/\s'\":]*:(?!\d*/)[^\s'\"]{1,500}|[^/\s'\"]{1,500})(?=@)")
# In a URL's query, or in a connection string.
_PARAMETER = re.compile(r"(?<![\w.-])([\w.-]{1,60})=(?=([^&;\s'\"#]+))")
# Our own messages explain options with these.
_PLACEHOLDERS = ("VALUE", "A,B")
# Such as the password "postgres", which is also part of names and paths.
_PLAIN_WORD = re.compile(r"[A-Za-z][a-z]{,11}")
_registered: set[str] = set()


def is_secret_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z0-9]+", "_", name).lower()
    # The shell's PWD is a folder.
    return name not in ("PWD", "OLDPWD") and bool(_SECRET_NAME.search(words)) and not _NO_SECRET.search(words)


def register_secret(value: str) -> None:
    """Have `redact` hide a value that the environment's names do not give away."""
    if len(value) >= _SHORTEST_SECRET:
        _registered.add(value)


def known_secrets() -> list[str]:
    """Longest first, so that a secret that contains another is hidden whole."""
    environment = variables.current().items()
    found = {value for name, value in environment if len(value) >= _SHORTEST_SECRET and is_secret_name(name)}
    return sorted(found | _registered, key=len, reverse=True)


def redact(text: str, words: bool = True) -> str:
    """A secret that is a plain word is hidden only where it stands alone, and with `words` false not at all."""
    for secret in known_secrets():
        if not _PLAIN_WORD.fullmatch(secret):
            text = text.replace(secret, HIDDEN)
        elif words and secret in text:
            text = re.sub(rf"(?<![\w/]){secret}(?![\w/]|\.py\b)", HIDDEN, text)
    text = _URL_LOGIN.sub(HIDDEN, text)
    for found in reversed(_secret_parameters(text)):
        text = text[: found.start(2)] + HIDDEN + text[found.end(2) :]
    return text


def redact_if_holding(text: str, secrets: Iterable[str]) -> str:
    """For texts by the thousand: `redact` reads the whole environment each time, and `secrets` were read once."""
    return redact(text) if any(secret in text for secret in secrets) else text


def _secret_parameters(text: str) -> list[re.Match[str]]:
    found: list[re.Match[str]] = []
    for parameter in _PARAMETER.finditer(text):
        inside_another = found and parameter.start() < found[-1].end(2)
        if is_secret_name(parameter[1]) and not inside_another and not parameter[2].startswith(_PLACEHOLDERS):
            found.append(parameter)
    return found


def redact_data(data: Any, secret: bool = False) -> Any:
    """A JSON-ready copy of options or settings without their secrets, which `redact` hides from then on too."""
    if isinstance(data, Mapping):
        return {str(name): redact_data(value, secret or is_secret_name(str(name))) for name, value in data.items()}
    if isinstance(data, (list, tuple)):
        return [redact_data(value, secret) for value in data]
    if data is None or isinstance(data, bool):
        return data
    if secret:
        register_secret(str(data))
        register_secret(str(data).rpartition(" ")[2])  # the token of "Bearer <token>"
        return HIDDEN
    if isinstance(data, (int, float)):
        return data
    text = str(data)
    for login in _URL_LOGIN.findall(text):
        register_secret(login.partition(":")[2] or login)
    for parameter in _secret_parameters(text):
        register_secret(parameter[2])
    return redact(text)


def redact_command(arguments: Iterable[str]) -> list[str]:
    """A command line without its secrets, also those too short for `redact` that an option's name gives away."""

    def hidden(argument: str) -> str:
        parts = argument.split("=")
        secret = next((n for n, part in enumerate(parts[:-1][:2]) if is_secret_name(part) and "://" not in part), None)
        is_pair = len(parts) > 1 and not parts[-2].startswith("-")
        return redact(argument if secret is None else "=".join([*parts[: secret + 1], HIDDEN]), words=is_pair)

    return [hidden(argument) for argument in arguments]
