"""Providers whose faults a test chooses by option. Each logs its calls to `calls.log` in the working folder."""

import asyncio
import json
import os
import time
from pathlib import Path

from pytest_memorybench import Memory, Unavailable


class Store:
    """Finds the one turn that names the question's box.

    `fault` is "<method> <kind> <text>": that method misbehaves on an argument that holds the text. A file called
    `mended` turns the fault off, as when a service comes back.
    """

    deterministic = True
    version = "1.0"

    def __init__(self, namespace, miss=(), returns="memories", fault="", delay=0, api_key=None):
        self.namespace = namespace
        self.sessions = []
        self._miss, self._returns, self._delay, self._key = miss, returns, delay, api_key
        self._fault = fault.split(" ", 2) if fault and not Path("mended").exists() else ["", "", ""]
        self._called("__init__", "")

    def add(self, session):
        self._called("add", f"{session.id} {session.turns[0].text}")
        self.sessions.append(session)

    def ready(self):
        self._called("ready", self.sessions[0].turns[0].text)

    def search(self, query, k):
        if self._called("search", query.text) == "wrong-type":
            return {"results": []}
        time.sleep(self._delay)
        box = query.text.split()[3]
        found = [(s, t) for s in self.sessions for t in s.turns if box in t.text.split() and box not in self._miss]
        return {
            "memories": [Memory(turn.text, (turn.id,), session.time) for session, turn in found],
            "text": [turn.text for _, turn in found],
            "paraphrase": [f"{turn.text.split()[4]} is stored there" for _, turn in found],
            "blank": [Memory("", (turn.id,)) for _, turn in found],
            "sessions": [Memory(" ".join(t.text for t in s.turns) * 30, (s.id,)) for s in self.sessions],
            "nothing": [],
            "echo": [f"{self._key} \x1b[2J \ud83d"],
        }[self._returns]

    def close(self):
        self._called("close", "")

    def _called(self, method, argument):
        entry = {"method": method, "namespace": self.namespace, "pid": os.getpid(), "argument": argument}
        with Path("calls.log").open("a", encoding="utf-8") as log:
            log.write(json.dumps(entry) + "\n")
        faulty, kind, text = [*self._fault, ""][:3]
        if method != faulty or text not in argument:
            return None
        if kind == "raise":
            raise RuntimeError(f"the store is down, key {self._key}")
        if kind == "unavailable":
            raise Unavailable("STORE_URL is not set.")
        if kind == "hang":
            self.last_error = "still indexing"
            time.sleep(600)
        if kind == "die":
            os._exit(3)
        return kind


class AsyncStore(Store):
    """Indexes in a task that outlives `add`, so all its calls must share an event loop."""

    async def add(self, session):
        self.indexing = [*getattr(self, "indexing", []), asyncio.create_task(self._index(session))]

    async def _index(self, session):
        await asyncio.sleep(0)
        Store.add(self, session)

    async def ready(self):
        await asyncio.gather(*self.indexing)

    async def search(self, query, k):
        return Store.search(self, query, k)


class Answering(Store):
    def answer(self, query):
        self._called("answer", query.text)
        return Store.search(self, query, 1)[0].text.split()[4]

    def usage(self):
        return {"calls": len(self.sessions), "input_tokens": 100 * len(self.sessions), "output_tokens": 0}


class Persistent(Store):
    """Keeps each namespace in a file under `store/`."""

    def add(self, session):
        super().add(session)
        self._file.parent.mkdir(exist_ok=True)
        self._file.write_text(json.dumps([vars(t) for s in self.sessions for t in s.turns]), encoding="utf-8")

    def search(self, query, k):
        self._called("search", query.text)
        turns = json.loads(self._file.read_text(encoding="utf-8"))
        boxes = {word for word in query.text.split() if word.startswith("box")}
        return [Memory(turn["text"], (turn["id"],)) for turn in turns if boxes & set(turn["text"].split())]

    def delete(self):
        self._called("delete", "")
        self._file.unlink(missing_ok=True)

    @classmethod
    def namespaces(cls, **options):
        return [path.name for path in Path("store").iterdir()]

    @property
    def _file(self):
        return Path("store") / self.namespace
