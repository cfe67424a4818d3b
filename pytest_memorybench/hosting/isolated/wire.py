"""What passes between the two interpreters: lines of JSON, from which only the types named here are rebuilt."""

import dataclasses
import itertools
import json
import numbers
import reprlib
import threading
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path, PurePath
from typing import IO, Any

from pytest_memorybench.config.model_table import ModelTerms
from pytest_memorybench.core.errors import MissingExtra, ModelError, ProviderError, RunStopped, Unavailable
from pytest_memorybench.core.types import Memory, NotTold, Query, Reply, Session, ToolCall, Turn
from pytest_memorybench.models.budget import Spend
from pytest_memorybench.models.runtime import Estimated
from pytest_memorybench.support.errors import MemorybenchError, UsageError, describe_exception

Message = dict[str, Any]

# A wrapper script or a sitecustomize may print before the child has moved its output aside.
_MARK = b"memorybench:"
_RECORDS = {kind.__name__: kind for kind in (Memory, Query, Reply, Session, ToolCall, Turn, Spend, ModelTerms)}
# The most particular first.
_ERRORS = (UsageError, MissingExtra, Unavailable, ProviderError, ModelError, RunStopped, MemorybenchError, Estimated)
# Ends a generator that would not end by itself.
_MOST_ITEMS = 100_000


class Sender:
    """Writes whole messages, from any thread."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = pipe
        self._lock = threading.Lock()

    def send(self, message: Message) -> None:
        line = b"\n" + _MARK + json.dumps(message).encode("ascii") + b"\n"
        with self._lock:
            self._pipe.write(line)
            self._pipe.flush()


def messages(pipe: IO[bytes]) -> Iterator[Message]:
    for line in pipe:
        if line.startswith(_MARK) and line.endswith(b"\n"):
            yield json.loads(line[len(_MARK) :])


def encode(value: Any) -> Any:
    if value is None or isinstance(value, (str, bool)):
        return value
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    for name, kind in _RECORDS.items():
        if isinstance(value, kind):
            return {name: [encode(getattr(value, field.name)) for field in dataclasses.fields(kind)]}
    if isinstance(value, NotTold):
        return {"not told": []}
    if isinstance(value, datetime):
        return {"datetime": datetime.isoformat(value)}
    if isinstance(value, PurePath):
        return {"path": str(value)}
    if isinstance(value, Mapping):
        return {"mapping": {str(name): encode(item) for name, item in value.items()}}
    if isinstance(value, (Sequence, Iterator, set, frozenset)) and not isinstance(value, (bytes, bytearray)):
        items = [encode(item) for item in itertools.islice(value, _MOST_ITEMS if isinstance(value, Iterator) else None)]
        if isinstance(value, (set, frozenset)):
            return {"set": items}
        return {"tuple": items} if isinstance(value, tuple) else items
    return {"other": [type(value).__name__, reprlib.repr(value), str(value)[:1000]]}


def decode(data: Any) -> Any:
    if isinstance(data, list):
        return [decode(item) for item in data]
    if not isinstance(data, dict):
        return data
    [(tag, content)] = data.items()
    if tag in _RECORDS:
        return _RECORDS[tag](*decode(content))
    if tag == "mapping":
        return {name: decode(item) for name, item in content.items()}
    if tag == "not told":
        return NotTold()
    if tag == "other":
        return _stand_in(*content)
    builders: dict[str, Any] = {"datetime": datetime.fromisoformat, "path": Path, "tuple": tuple, "set": set}
    return builders[tag](decode(content))


def _stand_in(name: str, shown: str, text: str) -> object:
    """An object with the type's name and the texts of one that cannot be sent, for errors to quote."""
    return type(name, (), {"__repr__": lambda _: shown, "__str__": lambda _: text})()


def encode_error(error: BaseException, prefix: str = "") -> list[str]:
    for kind in _ERRORS:
        if isinstance(error, kind):
            return [kind.__name__, f"{prefix}{error}"]
    return [ProviderError.__name__, describe_exception(error)]


def decode_error(data: Sequence[str]) -> Exception:
    kind = next(kind for kind in _ERRORS if kind.__name__ == data[0])
    # Past `__init__`, which may compose a message of its own.
    return Exception.__new__(kind, data[1])
