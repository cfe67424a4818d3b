"""The options of the provider `mem0`, and what each comes to once the defaults are filled in."""

import functools
import importlib.util
from dataclasses import dataclass
from typing import Any, Literal

from pytest_memorybench.core.errors import Unavailable
from pytest_memorybench.models.embedding import DEFAULT_EMBEDDER
from pytest_memorybench.models.spec import Spec, parse_chat, parse_embedder
from pytest_memorybench.providers.mem0 import configuration
from pytest_memorybench.support.errors import UsageError

_NEEDED_BY_SIGNAL = {
    "bm25": (("fastembed",), "pip install fastembed"),
    "spacy": (("spacy", "en_core_web_sm"), "pip install spacy, then python -m spacy download en_core_web_sm"),
}


@dataclass(frozen=True)
class Mem0Options:
    """None stands for the default, which is mem0's own where `config` is given."""

    infer: bool | None = None
    llm: str | None = None
    embedder: str | None = None
    ranking: Literal["dense", "dense+bm25", "dense+bm25+spacy"] | None = None
    config: Any = None
    threshold: float | Literal["default"] | None = None
    turns_per_add: int | Literal["session"] = 1

    @property
    def is_configured(self) -> bool:
        return self.config is not None

    @functools.cached_property
    def mem0_config(self) -> dict[str, Any]:
        return configuration.read(self.config if self.is_configured else {})

    @property
    def extracts(self) -> bool:
        return self.is_configured if self.infer is None else self.infer

    @property
    def chat_spec(self) -> Spec | None:
        """None where there is no model, or mem0 calls it with a client of its own."""
        if self.llm:
            return parse_chat(self.llm)
        return configuration.server_of(self.mem0_config, "llm") if self.is_configured and self.extracts else None

    @property
    def embedder_spec(self) -> Spec | None:
        if self.embedder or not self.is_configured:
            return parse_embedder(self.embedder or DEFAULT_EMBEDDER)
        return configuration.server_of(self.mem0_config, "embedder")

    @property
    def signals(self) -> str:
        if self.ranking or not self.is_configured:
            return self.ranking or "dense"
        return "+".join(["dense", *(name for name, (modules, _) in _NEEDED_BY_SIGNAL.items() if _installed(modules))])

    @property
    def search_arguments(self) -> dict[str, Any]:
        threshold = self.threshold if self.threshold is not None else "default" if self.is_configured else 0.0
        reranking = {"rerank": True} if "reranker" in self.mem0_config else {}
        return reranking if threshold == "default" else {**reranking, "threshold": threshold}

    def check(self) -> None:
        chat = self.chat_spec
        if self.extracts and (not chat.endpoint if chat else not self.is_configured):
            raise UsageError(
                "mem0 with infer=true needs --mb-option llm=openai:<model> or llm=openai-compat:<model>@<base url>."
            )
        if self.llm and not self.extracts:
            raise UsageError("mem0 uses the option 'llm' only to extract facts. Add --mb-option infer=true.")
        if not 0 <= self.search_arguments.get("threshold", 0) <= 1:
            raise UsageError("mem0's option 'threshold' must be a number from 0 to 1, or default.")
        if self.turns_per_add != "session" and self.turns_per_add < 1:
            raise UsageError("mem0's option 'turns_per_add' must be a whole number from 1, or session.")

    def require_ranking(self) -> None:
        for signal, (modules, fix) in _NEEDED_BY_SIGNAL.items():
            if signal in self.signals and not _installed(modules):
                raise Unavailable(f"mem0 with ranking={self.ranking} needs {' and '.join(modules)}. Run: {fix}")

    def caveat(self) -> str:
        """For the summary: how this differs from mem0 as it ships."""
        left_out = {
            "fact extraction": not self.extracts,
            "its similarity threshold": self.search_arguments.get("threshold") == 0,
            "keyword ranking": "bm25" not in self.signals and self.mem0_config["vector_store"]["provider"] == "qdrant",
            "entity ranking": "spacy" not in self.signals,
            "its own embedder": not self.is_configured and not self.embedder,
        }
        said = []
        if names := [name for name, absent in left_out.items() if absent]:
            fix = "--mb-option config={} runs it as it ships"
            if self.is_configured:
                unasked = self.ranking is None and len(self.signals.split("+")) < 3
                fix = "it ranks by keywords and entities where fastembed and spaCy are installed" if unasked else ""
            said.append(f"mem0 ran without {', '.join(names)}{f'; {fix}' if fix else ''}.")
        if self.extracts and self.turns_per_add != 1:
            said.append("A fact is credited with every turn of its add, which raises recall: go by the answers.")
        return " ".join(said)


def _installed(modules: tuple[str, ...]) -> bool:
    return all(map(importlib.util.find_spec, modules))
