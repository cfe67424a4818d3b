"""The open-source mem0 package, in this process."""

from __future__ import annotations

import functools
import importlib.util
from datetime import datetime
from typing import Any, Literal

from pytest_memorybench.core.errors import ProviderError, Unavailable, UsageError
from pytest_memorybench.core.provider import require_extra, spoken
from pytest_memorybench.core.surrogates import encodable
from pytest_memorybench.core.types import Memory, Query, Session, Turn
from pytest_memorybench.models import calls, embedding, runtime
from pytest_memorybench.models.chat import check_chat_model
from pytest_memorybench.models.openai_chat import OpenAIChat
from pytest_memorybench.models.spec import parse_chat
from pytest_memorybench.providers.mem0 import clients
from pytest_memorybench.providers.mem0.supervision import Supervisor, package

Ranking = Literal["dense", "dense+bm25", "dense+bm25+spacy"]

_NEEDED_BY_SIGNAL = {
    "bm25": (("fastembed",), "pip install fastembed"),
    "spacy": (("spacy", "en_core_web_sm"), "pip install spacy, then python -m spacy download en_core_web_sm"),
}
# mem0 builds its clients even where it needs none. They are replaced before any use.
_PLACEHOLDER = {"api_key": "unused", "openai_base_url": "http://unused.invalid"}


class Mem0:
    """mem0 with a store of its own in memory, given one turn at a time so that each memory keeps its turn's id.

    Options:
        infer: `false` (the default) stores each turn as it is, and needs no key. `true` has mem0 extract facts,
            with one model call for each turn.
        llm: the model for `infer=true`: `openai:<model>` or `openai-compat:<model>@<base url>`.
        embedder: as for `dense`. The default is sentence-transformers/all-MiniLM-L6-v2.
        ranking: `dense` (the default), `dense+bm25` (needs fastembed) or `dense+bm25+spacy` (also needs spacy and
            en_core_web_sm). Left alone, mem0 would use whichever of these happens to be installed.

    mem0's model calls count toward the run's costs and limits. Neither they nor its embeddings are cached.
    """

    def __init__(
        self,
        namespace: str,
        infer: bool = False,
        llm: str | None = None,
        embedder: str = embedding.DEFAULT_EMBEDDER,
        ranking: Ranking = "dense",
    ) -> None:
        self.preflight(infer, llm, embedder, ranking)
        self._user = namespace
        self._ranking = ranking
        self._embedder = embedding.embedder(embedder, cache=False)
        self._chat = OpenAIChat(parse_chat(llm)) if llm else None
        self._supervisor = Supervisor(spacy="spacy" in ranking)
        self._estimated = False
        self.version = f"mem0ai {package().__version__}"
        self.deterministic = not infer and self._embedder.backend != "server"
        self._memory = self._open()

    @classmethod
    def preflight(
        cls,
        infer: bool = False,
        llm: str | None = None,
        embedder: str = embedding.DEFAULT_EMBEDDER,
        ranking: Ranking = "dense",
    ) -> None:
        if infer and not (llm and parse_chat(llm).endpoint):
            raise UsageError(
                "mem0 with infer=true needs --mb-option llm=openai:<model> or llm=openai-compat:<model>@<base url>."
            )
        if llm and not infer:
            raise UsageError("mem0 uses the option 'llm' only to extract facts. Add --mb-option infer=true.")
        if llm:
            check_chat_model(llm)
        require_extra("The provider mem0", "mem0", "mem0")
        embedding.check_embedder(embedder)
        for signal, (modules, fix) in _NEEDED_BY_SIGNAL.items():
            if signal in ranking and not all(map(importlib.util.find_spec, modules)):
                raise Unavailable(f"mem0 with ranking={ranking} needs {' and '.join(modules)}. Run: {fix}")

    @property
    def details(self) -> dict[str, object]:
        return {
            "infer": self._chat is not None,
            "ranking": self._ranking,
            "embedder": self._embedder.name,
            "backend": self._embedder.backend,
            **({"llm": self._chat.spec.name, "adapted": sorted(self._chat.adapted)} if self._chat else {}),
        }

    def add(self, session: Session) -> None:
        for turn in session.turns:
            try:
                self._add(turn, session.time)
            except runtime.Estimated:
                self._estimated = True  # the other turns are to be priced too

    def ready(self) -> None:
        if self._estimated:
            raise runtime.Estimated("mem0")

    def search(self, query: Query, k: int) -> list[Memory]:
        if not query.text.strip():
            return []
        with self._supervisor.watching():
            # The default threshold would drop weak matches, and so return fewer than k.
            found = self._memory.search(query.text, filters={"user_id": self._user}, top_k=k, threshold=0.0)
        return [_memory(hit) for hit in found["results"]]

    def close(self) -> None:
        self._memory.close()
        self._memory.vector_store.client.close()

    def _add(self, turn: Turn, time: datetime | None) -> None:
        metadata = {"turn": turn.id, "dated": time is not None, **({"created_at": time.isoformat()} if time else {})}
        # The open-source package takes no date for a message, and tells its model that all was said today.
        dating = (
            f"The new messages were written on {time:%Y-%m-%d}. Take that as the Observation Date." if time else None
        )
        # mem0 drops a message of any other role.
        role = "assistant" if turn.role == "assistant" else "user"
        message = {"role": role, "content": encodable(spoken(turn))}
        with self._supervisor.watching():
            self._memory.add([message], user_id=self._user, metadata=metadata, infer=bool(self._chat), prompt=dating)

    def _open(self) -> Any:
        # This also loads the model, which would otherwise count as part of the first turn's time.
        size = self._embedder.embed(["size"]).shape[1]
        memory = package().Memory.from_config(
            {
                "llm": {
                    "provider": "openai",
                    "config": {**_PLACEHOLDER, "model": self._chat and self._chat.spec.model},
                },
                "embedder": {"provider": "openai", "config": _PLACEHOLDER},
                "vector_store": {"provider": "qdrant", "config": {"path": ":memory:", "embedding_model_dims": size}},
                "history_db_path": ":memory:",
            }
        )
        supervisor, store = self._supervisor, memory.vector_store
        memory.embedding_model = clients.embedding_model(self._embedder, supervisor)
        memory.llm.client = self._chat and clients.chat_client(self._chat, supervisor)
        # False is mem0's mark for "do not look for one".
        store._bm25_encoder = "bm25" in self._ranking and clients.keyword_encoder(_bm25(), supervisor)
        # The store of entities asks for indexes, which an embedded Qdrant answers with a warning and nothing else.
        store.client.create_payload_index = lambda **index: None
        for method in ("upsert", "set_payload", "query_points", "query_batch_points", "scroll"):
            setattr(store.client, method, supervisor.watched(getattr(store.client, method)))
        return memory


@functools.cache
def _bm25() -> Any:
    """The encoder that mem0 would load itself, but without its fallback to none."""
    from fastembed import SparseTextEmbedding

    try:
        return SparseTextEmbedding(model_name="Qdrant/bm25")
    except Exception as error:
        raise ProviderError(
            f"mem0's keyword model Qdrant/bm25 cannot be loaded: {calls.quoted(str(error))}. "
            "Check the network, or use ranking=dense."
        ) from None


def _memory(hit: dict[str, Any]) -> Memory:
    metadata = hit["metadata"]
    time = datetime.fromisoformat(hit["created_at"]) if metadata["dated"] else None
    return Memory(hit["memory"], (metadata["turn"],), time)
