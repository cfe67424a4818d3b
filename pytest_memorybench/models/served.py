"""Which model is really behind a name, so that new weights never get the cached replies of the old ones."""

import contextlib
import json
import threading
from dataclasses import replace
from typing import Any

from pytest_memorybench.models.calls import Meter
from pytest_memorybench.models.discovery import ServerFacts, discover
from pytest_memorybench.models.reply_cache import digest
from pytest_memorybench.support.files import replacing
from pytest_memorybench.support.paths import cache_dir

FORMAT = 1
# The two ways in which a server tells: the weights that it lists, and the name in its replies.
_SIGNS = ("weights", "name")


class ServedModel:
    """The cache remembers the first model that it saw under a name, and the latest. A later one has keys of its own."""

    def __init__(self, meter: Meter, *, chat: bool = True) -> None:
        self._meter, self._chat = meter, chat
        self._path = cache_dir() / f"servers-{FORMAT}" / f"{digest(meter.spec.identity())[:32]}.json"
        self._lock = threading.RLock()
        self._facts: ServerFacts | None = None
        self._known: dict[str, Any] = {}
        self._names: list[str] = []
        self.warnings: list[str] = []

    @property
    def facts(self) -> ServerFacts:
        """The server is asked once. In an estimate, or where it cannot be reached, its last answer stands."""
        with self._lock:
            if self._facts is None:
                self._known = self._read()
                asks = self._meter.spec.endpoint and not (self._meter.runtime.estimate or self._meter.via_gateway)
                told = discover(self._meter, chat=self._chat) if asks else None
                window = self._known.get("window")
                self._facts = told or ServerFacts(window if type(window) is int else None)
                if told:
                    self._learn("weights", told.weights)
                    self._remember(window=told.window)
            return self._facts

    @property
    def slots(self) -> int | None:
        """As far as is known already."""
        return self._facts.slots if self._facts else None

    @property
    def generation(self) -> list[str]:
        """For a cache key: empty until another model has been seen under this name."""
        with self._lock:
            _ = self.facts
            return [str(self._known[s]) for s in _SIGNS if self._known.get(s) != self._known.get(f"first_{s}")]

    def label(self, name: str | None = None) -> str | None:
        """For the run's record. `name` is that of a reply; without it, the latest."""
        name, weights = name or self._known.get("name"), self._known.get("weights")
        return f"{name} ({weights})" if name and weights and not weights.startswith(name) else weights or name

    def learn_window(self, window: int) -> None:
        with self._lock:
            self._facts = replace(self.facts, window=window)

    def replied_as(self, name: str | None) -> None:
        with self._lock:
            if name is None or name in self._names:
                return
            _ = self.facts
            self._names.append(name)
            # A router may choose anew for each request, so only the run's first name goes into keys.
            if len(self._names) == 1:
                self._learn("name", name)
            elif len(self._names) == 2:
                self.warnings.append(
                    f"{self._meter.spec.name} replied as both {self._names[0]} and {name} in this run."
                )

    def _learn(self, sign: str, value: str | None) -> None:
        before = self._known.get(sign)
        if value is None or value == before:
            return
        if before is not None and not self.warnings:
            late = " Run again to replace any that this run took from the cache before its first call." * (
                sign == "name"
            )
            self.warnings.append(
                f"{self._meter.spec.name} is now served by another model: {value}, not {before}. Cached replies of "
                f"the old one are no longer used, and a baseline made with it may not compare.{late}"
            )
        self._remember(**{sign: value, f"first_{sign}": self._known.get(f"first_{sign}", value)})

    def _read(self) -> dict[str, Any]:
        with contextlib.suppress(OSError, ValueError, RecursionError):
            known = json.loads(self._path.read_bytes()) if self._meter.caches else None
            if isinstance(known, dict) and known.get("format") == FORMAT:
                return known
        return {}

    def _remember(self, **news: object) -> None:
        if all(self._known.get(name) == value for name, value in news.items()):
            return
        self._known |= {"format": FORMAT, **news}
        if self._meter.caches:
            with contextlib.suppress(OSError), replacing(self._path) as scratch:
                scratch.write_text(json.dumps(self._known, sort_keys=True), encoding="ascii")
