"""JSON for our own typed records."""

from typing import Any

import msgspec

_ENCODER = msgspec.json.Encoder()


def encode(record: object) -> bytes:
    try:
        return _ENCODER.encode(record)
    except UnicodeEncodeError:
        # Half a surrogate pair, as a system leaves when it cuts an emoji in two.
        return _ENCODER.encode(_without_surrogates(msgspec.to_builtins(record)))


def _without_surrogates(data: Any) -> Any:
    if isinstance(data, str):
        return data.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(data, dict):
        return {_without_surrogates(key): _without_surrogates(value) for key, value in data.items()}
    if isinstance(data, (list, tuple)):
        return [_without_surrogates(value) for value in data]
    return data
