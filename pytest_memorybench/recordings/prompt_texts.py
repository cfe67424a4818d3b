"""Making a prompt's texts fit to trace: packed data is unpacked, and what is no memory is cut out."""

import ast
import contextlib
import html
import json
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pytest_memorybench.recordings.parts import Part

# As `cat -n` and Anthropic's memory tool write them.
_LINE_NUMBER = re.compile(r"^(?: {1,5}\d{1,5}\t| {0,5}\d{1,6}→)", re.MULTILINE)
# A string literal within JSON, or within Python's repr() of a value.
_LITERAL = re.compile(r"""(?<=[\[{(=:,])\s{0,40}("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')(?=\s{0,40}[,\]})])""")
_OPENS, _CLOSES = re.compile(r"""(?:^|[\n:>"'“`\]]) *$"""), re.compile(r""" *(?:$|[\r\n<"'”`]|\\n)""")
# How a tool's result leads up to a repeat of what it was given.
_ECHO = re.compile(
    r"^\W*(?:\d+ |found \d+ |search )?(?:no \w+|nothing|results?|matches)\b[\w ]{0,30}\b(?:for|match\w*|about)\W{1,3}$"
    r"|^\W*(?:saved|stored|remembered|noted)[\w ]{0,20}:\W{1,3}$",
    re.IGNORECASE,
)
_LEAD = 80
# Python's parser needs far more memory than the text that it reads.
_LONGEST_REPR = 1_000_000


def unpacked(text: str, echoed: Mapping[str, Any] | None = None) -> Iterator[str]:
    """The text without escapes and line numbers. Data gives one text for each record."""
    data = _parsed(text.strip()) if text.lstrip().startswith(("{", "[", '"')) else None
    if isinstance(data, dict | list | str):
        yield from texts_of(data, echoed)
    elif plain := _LINE_NUMBER.sub("", _LITERAL.sub(_unescaped, text) if "\\" in text else text).strip():
        yield plain


def texts_of(data: object, echoed: Mapping[str, Any] | None = None) -> Iterator[str]:
    """A record is one text of `name: value` lines, so that its fields are read together.

    `echoed` are a call's arguments, which are left out where its result repeats them at the top.
    """
    if isinstance(data, list | tuple):
        for each in data:
            yield from texts_of(each)
    elif isinstance(data, Mapping):
        lines, inner = [], []
        for name, value in data.items():
            if value != (echoed or {}).get(name) and (texts := list(texts_of(value))):
                lines.append(f"{name}: {texts[0]}" if len(texts) == 1 else f"{name}:")
                inner += texts if len(texts) > 1 else []
        yield from filter(None, ["\n".join(lines), *inner])
    elif data is not None:
        yield from unpacked(data, echoed) if isinstance(data, str) else [str(data)]


def without_echo(result: str, arguments: Mapping[str, Any]) -> str:
    """A tool's result without the query in `No results for "query"`, which the model wrote itself."""
    for value in arguments.values():
        if isinstance(value, str) and (start := result.find(value)) > 0 and _ECHO.search(result[:start][:_LEAD]):
            result = result[:start] + result[start + len(value) :]
    return result


def without_output(text: str, output: str) -> str:
    """Cut out a model's output where it stands by itself, as after `Assistant:`, and not within a sentence."""
    return _cut(text, [span for span in _copies(text, output) if _apartness(text, span) == 2])


def without_message(parts: Sequence[Part], message: str) -> list[Part]:
    """One request's parts without the user's message, also where a template wraps it.

    A question is cut wherever it stands, since its options may hold the answer. Other words may well be those of a
    memory too, so only their likeliest copy is cut.
    """
    message = message.strip()
    rest = [part for part in parts if part.kind != "user" or part.text.strip() != message]
    if len(message) > 1 and any(sign in message for sign in "?？\n"):
        return [part._replace(text=_cut(part.text, _copies(part.text, message))) for part in rest]
    copies = [
        (part.kind == "user", _apartness(part.text, span), place, span)
        for place, part in enumerate(rest)
        if part.kind in ("user", "system")
        for span in _copies(part.text, message)
    ]
    if copies and len(rest) == len(parts):
        *_, place, span = max(copies)
        rest[place] = rest[place]._replace(text=_cut(rest[place].text, [span]))
    return rest


def _copies(text: str, wanted: str) -> list[tuple[int, int]]:
    """Where the text has it, plain or escaped, and not as a piece of a longer word."""
    if not (wanted := wanted.strip()):
        return []
    dumped = (json.dumps(wanted), json.dumps(wanted, ensure_ascii=False), repr(wanted))
    forms = {wanted, html.escape(wanted), html.escape(wanted, quote=False), *(each[1:-1] for each in dumped)}
    present = "|".join(re.escape(form) for form in sorted(forms, key=len, reverse=True) if form in text)
    before = r"(?:(?<=\\n)|(?<!\w))" if wanted[0].isalnum() else ""
    after = r"(?!\w)" if wanted[-1].isalnum() else ""
    return [found.span() for found in re.finditer(f"{before}(?:{present}){after}", text, re.ASCII)] if present else []


def _apartness(text: str, span: tuple[int, int]) -> int:
    """On how many of its two sides a line's end, a label, a quotation mark or a tag sets it off."""
    start, end = span
    return bool(_OPENS.search(text, max(0, start - _LEAD), start)) + bool(_CLOSES.match(text, end))


def _cut(text: str, spans: Sequence[tuple[int, int]]) -> str:
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    return "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def _parsed(text: str) -> object:
    """JSON, or the repr() that some frameworks make of a tool's result. None if it is neither."""
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text, strict=False, parse_int=str, parse_float=str)
    failures = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
    with contextlib.suppress(*failures), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.literal_eval(text) if len(text) < _LONGEST_REPR else None
    return None


def _unescaped(literal: re.Match[str]) -> str:
    text = _parsed(literal[1]) if "\\" in literal[1] else None
    return f' "{text}"' if isinstance(text, str) else literal[0]
