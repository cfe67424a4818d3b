"""Keeping keys out of files, logs and error messages."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

HIDDEN = "***"

_SECRET_NAME = re.compile(
    r"(?:^|[^a-z])(?:(?:api|access|secret|private|auth)?(?:key|token)|secret|passw(?:or)?d|pwd|credentials?"
    r"|auth|authorization|cookie|sig|signature)(?:$|[^a-z])"
)
# Shorter values, such as "true" or "none", would blank out ordinary words.
_SHORTEST_SECRET = 8
_URL_LOGIN = re.compile(r"(?<=://)[^/\s@'\"]+(?=@)")
_URL_PARAMETER = re.compile(r"(?<=[?&])([\w.-]{1,60})=([^&\s'\"#]+)")
_registered: set[str] = set()


def is_secret_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    # The shell's PWD is a folder, and a variable that names a key's file or variable holds no key.
    if name in ("PWD", "OLDPWD") or words.endswith(("_env", "_file", "_path", "_dir", "_sock")):
        return False
    return _SECRET_NAME.search(words) is not None


def register_secret(value: str) -> None:
    """Have `redact` hide a value that the environment's names do not give away."""
    if len(value) >= _SHORTEST_SECRET:
        _registered.add(value)


def known_secrets() -> list[str]:
    """Longest first, so that a secret that contains another is hidden whole."""
    found = {value for name, value in os.environ.items() if len(value) >= _SHORTEST_SECRET and is_secret_name(name)}
    return sorted(found | _registered, key=len, reverse=True)


def redact(text: str) -> str:
    for secret in known_secrets():
        text = text.replace(secret, HIDDEN)
    text = _URL_LOGIN.sub(HIDDEN, text)
    return _URL_PARAMETER.sub(lambda found: f"{found[1]}={HIDDEN}" if is_secret_name(found[1]) else found[0], text)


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
        register_secret(login.rpartition(":")[2])
    for name, value in _URL_PARAMETER.findall(text):
        if is_secret_name(name):
            register_secret(value)
    return redact(text)


def redact_command(arguments: Iterable[str]) -> list[str]:
    """A command line without its secrets, also those too short for `redact` that an option's name gives away."""

    def hidden(argument: str) -> str:
        parts = argument.split("=")
        secret = next((n for n, part in enumerate(parts[:-1][:2]) if is_secret_name(part) and "://" not in part), None)
        return redact(argument if secret is None else "=".join([*parts[: secret + 1], HIDDEN]))

    return [hidden(argument) for argument in arguments]
