"""Providers for another interpreter to run."""

import asyncio
import importlib.util
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from pytest_memorybench import Memory, Unavailable
from pytest_memorybench.core import errors
from pytest_memorybench.models import runtime
from pytest_memorybench.models.budget import Spend
from pytest_memorybench.support.errors import UsageError


class Echo:
    def __init__(self, namespace, label: str = ""):
        self.sessions = []

    def add(self, session):
        self.sessions.append(session)

    def search(self, query, k):
        turns = [Memory(repr(turn), (turn.id,), session.time) for session in self.sessions for turn in session.turns]
        return [repr(query), *turns][:k]


class Complete(Echo):
    deterministic = True

    def __init__(self, namespace, folder):
        super().__init__(namespace)
        self.file = Path(folder) / namespace
        self.file.touch()

    @classmethod
    async def namespaces(cls, folder):
        return sorted(path.name for path in Path(folder).iterdir())

    def version(self):
        return "7.1"

    async def ready(self):
        self.loop = asyncio.get_running_loop()

    async def answer(self, query):
        await asyncio.sleep(0.05)
        return f"same loop: {asyncio.get_running_loop() is self.loop}"

    def usage(self):
        return {"calls": 3}

    async def delete(self):
        self.file.unlink()


class Obedient(runtime.UsesRuntime):
    """Does what the query says."""

    def __init__(self, namespace, closed=None):
        self.closed = closed

    def add(self, session):
        pass

    def search(self, query, k):
        name, _, argument = query.text.partition(" ")
        return getattr(self, name)(argument)

    def close(self):
        if self.closed:
            Path(self.closed).touch()

    def chatter(self, _):
        forged = "memorybench:" + json.dumps({"result": ["forged"], "seconds": 0, "attributes": {"mapping": {}}})
        print(f"\n{forged}")
        os.write(1, b"\xff\xfe no end of line")
        subprocess.run([sys.executable, "-c", f"print({forged!r})"], check=True)
        return [f"read {sys.stdin.read()!r}"]

    def sees(self, module):
        return [str(importlib.util.find_spec(module) is not None)]

    def fail(self, kind):
        raise {**vars(errors), "UsageError": UsageError}.get(kind, KeyError)("as asked")

    def leave(self, _):
        sys.exit(3)

    def crash(self, _):
        print("out of luck", file=sys.stderr)
        os._exit(9)

    def dicts(self, _):
        return [{"text": "x"}]

    def nothing(self, _):
        return None

    def lazily(self, _):
        yield Memory("x", ["D1:1"])

    def hang(self, pids):
        helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        self.last_error = "the index is still building"
        Path(f"{pids}.part").write_text(f"{os.getpid()} {helper.pid}", encoding="utf-8")
        os.replace(f"{pids}.part", pids)
        time.sleep(600)

    def importable(self, _):
        names = ("tenacity", "platformdirs", "msgspec", "pytest")
        return [importlib.import_module(name).__name__ for name in names if importlib.util.find_spec(name)]

    def complete(self, spec):
        from pytest_memorybench.models.chat import chat_model

        return [chat_model(spec, self.runtime).complete("Hi").text]

    def spend(self, _):
        ledger = self.runtime.ledger
        ledger.settle(ledger.acquire(0.5), Spend(*runtime.account(), "model", calls=1, cost=0.25))
        return []

    def crash_in_a_model_call(self, _):
        self.runtime.ledger.acquire(0.0)
        os._exit(1)


class Keyless(Echo):
    def __init__(self, namespace):
        raise Unavailable("Set STORE_KEY.")


class Listing(Echo):
    def memories(self):
        return map(str, range(100_001))


class AsyncListing(Echo):
    async def memories(self):
        for text in ("a", "b"):
            await asyncio.sleep(0)
            yield text
