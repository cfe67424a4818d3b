"""A model's table in pyproject.toml."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pytest_memorybench.config import values

# Fields of a request that have a setting of their own, or that the client has to control.
_RESERVED = ("temperature", "seed", "max_tokens", "max_completion_tokens", "model", "messages", "input", "stream", "n")


@dataclass(frozen=True)
class ModelTerms:
    """`[tool.memorybench.models."NAME"]`. Prices are dollars for a million tokens, and the timeout is in seconds."""

    input_price: float | None = None
    output_price: float | None = None
    context_window: int | None = None
    temperature: float | None = None
    seed: int | None = None
    max_tokens: int | None = None
    reasoning_effort: str | None = None
    timeout: float = 600.0
    extra_body: Mapping[str, Any] | None = None
    # For input tokens that the server read from its prompt cache, and for those that it wrote there.
    cached_input_price: float | None = None
    cache_write_price: float | None = None

    @property
    def reply_settings(self) -> str:
        """The settings that can change a reply, for cache keys and fingerprints. Empty for the defaults."""
        # Hashed, since it may hold a key.
        extra = (
            self.extra_body and hashlib.sha256(json.dumps(self.extra_body, sort_keys=True).encode()).hexdigest()[:16]
        )
        settings = {
            "temperature": float(self.temperature) if self.temperature else None,
            "seed": self.seed,
            "max-tokens": self.max_tokens,
            "reasoning-effort": self.reasoning_effort,
            "extra-body": extra or None,
        }
        return " ".join(f"{name}={value}" for name, value in settings.items() if value is not None)


def _temperature(value: object) -> float:
    expected = "a number from 0 to 2"
    if not 0 <= values.number(value, expected) <= 2:
        raise ValueError(expected)
    return values.number(value)


def _effort(value: object) -> str:
    if not isinstance(value, str) or not (value.isascii() and value.isalpha()):
        raise ValueError('one word that the model knows, such as "low"')
    return value


def extra_body(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("a table, such as { enable_thinking = false }")
    if reserved := [name for name in _RESERVED if name in value]:
        raise ValueError(f"without {reserved[0]!r}, which is set by pytest-memorybench or by a setting of its own")
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        raise ValueError("a table that JSON can hold: no date, time, inf or nan") from None
    return value


READERS: dict[str, Callable[[object], Any]] = {
    "input-price": values.amount,
    "output-price": values.amount,
    "cached-input-price": values.amount,
    "cache-write-price": values.amount,
    "context-window": values.whole(1),
    "temperature": _temperature,
    "seed": values.whole(0, 2**31 - 100),  # leaving room for the number of a vote, which is added
    "max-tokens": values.whole(1),
    "reasoning-effort": _effort,
    "timeout": values.positive,
    "extra-body": extra_body,
}
