"""MemPalace: each turn is a drawer, stored word for word, in a palace that is a temporary folder."""

import contextlib
import hashlib
import importlib.util
import os
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from pytest_memorybench.core.errors import ProviderError, Unavailable
from pytest_memorybench.core.provider import turn_memories
from pytest_memorybench.core.types import Memory, Query, Session
from pytest_memorybench.models import embedding
from pytest_memorybench.providers.embedding_server import EmbeddingServer
from pytest_memorybench.providers.remote.base import Remote, loopback_without_proxy, use_environment
from pytest_memorybench.providers.remote.errors import excerpt
from pytest_memorybench.providers.remote.replies import paged
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.text import encodable

# Older releases do not say which date a result has, and ignore MEMPALACE_CONFIG_DIR, so they read the user's settings.
_OLDEST = (3, 10)
_PAGE = 1000


class MemPalace(Remote):
    """Uses the library below the MCP tools, which take no date and cut a text at 800 characters."""

    free_to_repeat = True

    @dataclass(frozen=True)
    class Options:
        embedder: str = embedding.DEFAULT_EMBEDDER
        candidate_strategy: Literal["vector", "union"] = "vector"

    @classmethod
    def preflight(cls, **given: Any) -> None:
        if importlib.util.find_spec("mempalace") is None:
            raise Unavailable(
                "mempalace is not installed. Give it an environment of its own, with pip install mempalace "
                "'tokenizers<1', and pass --mb-option python=PATH."
            )
        installed = version("mempalace")
        if tuple(map(int, re.findall(r"\d+", installed)[:2])) < _OLDEST:
            raise UsageError(
                f"mempalace {installed} is too old: the provider cannot read its dates, or keep it from your own "
                "settings. It is tested with 3.11.0. In MemPalace's environment, run: pip install mempalace==3.11.0"
            )
        embedding.check_embedder(cls.Options(**given).embedder, cls.runtime)

    def __init__(self, namespace: str, **given: Any) -> None:
        super().__init__(namespace)
        self.preflight(**given)
        self._options = self.Options(**given)
        embedder = embedding.embedder(self._options.embedder, self.runtime, cache=False)
        self.version = f"mempalace {version('mempalace')}"
        self.details = asdict(self._options) | {"embedder": embedder.name}
        # By a drawer's id: the turn that it holds.
        self._drawers: dict[str, Memory] = {}
        with self._connecting():
            self._folder = self._temporary_folder()
            self._palace = str(self._folder / "palace")
            self._embeddings = self._own(EmbeddingServer(embedder))
            with self._configured():
                from mempalace.palace import get_backend_for_palace, get_collection

                self._collection = get_collection(self._palace, create=True)
                self._resources.callback(_lock_file(self._palace).unlink, missing_ok=True)
                self._resources.callback(get_backend_for_palace(self._palace).close_palace, self._palace)

    def add(self, session: Session) -> None:
        drawers = {f"drawer-{len(self._drawers) + n}": memory for n, memory in enumerate(turn_memories(session))}
        dates = dict.fromkeys(("filed_at", "authored_at"), session.time.isoformat()) if session.time else {}
        place = {"wing": "history", "room": "general", "chunk_index": 0}
        if drawers:
            with self._configured():
                self._collection.upsert(
                    ids=list(drawers),
                    documents=[encodable(memory.text) for memory in drawers.values()],
                    # A file of its own for each, or MemPalace would take a session's turns for chunks of one text.
                    metadatas=[{**place, **dates, "source_file": drawer} for drawer in drawers],
                )
        self._drawers |= drawers

    def forget(self, turn_id: str) -> None:
        if drawers := [drawer for drawer, memory in self._drawers.items() if turn_id in memory.sources]:
            with self._configured():
                self._collection.delete(ids=drawers)

    def search(self, query: Query, k: int) -> list[Memory]:
        if not (self._drawers and query.text.strip() and k > 0):
            return []
        with self._configured():
            from mempalace.searcher import search_memories

            strategy = self._options.candidate_strategy
            found = search_memories(encodable(query.text), self._palace, n_results=k, candidate_strategy=strategy)
        # A failure is returned, beside an empty list of results.
        if found.get("error"):
            raise ProviderError(f"mempalace: the search failed: {excerpt(found['error'])}")
        return [Memory(hit["text"], self._drawers[hit["drawer_id"]].sources, _time(hit)) for hit in found["results"]]

    def memories(self) -> list[Memory]:
        def page(offset: int) -> tuple[list[tuple[str, str]], int | None]:
            found = self._collection.get(limit=_PAGE, offset=offset, include=["documents"])
            return list(zip(found.ids, found.documents, strict=True)), offset + len(found.ids) if found.ids else None

        with self._configured():
            texts = dict(paged(page, 0))
        return [replace(turn, text=texts[drawer]) for drawer, turn in self._drawers.items() if drawer in texts]

    @contextlib.contextmanager
    def _configured(self) -> Iterator[None]:
        """MemPalace reads its settings from the environment at each call, and two palaces may be open at once."""
        server = self._embeddings
        embeddings = {"MODEL": "openai-compat", "API_URL": server.url, "API_KEY": server.key, "API_MODEL": "relayed"}
        settings = {f"EMBEDDING_{name}": value for name, value in embeddings.items()}
        use_environment("MEMPALACE_", {"CONFIG_DIR": str(self._folder / "config"), **settings})
        os.environ.update(ANONYMIZED_TELEMETRY="False", **loopback_without_proxy())
        with server.serving():
            yield


def _time(hit: dict[str, Any]) -> datetime | None:
    return datetime.fromisoformat(hit["authored_at"]) if hit.get("authored_at_source") == "authored_at" else None


def _lock_file(palace: str) -> Path:
    """The empty file that MemPalace leaves in the home folder for each palace."""
    key = hashlib.sha256(os.path.normcase(os.path.realpath(palace)).encode()).hexdigest()[:16]
    return Path.home() / ".mempalace" / "locks" / f"mine_palace_{key}.lock"
