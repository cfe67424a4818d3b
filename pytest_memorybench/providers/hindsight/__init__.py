"""Hindsight's engine without a language model: a namespace is a bank, and each turn a document."""

import asyncio
import contextlib
import functools
import importlib.util
import logging
import os
import threading
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import datetime, timezone
from importlib.metadata import version
from typing import Any

from pytest_memorybench.core.errors import ProviderError, Unavailable
from pytest_memorybench.core.provider import spoken
from pytest_memorybench.core.types import Memory, Query, Session
from pytest_memorybench.models import embedding, hub
from pytest_memorybench.models.base import Embedder
from pytest_memorybench.providers.hindsight.postgres import private_database
from pytest_memorybench.providers.remote.base import Remote, in_utc, use_environment
from pytest_memorybench.providers.remote.errors import excerpt
from pytest_memorybench.providers.remote.replies import paged
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.text import encodable

_INSTALL = "pip install 'hindsight-api-slim[embedded-db,local-onnx]' dateparser==1.4.2"
# Hindsight has no k, but fills a budget of tokens. It cuts a turn into chunks of 3,000 characters.
_TOKENS_PER_RESULT = 4000
_PAGE = 1000
# The day of a question about an undated history. Left open it would be today, and scores would drift.
_FIXED_DAY = datetime(2000, 1, 1, tzinfo=timezone.utc)
# The parts of Hindsight that log a failure and go on with a worse search.
_FORGIVING = ("hindsight_api.engine.query_analyzer", "hindsight_api.engine.search")


