"""Ranking turns by keywords, embeddings, dates, neighbours and speaker, with no language model.

Single turns, ranked by a weighted sum of signals. Neighbours lend a turn their score, never their text.
"""

from __future__ import annotations

from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

from pytest_memorybench.core.types import Memory, Query
from pytest_memorybench.methods.hybrid.options import Hybrid2Options, HybridOptions
from pytest_memorybench.methods.shared.base import Contents, Method
from pytest_memorybench.methods.shared.index import Vector
from pytest_memorybench.methods.shared.messages import DatedTurn
from pytest_memorybench.models.encoders import Reranker

if TYPE_CHECKING:
    from pytest_memorybench.methods.hybrid.signals import Scores, Signals


class Hybrid(Method):
    name = "hybrid"
    Options = HybridOptions
    options: HybridOptions
    search_options = ("rerank_turns", *(each.name for each in fields(HybridOptions) if each.name.endswith("_weight")))

    def __init__(self, namespace: str, **options: Any) -> None:
        super().__init__(namespace, **options)
        self._reranker = Reranker(self.options.reranker, self.runtime) if self.options.reranker else None
        self._sessions: list[list[DatedTurn]] = []
        self._vectors: list[Vector] = []
        self._signals: Signals | None = None

    @classmethod
    def preflight(cls, **options: Any) -> None:
        super().preflight(**options)
        if options.get("reranker"):
            Reranker(options["reranker"], cls.runtime)

    @property
    def details(self) -> dict[str, Any]:
        return super().details | {"reranker": self._reranker and self._reranker.name}

    def retune(self, **options: Any) -> None:
        self.options = replace(self.options, **options)

    def write(self, messages: list[DatedTurn]) -> None:
        self._vectors.append(self.embedder.embed([message.text for message in messages]))
        self._sessions.append(messages)
        self._signals = None

    def forget(self, turn_id: str) -> None:
        held = [
            ([session[at] for at in kept], vectors[kept])
            for session, vectors in zip(self._sessions, self._vectors, strict=True)
            if (kept := [at for at, message in enumerate(session) if message.turn.id != turn_id])
        ]
        self._sessions, self._vectors = [session for session, _ in held], [vectors for _, vectors in held]
        self._signals = None

    def ready(self) -> None:
        if self._sessions:
            self._indexed()

    def signals(self, query: Query) -> dict[str, Scores]:
        """Each signal's value for every turn, in the order in which the turns were added."""
        return self._indexed().of(query.text, self.embed(query.text), query.time or self.now)

    def read(self, query: Query, k: int) -> list[Memory]:
        import numpy as np

        if not self._sessions:
            return []
        weighted = [getattr(self.options, f"{name}_weight") * values for name, values in self.signals(query).items()]
        scores = np.sum(weighted, axis=0)
        order = np.argsort(-scores, kind="stable")
        messages = self._indexed().messages
        if self._reranker:
            from pytest_memorybench.methods.hybrid.signals import standardised

            head = order[: self.options.rerank_turns]
            second = standardised(np.array(self._reranker.score(query.text, [messages[at].text for at in head])))
            order[: len(head)] = head[np.argsort(-(scores[head] + self.options.rerank_weight * second), kind="stable")]
        return [messages[at].memory for at in order[:k]]

    def memories(self) -> list[Memory]:
        return [message.memory for session in self._sessions for message in session]

    def describe(self) -> Contents:
        held = zip(self._indexed().messages, self._indexed().periods, strict=True) if self._sessions else []
        return {
            "Turns": [
                f"[{'; '.join(each.label for each in periods) or 'undated'}] {message.text}"
                for message, periods in held
            ]
        }

    def _indexed(self) -> Signals:
        # Imported here, so that a process which only checks the options pays nothing for numpy.
        from pytest_memorybench.methods.hybrid.signals import Signals

        self._signals = self._signals or Signals(self._sessions, self._vectors, self.options)
        return self._signals


class Hybrid2(Hybrid):
    """Trusts a turn's neighbours only as far as this history's sessions stay on a topic."""

    name = "hybrid-2"
    Options = Hybrid2Options
    options: Hybrid2Options

    def signals(self, query: Query) -> dict[str, Scores]:
        found = super().signals(query)
        trust = min(1.0, max(0.0, self._indexed().coherence / self.options.full_coherence))
        return found | {name: trust * found[name] for name in ("window", "session")}
