"""Basic Memory: Markdown notes behind its MCP server.

Each history gets a server and a database of its own. Projects in one database share the word counts that rank a text
search, so one history's scores would depend on which others had been ingested before it.
"""

import contextlib
import os
import re
import shutil
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_memorybench.core.errors import ProviderError, Unavailable
from pytest_memorybench.core.provider import require_extra
from pytest_memorybench.core.types import Memory, Query, Session
from pytest_memorybench.models import embedding
from pytest_memorybench.providers.basic_memory.notes import Notes, SearchType
from pytest_memorybench.providers.embedding_server import EmbeddingServer
from pytest_memorybench.providers.remote.base import Remote, loopback_without_proxy
from pytest_memorybench.providers.remote.mcp_client import McpClient, Stdio, ToolError
from pytest_memorybench.providers.signatures import check_options
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.git import quiet_git
from pytest_memorybench.support.paths import cache_dir

_NAME = "basic-memory"
_PROJECT = "history"
_TESTED = "0.24.1"
_SETTINGS = {
    "FORCE_LOCAL": "true",
    "NO_PROMOS": "1",
    "AUTO_UPDATE": "false",
    # `ready` indexes the files, and a watcher would race with it.
    "INDEX_CHANGES": "false",
    "LOG_LEVEL": "WARNING",
}
# What the download of its own embedding model needs.
_INHERITED = re.compile(r"HF_.*|SSL_CERT_.*|REQUESTS_CA_BUNDLE|(HTTPS?|ALL|NO)_PROXY|OMP_NUM_THREADS", re.IGNORECASE)


class BasicMemory(Remote):
    free_to_repeat = True

    @dataclass(frozen=True)
    class Options:
        search_type: SearchType | None = None
        embedder: str | None = None
        command: str | None = None
        checkout: str | None = None

    @classmethod
    def preflight(cls, **given: Any) -> None:
        check_options(_NAME, cls, given)
        options = cls.Options(**given)
        if options.embedder is not None:
            if options.search_type == "text":
                raise UsageError(f"{_NAME}: a text search uses no embedder. Leave out one of the two options.")
            embedding.check_embedder(options.embedder, cls.runtime)
        _program(options.command, _checkout(options.checkout))
        require_extra(_NAME, "mcp", "mcp")

    def __init__(self, namespace: str, **given: Any) -> None:
        super().__init__(namespace)
        self.preflight(**given)
        options = self.Options(**given)
        self._search_type = options.search_type or ("hybrid" if options.embedder else "text")
        source = _checkout(options.checkout)
        self.details: dict[str, str] = {"search_type": self._search_type}
        self._unindexed = False
        self._embeddings: EmbeddingServer | None = None
        with self._connecting():
            root = self._temporary_folder()
            self._folder = root / _PROJECT
            self._folder.mkdir()
            settings = {**_SETTINGS, "CONFIG_DIR": str(root / "config"), "HOME": str(root / "home")}
            settings.update(self._embedding_settings(options.embedder))
            server = Stdio(_program(options.command, source), ["mcp"], _environment(settings, source), str(root))
            self._client = self._own(McpClient(_NAME, server))
            self.version = self._release() + (_commit(source) if source else "") + f" ({self._search_type} search)"
            self._notes = Notes(_NAME, self._client.call, _PROJECT, self._search_type)

    def add(self, session: Session) -> None:
        # Files are Basic Memory's source of truth, and indexing them takes a third of the time of `write_note`.
        for note in self._notes.of(session):
            # Without embeddings wanted, the server must not go looking for its model.
            text = note.markdown(embed=self._search_type != "text")
            (self._folder / f"{note.title}.md").write_bytes(text.encode("utf-8", "replace"))
            self._unindexed = True

    def ready(self) -> None:
        if not self._unindexed:
            return
        project = {"project_name": _PROJECT, "project_path": str(self._folder), "output_format": "json"}
        with self._embedding():
            # It returns once the folder is indexed, also where the project exists.
            self._client.call("create_memory_project", project)
            if (indexed := self._notes.indexed()) != len(self._notes):
                raise ProviderError(
                    f"{self.version} has indexed {indexed} of {len(self._notes)} notes. The provider needs a release "
                    f"that indexes a folder before create_memory_project returns, and is tested with {_TESTED}. "
                    f"If yours is older, run in its environment: pip install {_NAME}=={_TESTED}"
                )
            if self._search_type != "text":
                self._check_vectors()
        self._unindexed = False

    def forget(self, turn_id: str) -> None:
        self.ready()
        self._notes.forget(turn_id)

    def search(self, query: Query, k: int) -> list[Memory]:
        self.ready()
        with self._embedding():
            return self._notes.search(query.text, k)

    def memories(self) -> list[Memory]:
        self.ready()
        return self._notes.memories()

    def _check_vectors(self) -> None:
        """Indexing reports success when embedding has failed, and a hybrid search would then be a text search."""
        advice = (
            "It needs a Python whose SQLite can load extensions, and its own model or the option embedder. "
            "search_type=text needs neither."
        )
        try:
            found = self._notes.search("a note", 1, "vector")
        except ProviderError as error:
            raise ProviderError(f"{_NAME} cannot search by vector. {advice} {error}") from None
        if not found or (self._embeddings and self._embeddings.embedded < len(self._notes)):
            raise ProviderError(f"{_NAME} has not embedded all its notes. {advice}")

    def _embedding(self) -> contextlib.AbstractContextManager[None]:
        return self._embeddings.serving() if self._embeddings else contextlib.nullcontext()

    def _embedding_settings(self, embedder: str | None) -> dict[str, str]:
        if embedder is None:
            if self._search_type != "text":
                self.details["embedder"] = "Basic Memory's default"
            return {"SEMANTIC_EMBEDDING_CACHE_DIR": str(cache_dir() / "fastembed")}
        model = embedding.embedder(embedder, self.runtime, cache=False)
        self.details["embedder"] = model.name
        self._embeddings = server = self._own(EmbeddingServer(model))
        values = {"PROVIDER": "openai", "API_BASE": server.url, "API_KEY": server.key, "DIMENSIONS": server.dimensions}
        return {f"SEMANTIC_EMBEDDING_{name}": str(value) for name, value in {**values, "MODEL": "relayed"}.items()}

    def _release(self) -> str:
        # The handshake gives the version of its MCP library instead.
        try:
            found = re.search(r"basic-memory: (\S+)", str(self._client.call("basic_memory_diagnostics", {})))
        except ToolError:
            found = None
        return f"{_NAME} {found[1] if found else 'of unknown version'}"


def _checkout(checkout: str | None) -> Path | None:
    if checkout is None:
        return None
    folder = Path(checkout).expanduser().absolute()
    if not (folder / "src" / "basic_memory" / "__init__.py").is_file():
        raise UsageError(f"checkout={checkout} is no checkout of Basic Memory: it has no src/basic_memory.")
    return folder


def _program(command: str | None, checkout: Path | None) -> str:
    if command is not None:
        if found := shutil.which(Path(command).expanduser()):
            return str(Path(found).absolute())
        raise UsageError(f"command={command}: there is no such program. Name the basic-memory of an environment.")
    folders = [checkout / ".venv" / "bin", checkout / ".venv" / "Scripts"] if checkout else []
    folders.append(Path(sysconfig.get_path("scripts")))
    if found := shutil.which(_NAME, path=os.pathsep.join(map(str, folders))) or shutil.which(_NAME):
        return str(Path(found).absolute())
    raise Unavailable(
        f"{_NAME} is not installed. On Python 3.12 or newer: pip install 'pytest-memorybench[basic-memory]'. "
        "Or install it anywhere, and name its program in the option command."
    )


def _environment(settings: dict[str, str], checkout: Path | None) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    return {
        **inherited,
        **{f"BASIC_MEMORY_{name}": value for name, value in settings.items()},
        **({"PYTHONPATH": str(checkout / "src")} if checkout else {}),
        **loopback_without_proxy(),
        "FASTMCP_CHECK_FOR_UPDATES": "off",
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }


def _commit(checkout: Path) -> str:
    """Marked where tracked files have changed since."""
    # Without its own .git, the commit would be that of a repository around it.
    describe = ("describe", "--always", "--dirty", "--abbrev=12", "--exclude=*")
    commit = quiet_git(checkout, *describe) if (checkout / ".git").exists() else None
    return f" at {commit}" if commit else " from a folder without a commit"