class Hindsight(Remote):
    @dataclass(frozen=True)
    class Options:
        embedder: str = embedding.DEFAULT_EMBEDDER
        # A cross-encoder's hub name or folder. Without one, the fused ranking is final.
        reranker: str | None = None
        rerank_candidates: int = 300
        # Hindsight's preference for memories from shortly before the question.
        recency: bool = True

    @classmethod
    def preflight(cls, **given: Any) -> None:
        options = cls.Options(**given)
        if options.rerank_candidates < 1:
            raise UsageError("The option 'rerank_candidates' of 'hindsight' must be 1 or more.")
        if not all(map(importlib.util.find_spec, ("hindsight_api", "pg0"))):
            raise Unavailable(
                f"hindsight is not installed. Give it an environment of its own, with {_INSTALL}, "
                "and pass --mb-option python=PATH."
            )
        if options.reranker and importlib.util.find_spec("sentence_transformers") is None:
            raise Unavailable("hindsight needs another package for a reranker: pip install sentence-transformers")
        embedding.check_embedder(options.embedder, cls.runtime)

    def __init__(self, namespace: str, **given: Any) -> None:
        super().__init__(namespace)
        self.preflight(**given)
        options = self.Options(**given)
        embedder = embedding.embedder(options.embedder, self.runtime, cache=False)
        parts = {"language model": False, "reranker": options.reranker, "recency": options.recency}
        off = ", ".join(f"no {part}" for part, used in parts.items() if not used)
        self.version = f"hindsight {version('hindsight-api-slim')} ({off})"
        self.details = asdict(options) | {"embedder": embedder.name}
        # By a document's id: the id of its turn.
        self._turns: dict[str, str] = {}
        self._now = _FIXED_DAY
        dimensions = int(embedder.embed(["size"]).shape[1])
        try:
            database = private_database(dimensions)
        except OSError as error:
            raise Unavailable(f"The database of hindsight does not start here: {excerpt(error, 600)}") from None
        _configure(options)
        from hindsight_api import MemoryEngine, RequestContext

        self._context = RequestContext()
        self._engine = MemoryEngine(database, embeddings=_embeddings(embedder, dimensions))
        # Started here, so that its migrations do not count as ingest time.
        with self._connecting():
            self._resources.callback(lambda: _finish(self._engine.close()))
            _finish(self._engine.initialize())
            self._resources.callback(self._call, self._engine.delete_bank)

    def add(self, session: Session) -> None:
        said = in_utc(session.time) if session.time else None
        self._now = said or self._now
        turns = {f"turn-{len(self._turns) + n}": turn for n, turn in enumerate(session.turns)}
        items = [
            {"content": _storable(spoken(turn)), "event_date": said, "document_id": key} for key, turn in turns.items()
        ]
        if items:
            self._call(self._engine.retain_batch_async, contents=items)
        self._turns |= {key: turn.id for key, turn in turns.items()}

    def forget(self, turn_id: str) -> None:
        for document in [document for document, turn in self._turns.items() if turn == turn_id]:
            self._call(self._engine.delete_document, document_id=document)

    def search(self, query: Query, k: int) -> list[Memory]:
        from hindsight_api.engine.memory_engine import Budget

        if not (self._turns and query.text.strip() and k > 0):
            return []
        with _failing_on_warnings():
            found = self._call(
                self._engine.recall_async,
                query=_storable(query.text),
                budget=Budget.MID,
                max_tokens=k * _TOKENS_PER_RESULT,
                question_date=in_utc(query.time) if query.time else self._now,
            )
        return [self._memory(hit.text, hit.document_id, hit.mentioned_at) for hit in found.results[:k]]

    def memories(self) -> list[Memory]:
        def page(offset: int) -> tuple[list[dict[str, Any]], int | None]:
            units = self._call(self._engine.list_memory_units, limit=_PAGE, offset=offset)["items"]
            return units, offset + len(units) if units else None

        # Before the first write there is no bank to list.
        if not self._turns:
            return []
        places = {document: place for place, document in enumerate(self._turns)}
        units = sorted(paged(page, 0), key=lambda unit: (places[unit["document_id"]], unit["text"]))
        return [self._memory(unit["text"], unit["document_id"], unit["mentioned_at"]) for unit in units]

    def _memory(self, text: str, document: str, said: str | None) -> Memory:
        return Memory(text, (self._turns[document],), datetime.fromisoformat(said) if said else None)

    def _call(self, method: Any, **arguments: Any) -> Any:
        return _finish(method(bank_id=self._namespace, request_context=self._context, **arguments))


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    """One for the process: Hindsight's engines share connections, each of which belongs to a loop."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="hindsight", daemon=True).start()
    return loop


def _finish(call: Any) -> Any:
    return asyncio.run_coroutine_threadsafe(call, _loop()).result()


def _configure(options: Hindsight.Options) -> None:
    hub.refuse_telemetry()
    # Or litellm fetches its price list when it is imported.
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    settings = {
        "LLM_PROVIDER": "none",
        "LLM_TRACE_ENABLED": "false",
        "DB_POOL_SLOW_ACQUIRE_THRESHOLD_SECONDS": "0",
        "DB_POOL_MIN_SIZE": "1",
        "DB_POOL_MAX_SIZE": "20",
        "RERANKER_PROVIDER": "local" if options.reranker else "rrf",
        "RERANKER_MAX_CANDIDATES": str(options.rerank_candidates),
        **({"RERANKER_LOCAL_MODEL": options.reranker} if options.reranker else {}),
        **({} if options.recency else {"RECENCY_DECAY_FUNCTION": "none"}),
    }
    use_environment("HINDSIGHT_API_", settings)
    from hindsight_api.config import clear_config_cache

    clear_config_cache()


def _embeddings(embedder: Embedder, dimensions: int) -> Any:
    """Our embedder as one of Hindsight's."""
    from hindsight_api import Embeddings

    class OurEmbeddings(Embeddings):  # type: ignore[misc]
        provider_name = "memorybench"
        dimension = dimensions

        async def initialize(self) -> None:
            pass

        async def encode(self, texts: list[str]) -> Any:
            return (await asyncio.to_thread(embedder.embed, texts)).tolist()

    return OurEmbeddings()


@contextlib.contextmanager
def _failing_on_warnings() -> Iterator[None]:
    warnings: list[str] = []

    class WarningLog(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            warnings.append(record.getMessage())

    collector = WarningLog(logging.WARNING)
    with contextlib.ExitStack() as stack:
        for logger in map(logging.getLogger, _FORGIVING):
            logger.addHandler(collector)
            stack.callback(logger.removeHandler, collector)
        yield
    if warnings:
        advice = f" These versions work: {_INSTALL}" if "temporal" in warnings[0] else ""
        raise ProviderError(f"hindsight left out a part of its search: {excerpt(warnings[0])}{advice}")


def _storable(text: str) -> str:
    """PostgreSQL takes no NUL in a text."""
    return encodable(text).replace("\0", " ")
