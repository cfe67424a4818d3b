"""The base classes of the methods: checked options, an embedder, the current date and an optional model."""

import dataclasses
import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, TypeVar

from pytest_memorybench.core.errors import Unavailable
from pytest_memorybench.core.types import Memory, Query, Session
from pytest_memorybench.methods.shared.index import Vector
from pytest_memorybench.methods.shared.messages import DatedTurn, messages_of
from pytest_memorybench.methods.shared.steps import Model
from pytest_memorybench.models.chat import chat_model, check_chat_model
from pytest_memorybench.models.embedding import DEFAULT_EMBEDDER, check_embedder, embedder
from pytest_memorybench.models.runtime import UsesRuntime
from pytest_memorybench.models.spec import parse_embedder
from pytest_memorybench.providers.signatures import check_options
from pytest_memorybench.support.errors import UsageError

Number = TypeVar("Number", int, float)
# Headings, each with a line for every item that is held under it.
Contents = Mapping[str, Sequence[str]]

_LARGEST = 10**12


def within(low: float, high: float, *, default: Number) -> Number:
    """An option's range. A number without one must not be negative."""
    return dataclasses.field(default=default, metadata={"range": (low, high)})


def at_least(low: float, *, default: Number) -> Number:
    return within(low, _LARGEST, default=default)


def cosine(default: float) -> float:
    return within(-1, 1, default=default)


@dataclass(frozen=True)
class BaseOptions:
    embedder: str = DEFAULT_EMBEDDER


@dataclass(frozen=True)
class ModelOptions(BaseOptions):
    llm: str | None = None

    @property
    def needs_model(self) -> bool:
        return True


class Method(UsesRuntime, ABC):
    name: ClassVar[str]
    Options: ClassVar[type[BaseOptions]]

    def __init__(self, namespace: str, **options: Any) -> None:
        self.options = self._checked(options)
        self.embedder = embedder(self.options.embedder, self.runtime)
        # The time of the latest session that had one.
        self.now: datetime | None = None
        self.counts: dict[str, int] = {}

    @classmethod
    def preflight(cls, **options: Any) -> None:
        check_embedder(cls._checked(options).embedder, cls.runtime)

    @classmethod
    def _checked(cls, given: Mapping[str, Any]) -> BaseOptions:
        check_options(cls.name, cls, given)
        options = cls.Options(**given)
        for option in dataclasses.fields(options):
            value, (low, high) = getattr(options, option.name), option.metadata.get("range", (0, _LARGEST))
            if isinstance(value, (int, float)) and not (low <= value <= high and math.isfinite(value)):
                raise UsageError(
                    f"The option {option.name!r} of {cls.name!r} must be from {low:g} to {high:g}, not {value!r}."
                )
        if isinstance(options, ModelOptions) and options.needs_model and not options.llm:
            raise Unavailable(f"{cls.name} needs a language model. Pass --mb-option llm=SPEC, as in llm=openai:MODEL.")
        return options

    @property
    def deterministic(self) -> bool:
        """True unless the method uses a language model or remote embeddings, or learns from searches."""
        options = self.options
        varies = getattr(options, "needs_model", False) or getattr(options, "learn_from_searches", False)
        return not varies and parse_embedder(options.embedder).endpoint is None

    @property
    def details(self) -> dict[str, Any]:
        return dataclasses.asdict(self.options) | {"embedder": self.embedder.name}

    @property
    def counters(self) -> dict[str, int]:
        return self.counts | self.embedder.counters

    def add(self, session: Session) -> None:
        self.now = session.time or self.now
        if session.turns:
            self.write(messages_of(session))

    def ready(self) -> None:
        """Store whatever is still buffered."""

    def search(self, query: Query, k: int) -> list[Memory]:
        return self.read(query, k)[:k] if k > 0 else []

    def embed(self, text: str) -> Vector:
        vector: Vector = self.embedder.embed([text])[0]
        return vector

    @abstractmethod
    def write(self, messages: list[DatedTurn]) -> None:
        """Take in one session, which has at least one message."""

    @abstractmethod
    def read(self, query: Query, k: int) -> list[Memory]:
        """Memories, best first. Those past k are dropped."""

    @abstractmethod
    def forget(self, turn_id: str) -> None:
        """Delete a turn and the memories that cite it. Summaries that cite no turns are not rewritten."""

    @abstractmethod
    def memories(self) -> list[Memory]:
        """All that is held, as `read` would give it, with summaries and whatever else `read` leaves out."""

    @abstractmethod
    def describe(self) -> Contents:
        """What is held now, for `memorybench inspect`."""


class ModelMethod(Method):
    options: ModelOptions

    @classmethod
    def preflight(cls, **options: Any) -> None:
        super().preflight(**options)
        checked = cls._checked(options)
        if isinstance(checked, ModelOptions) and checked.needs_model:
            check_chat_model(str(checked.llm), cls.runtime)

    @functools.cached_property
    def model(self) -> Model:
        return Model(chat_model(str(self.options.llm), self.runtime))

    @property
    def details(self) -> dict[str, Any]:
        return super().details | {"llm": self.model.name if self.options.needs_model else None}

    @property
    def counters(self) -> dict[str, int]:
        if not self.options.needs_model:
            return super().counters
        return {"model_steps": self.model.steps.total(), "fallbacks": self.model.fallbacks.total(), **super().counters}
