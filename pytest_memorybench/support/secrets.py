"""Keeping keys out of files, logs and error messages."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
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
# In a URL's query, or in a connection string. A sweep's next URL is no part of the value.
_PARAMETER = re.compile(r"(?<![\w.-])([\w.-]{1,60})=(?=([^&;\s'\"#][^&;\s'\"#,]*(?:,(?!\w+://)[^&;\s'\"#,]*)*))")
_FLAG = re.compile(r"--?(?!-|no-)[\w-]{1,60}")
# A name and its value in a command, a header or JSON. These would match prose, so only options are searched for them.
_NAMED_VALUE = re.compile(
    rf"""(?<![\w-]) (?= (?P<name>[\w.-]{{1,60}}) )
    (?: {_FLAG.pattern} (?: \\?["'],\s* | \s+ )                                # --token X, "--token", "X"
      | (?P=name) (?: \\?["']\s*:\s* | =(?=\\?["']) )                          # "token": "X", TOKEN="X"
      | (?: (?i:authorization|cookie|apikey) | (?=\w+[-_])(?P=name) ) :\s*     # X-Api-Key: X
    )
    (?= (?P<quote>\\?["'])? (?!-) (?: (?i:bearer|basic|token)[ ] )?
        (?P<value> (?(quote) (?:(?!(?P=quote))(?:\\.|.))+ | (?!true|false|null|[\[{{]) (?:;[ ]|[^\s"'\\}}])+ ) )
    )""",
    re.VERBOSE,
)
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
    """Hide the secrets in a text. A plain word is hidden only where it stands alone, and only with `words`."""
    for secret in known_secrets():
        if not _PLAIN_WORD.fullmatch(secret):
            text = text.replace(secret, HIDDEN)
        elif words and secret in text:
            text = re.sub(rf"(?<![\w/]){secret}(?![\w/]|\.py\b)", HIDDEN, text)
    text = _URL_LOGIN.sub(HIDDEN, text)
    return _without(text, _secret_values(_PARAMETER, text))


def redact_if_holding(text: str, secrets: Iterable[str]) -> str:
    """A faster `redact`, for many texts: the caller reads the `secrets` once."""
    return redact(text) if any(secret in text for secret in secrets) else text


def _secret_values(pattern: re.Pattern[str], text: str) -> list[slice]:
    """Where the values with secret names stand. The pattern's first group is the name, and its last the value."""
    found: list[slice] = []
    for match in pattern.finditer(text):
        place = slice(*match.span(pattern.groups))
        inside_another = found and match.start() < found[-1].stop
        if is_secret_name(match[1]) and not inside_another and not text[place].startswith(_PLACEHOLDERS):
            found.append(place)
    return found


def _without(text: str, places: list[slice]) -> str:
    for place in reversed(places):
        text = text[: place.start] + HIDDEN + text[place.stop :]
    return text


def after_secret_flags(arguments: Sequence[object]) -> list[bool]:
    """For each argument, whether it is the value of a flag such as `--api-key`."""
    return [
        bool(_FLAG.fullmatch(str(before))) and is_secret_name(str(before)) and not str(argument).startswith("--")
        for before, argument in itertools.pairwise(["", *arguments])
    ]


def redact_data(data: Any, secret: bool = False) -> Any:
    """A JSON-ready copy of options or settings without their secrets, which `redact` hides from then on too."""
    if isinstance(data, Mapping):
        return {str(name): redact_data(value, secret or is_secret_name(str(name))) for name, value in data.items()}
    if isinstance(data, (list, tuple)):
        return [redact_data(each, secret or due) for each, due in zip(data, after_secret_flags(data), strict=True)]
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
    named = _secret_values(_NAMED_VALUE, text)
    for place in (*_secret_values(_PARAMETER, text), *named):
        register_secret(text[place])
    return redact(_without(text, named))


def redact_command(arguments: Iterable[str]) -> list[str]:
    """A command line without its secrets, also those too short for `redact` that an option's name gives away."""

    def hidden(argument: str) -> str:
        argument = _without(argument, _secret_values(_NAMED_VALUE, argument))
        parts = argument.split("=")
        secret = next((n for n, part in enumerate(parts[:-1][:2]) if _is_secret_option(part)), None)
        is_pair = len(parts) > 1 and not parts[-2].startswith("-")
        return redact(argument if secret is None else "=".join([*parts[: secret + 1], HIDDEN]), words=is_pair)

    given = list(arguments)
    return [HIDDEN if due else hidden(each) for each, due in zip(given, after_secret_flags(given), strict=True)]


def _is_secret_option(text: str) -> bool:
    return bool(re.fullmatch(r"[^\s\"'?]+", text)) and "://" not in text and is_secret_name(text)
