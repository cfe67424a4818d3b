"""LangGraph's stores for long-term memory, with their default of embedding a whole value."""

import sqlite3
from contextlib import closing

from langgraph.store.memory import InMemoryStore

from benchmarks.real_bugs.adapters.common import DIMENSIONS, embed, memory, records

_INDEX = {"dims": DIMENSIONS, "embed": lambda texts: [embed(text) for text in texts]}
_ALL = 100_000


def _users(store):
    return [user for _, user in store.list_namespaces(prefix=("memories",), limit=_ALL)]


class _Memories:
    def __init__(self, user, store):
        self.space, self.store = ("memories", user), store

    def add(self, session):
        for record in records(session):
            self.store.put(self.space, record.pop("turn"), record)

    def search(self, query, k):
        hits = self.store.search(self.space, query=query.text, limit=k)
        return [memory(hit.value["text"], hit.key, hit.value["time"]) for hit in hits]

    def forget(self, turn_id):
        self.store.delete(self.space, turn_id)

    def delete(self):
        for item in self.store.search(self.space, limit=_ALL):
            self.store.delete(self.space, item.key)


class InMemory(_Memories):
    """It has no namespaces(), since nothing outlives the process."""

    _store = InMemoryStore(index=_INDEX)

    def __init__(self, namespace):
        super().__init__(namespace, self._store)


def _open():
    # From a package of its own, which InMemory does without.
    from langgraph.store.sqlite import SqliteStore

    store = SqliteStore(sqlite3.connect("store.db", check_same_thread=False, isolation_level=None), index=_INDEX)
    store.setup()
    return store


class OnDisk(_Memories):
    def __init__(self, namespace):
        super().__init__(namespace, _open())

    def close(self):
        self.store.conn.close()

    @classmethod
    def namespaces(cls):
        store = _open()
        with closing(store.conn):
            return _users(store)
