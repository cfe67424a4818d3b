"""Taking secrets and this machine's paths out of what is published."""

import hashlib
import re
from collections.abc import Callable, Mapping
from typing import Any

from pytest_memorybench.support.secrets import HIDDEN, is_secret_name, redact

_PATH_START = re.compile(
    r"""
      (?<![\w/.)\]}*>%]) / (?![\s/]|$|[\w-]*>)    # /home, but not </tag>
    | (?<=^-[A-Za-z]) /                          # -c/home
    | (?<=://) / | (?<![\w:/]) // (?=\w)         # file:///home, //server
    | (?<![\w.]) (?: ~[\w.-]{0,40} | \.\. ) [/\\]   # ~/data, ../data
    | (?<!\w) [A-Za-z]: (?: \\ | /(?!/) )        # C:\Users
    | (?<![\w\\]) \\\\ (?=[\w?.])                # \\server
    """,
    re.VERBOSE,
)
# A path may hold spaces, so all up to the end of its line, or of its quotation, counts as part of it.
_REST = {'"': re.compile(r'[^"\n]*'), "'": re.compile(r"[^\n]*?(?='(?!\w)|$)", re.MULTILINE), "": re.compile(r".*")}
_SETTING = re.compile(r"(?<![\w-])(?:(--?[\w-]{1,60})[ =]|([\w-]{1,60})[\"']?\s?[=:])")


def is_clean(text: str) -> bool:
    return not _PATH_START.search(text) and redact(text) == text


def public_name(text: str) -> str:
    """Remove known secrets, and replace each local path with a short hash, so that different paths stay different."""
    text, parts, done = redact(text), [], 0
    while start := _PATH_START.search(text, done):
        rest = _REST.get(text[start.start() - 1 : start.start()], _REST[""]).match(text, start.end())
        end = rest.end() if rest else len(text)
        digest = hashlib.sha256(text[start.start() : end].encode("utf-8", "replace")).hexdigest()[:8]
        parts += [text[done : start.start()], f"<path {digest}>"]
        done = end
    return "".join([*parts, text[done:]])


def public_text(text: str) -> str:
    """As `public_name`, and also drop all that follows a name such as `api_key`, whose value may be a secret."""
    secret = next((found for found in _SETTING.finditer(text) if is_secret_name(found[1] or found[2])), None)
    return public_name(text if secret is None else text[: secret.end()] + HIDDEN)


def public_data(data: Any, clean: Callable[[str], str]) -> Any:
    if isinstance(data, str):
        return clean(data)
    if isinstance(data, Mapping):
        return {public_name(str(name)): public_data(value, clean) for name, value in data.items()}
    if isinstance(data, (list, tuple)):
        pairs = zip([None, *data], data, strict=False)
        return [HIDDEN if _asks_for_secret(before) else public_data(item, clean) for before, item in pairs]
    return data


def _asks_for_secret(argument: object) -> bool:
    return isinstance(argument, str) and bool(re.fullmatch(r"--?[\w-]+", argument)) and is_secret_name(argument)
