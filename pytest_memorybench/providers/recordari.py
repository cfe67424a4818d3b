"""Recordari, over MCP. A namespace is a domain."""

import re
from collections.abc import Iterable
from typing import Any

from pytest_memorybench.core.errors import ProviderError
from pytest_memorybench.core.types import Memory, Query
from pytest_memorybench.providers.remote.base import present
from pytest_memorybench.providers.remote.hosted import Hosted, Service
from pytest_memorybench.providers.remote.polling import wait_until
from pytest_memorybench.providers.remote.replies import Reply
from pytest_memorybench.providers.remote.splitting import Granularity, Write, recalled
from pytest_memorybench.providers.remote.times import rfc3339

_MOST_NODES = 500
# A node may have a date only if it has a reason.
_REASON = "Said in a conversation."
# In hex, since a tag has no spaces, and a server may fold its case.
_TURN_TAG = re.compile(r"\bturn-((?:[0-9a-f]{2})+)\b")


class Recordari(Hosted):
    service = Service(
        "recordari",
        "https://api.recordar.io/mcp",
        "RECORDARI_API_KEY",
        url_env="RECORDARI_MCP_URL",
        over_mcp=True,
    )
    # The service names no limit for a write. A node is embedded whole, so it is kept to what an embedder reads.
    write_limit = 8000

    def __init__(self, namespace: str, *, url: str | None = None, granularity: Granularity = "turn") -> None:
        self._nodes: dict[str, Reply] = {}
        self._last_write: tuple[str, str] | None = None
        super().__init__(namespace, url, granularity)

    def ready(self) -> None:
        """`remember` returns once a node is stored. No tool tells more, so the last one is looked for."""
        if last := self._last_write:
            wait_until(lambda: self._unfinished(last), self._note)
            self._last_write = None

    def _connect(self) -> None:
        self._mcp = self._open_mcp(self._url)

    def _write(self, write: Write) -> None:
        label = " ".join(write.undated_text.split())[:80]
        arguments = present(
            domain=self._namespace,
            label=label,
            description=write.text,
            why_matters=_REASON,
            node_kind="finding",
            tags=f"turn-{write.turn_id.encode('utf-8').hex()}" if write.turn_id else None,
            occurred_at=rfc3339(write.time),
        )
        reply = self._call("remember", **arguments)
        self._last_write = (reply.name("memory.id" if reply.has("memory.id") else "id"), label)

    def _unfinished(self, receipt: tuple[str, str]) -> str | None:
        node, label = receipt
        return None if node in self._find(label, _MOST_NODES) else f"a search does not find node {node} yet"

    def _search(self, query: Query, k: int) -> list[Memory]:
        self._check_k(k, _MOST_NODES)
        return [_memory(self._own_node(node)) for node in self._find(query.text, k)[:k]]

    def _delete(self) -> None:
        has_history = "history" in self._mcp.tools()
        archived: set[str] = set()
        while nodes := (self._timeline() if has_history else self._find(_REASON, _MOST_NODES)):
            for node in nodes:
                if node in archived:
                    raise self._failed("a node is still listed after it was forgotten", node)
                self._own_node(node)
                self._call("forget", id=node, reason="The benchmark has ended.")
                self._call("forget", id=node, purge=True)
                archived.add(node)
        # What an interrupted deletion archived and did not purge.
        for left in self._call("audit", mode="archived", domain=self._namespace, limit=_MOST_NODES).each("nodes"):
            if left.get("domain") == self._namespace:
                self._call("forget", id=left.name("id"), purge=True)

    def _names(self) -> Iterable[object]:
        return [domain.value for domain in self._call("domains").each("domains")]

    def _find(self, text: str, limit: int) -> list[str]:
        return [
            hit.name("id")
            for hit in self._call("search", query=text, domain=self._namespace, limit=limit).each("nodes")
        ]

    def _timeline(self) -> list[str]:
        reply = self._call("history", domain=self._namespace, limit=_MOST_NODES)
        return [node.name("id") for node in reply.each("" if isinstance(reply.value, list) else "nodes")]

    def _own_node(self, node: str) -> Reply:
        """A hit lacks its text. The key reaches every domain, so a node of another is neither scored nor deleted."""
        if node not in self._nodes:
            found = self._call("recall", id=node).at("node")
            if found.text("domain") != self._namespace:
                raise ProviderError("recordari: the server gave a node of another domain, so histories would mix.")
            self._nodes[node] = found
        return self._nodes[node]

    def _call(self, tool: str, **arguments: Any) -> Reply:
        return Reply(self._mcp.call(tool, arguments), f"recordari: the tool {tool}")


def _memory(node: Reply) -> Memory:
    tags = _TURN_TAG.findall(str(node.get("tags")))
    turns = tuple(bytes.fromhex(tag).decode("utf-8", "replace") for tag in tags)
    return recalled(node.text("description"), turns, node.time("occurred_at"))
