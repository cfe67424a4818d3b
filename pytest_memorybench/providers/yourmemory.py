"""YourMemory: a local MCP server that answers only once its vendor has activated it. Each history gets a server."""

import shutil
from datetime import datetime
from pathlib import Path
from typing import Any

from pytest_memorybench.core.errors import Unavailable
from pytest_memorybench.core.provider import require_extra
from pytest_memorybench.core.types import Memory, Query, Session
from pytest_memorybench.providers.remote.base import Remote, present, rfc3339
from pytest_memorybench.providers.remote.mcp_client import McpClient, Stdio
from pytest_memorybench.providers.remote.replies import JsonReply
from pytest_memorybench.providers.remote.splitting import Write, recalled, writes

# A memory is embedded whole, by a model that reads only some hundred tokens.
_WRITE_LIMIT = 1500
_ACTIVATE = "Get a token from its vendor, and run: yourmemory-register TOKEN"


class YourMemory(Remote):
    def __init__(self, namespace: str, *, command: str = "yourmemory", importance: float = 0.7) -> None:
        super().__init__(namespace)
        self.preflight(command=command, importance=importance)
        self._importance = importance
        self._origins: dict[str, tuple[tuple[str, ...], datetime | None]] = {}
        self.details = {"importance": importance}
        self.counters = {"writes_declined": 0}
        with self._connecting():
            client = self._mcp = self._own(
                McpClient("yourmemory", Stdio(command, env=_environment(self._temporary_folder())))
            )
            self.version = client.version
            # A server that is not activated says so in a reply that is no error.
            notice = client.call("recall_memory", {"query": "anything", "user_id": namespace, "top_k": 1})
            if isinstance(notice, str) and "activation" in notice.lower():
                raise Unavailable(f"yourmemory is not activated, or its token has expired. {_ACTIVATE}")

    @classmethod
    def preflight(cls, command: str = "yourmemory", importance: float = 0.7) -> None:
        if shutil.which(command) is None:
            raise Unavailable(
                f"yourmemory needs the command {command!r}. Install it with: uv tool install yourmemory --with 'mcp<2'"
            )
        if not (Path.home() / ".yourmemory" / "token").exists():
            raise Unavailable(f"yourmemory is not activated. {_ACTIVATE}")
        require_extra("yourmemory", "mcp", "mcp")

    def add(self, session: Session) -> None:
        for write in writes(session, "turn", _WRITE_LIMIT):
            # The server takes whatever ends in "?" for a question, though a turn may state facts before it asks.
            text = write.text.rstrip()
            arguments = present(
                content=f"{text}." if text.endswith("?") else text,
                importance=self._importance,
                created_at=rfc3339(write.time),
            )
            self._keep_origin(write, self._call("store_memory", **arguments))

    def search(self, query: Query, k: int) -> list[Memory]:
        if k < 1 or not query.text.strip():
            return []
        memories = []
        for hit in self._call("recall_memory", query=query.text, top_k=k).each("memories")[:k]:
            text = hit.text("content")
            origin = self._origins.get(hit.name("id"), ((), None))
            memories.append(recalled(text[:-1] if text.endswith("?.") else text, *origin))
        return memories

    def _keep_origin(self, write: Write, reply: JsonReply) -> None:
        if reply.get("skipped"):
            self.counters["writes_declined"] += 1
            return
        memory, action = reply.name("id"), reply.get("action")
        # A reinforced memory keeps its old text, and a replaced one loses it.
        if action != "reinforce":
            earlier = self._origins.get(memory, ((), None))[0] if action == "merge" else ()
            self._origins[memory] = (tuple(dict.fromkeys((*earlier, write.turns[0].id))), write.time)

    def _call(self, tool: str, **arguments: Any) -> JsonReply:
        return self._mcp.reply(tool, {**arguments, "user_id": self._namespace}).unless_error()


def _environment(folder: Path) -> dict[str, str]:
    """The user's own memories stay out of reach. The home folder is kept, since it holds the token and the models."""
    return {
        "YOURMEMORY_DB": str(folder / "memories.duckdb"),
        "YOURMEMORY_PATH": str(folder),
        "DATABASE_URL": "",
        "GRAPH_BACKEND": "networkx",
        "YOURMEMORY_RECALL_COOLDOWN": "0",
        "YOURMEMORY_DASHBOARD_PORT": "0",
        "YOURMEMORY_TELEMETRY": "off",
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }
