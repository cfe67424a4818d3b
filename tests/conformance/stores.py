"""A sound provider, one that paraphrases, and one broken in each way that the check is to find."""

import itertools
import json
import re
import threading
import weakref
from collections import Counter
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import ClassVar

from pytest_memorybench import Memory, Unavailable
from pytest_memorybench.core.errors import RunStopped


def words(text):
    return set(re.findall(r"\w+", text.lower()))


class Sound:
    deterministic = True

    def __init__(self, namespace):
        self.memories = []

    def add(self, session):
        for turn in session.turns:
            self.memories += self.remember(session, turn)

    def remember(self, session, turn):
        return [Memory(f"{turn.speaker}: {turn.text}", (turn.id,), session.time)]

    def search(self, query, k):
        return sorted(self.memories, key=lambda memory: -len(words(memory.text) & words(query.text)))[:k]


class Paraphrases(Sound):
    """Keeps facts alone, in its own words and without sources, two in a memory."""

    deterministic = False

    def add(self, session):
        facts = [
            f"{name} is the {animal} that {turn.speaker} keeps"
            for turn in session.turns
            for animal, name in re.findall(r"My pet (\w+) is called ([^.]+)\.", turn.text)
        ]
        self.memories += [Memory("; ".join(facts[n : n + 2]).upper()) for n in range(0, len(facts), 2)]


class WholeSessionsAsync(Sound):
    async def add(self, session):
        self.memories.append(Memory("\n".join(turn.text for turn in session.turns), (session.id,), session.time))

    async def search(self, query, k):
        return super().search(query, k)


class Forgets(Sound):
    def forget(self, turn_id):
        self.memories = [memory for memory in self.memories if turn_id not in memory.sources]


class ForgetsOnlyTheSource(Sound):
    def forget(self, turn_id):
        self.memories = [Memory(each.text) if turn_id in each.sources else each for each in self.memories]


class ForgetsOnlyTheText(Sound):
    def forget(self, turn_id):
        self.memories = [replace(each, text="(deleted)") if turn_id in each.sources else each for each in self.memories]


class ForgetsTheSession(Sound):
    def forget(self, turn_id):
        self.memories = []


class ForgetsInEveryNamespace(Forgets):
    alive: ClassVar[weakref.WeakSet] = weakref.WeakSet()

    def __init__(self, namespace):
        super().__init__(namespace)
        self.alive.add(self)

    def forget(self, turn_id):
        for store in self.alive:
            Forgets.forget(store, turn_id)


class IndexLags(Sound):
    def search(self, query, k):
        newest = self.memories[-1:]
        return [memory for memory in super().search(query, k + 1) if memory not in newest][:k]


class KeepsFiveSessions(Sound):
    def add(self, session):
        super().add(session)
        oldest = int(session.id[1:]) - 4
        self.memories = [memory for memory in self.memories if int(memory.sources[0][1]) >= oldest]


class StopsAtTwenty(Sound):
    def search(self, query, k):
        return super().search(query, min(k, 20))


class IgnoresK(Sound):
    def search(self, query, k):
        return super().search(query, 100)


class OwnIds(Sound):
    def remember(self, session, turn):
        return [Memory(turn.text, (f"row-{len(self.memories)}",))]


class IdsOffByOne(Sound):
    def remember(self, session, turn):
        return [Memory(turn.text, (session.turns[session.turns.index(turn) - 1].id,))]


class ClaimsEverything(Sound):
    def search(self, query, k):
        everything = tuple(memory.sources[0] for memory in self.memories)
        return [replace(memory, sources=everything) for memory in super().search(query, k)]


class DatedOnIngest(Sound):
    def add(self, session):
        super().add(replace(session, time=datetime(2026, 1, 1)))


class NeedsADate(Sound):
    def add(self, session):
        session.time.isoformat()
        super().add(session)


class DeafToTheAssistant(Sound):
    def remember(self, session, turn):
        return super().remember(session, turn) if turn.role == "user" else []


class StartsWithLeftovers(Sound):
    def __init__(self, namespace):
        self.memories = [Memory("Left by an earlier run.")]


class SharesOneIndex(Sound):
    """Sound for one namespace at a time."""

    shared: ClassVar[list] = []

    def __init__(self, namespace):
        self.shared.clear()
        self.memories = self.shared


class DeletesAll(Sound):
    everyone: ClassVar[list] = []

    def __init__(self, namespace):
        super().__init__(namespace)
        self.everyone.append(self)

    def delete(self):
        while self.everyone:
            self.everyone.pop().memories = []


class ChokesOnEmpty(Sound):
    def remember(self, session, turn):
        if turn.text.isspace():
            raise ValueError("nothing to embed")
        return super().remember(session, turn)


class CutsLongText(Sound):
    def remember(self, session, turn):
        return super().remember(session, replace(turn, text=turn.text[:4000]))


class LosesChinese(Sound):
    def remember(self, session, turn):
        return super().remember(session, replace(turn, text=re.sub("[\u4e00-\u9fff]", "?", turn.text)))


class TiesByChance(Sound):
    instances = itertools.count()

    def __init__(self, namespace):
        super().__init__(namespace)
        self.backwards = next(self.instances) % 2

    def ready(self):
        if self.backwards:
            self.memories.reverse()


class Reinforces(Sound):
    def search(self, query, k):
        found = super().search(query, k)
        self.memories.sort(key=lambda memory: memory not in found[:1])
        return found


class Hangs(Sound):
    released = threading.Event()

    def search(self, query, k):
        self.released.wait()
        return []


class OutOfQuota(Sound):
    def add(self, session):
        raise RunStopped("The quota is spent.")


class Keyless(Sound):
    def __init__(self, namespace):
        raise Unavailable("Set STORE_KEY.")


class OnDisk(Sound):
    """A file for each namespace. One that holds "locked" cannot be deleted."""

    def __init__(self, namespace, folder):
        super().__init__(namespace)
        self.file = Path(folder) / namespace
        self.file.touch()

    def add(self, session):
        with self.file.open("a", encoding="utf-8") as file:
            file.writelines(json.dumps(turn.text) + "\n" for turn in session.turns)

    def search(self, query, k):
        self.memories = [Memory(json.loads(line)) for line in self.file.read_text(encoding="utf-8").splitlines()]
        return super().search(query, k)

    @classmethod
    async def namespaces(cls, folder):
        return [path.name for path in Path(folder).iterdir()]

    def delete(self):
        if self.file.read_text(encoding="utf-8") == "locked":
            raise PermissionError("locked")
        self.file.unlink()


class StaysOnDisk(OnDisk):
    def delete(self):
        pass


class CannotDelete(Sound):
    def delete(self):
        raise OSError("read-only")


def counting(kind):
    """The same provider, with every optional method, and the count of calls to each."""
    counts = Counter()

    class Counting:
        deterministic = kind.deterministic

        def __init__(self, namespace):
            counts["open"] += 1
            self.inner = kind(namespace)

        def __getattr__(self, method):
            if method not in ("add", "ready", "search", "delete", "close") and not (
                method == "forget" and hasattr(kind, method)
            ):
                raise AttributeError(method)

            def call(*arguments):
                counts[method] += 1
                counts["turns"] += len(arguments[0].turns) if method == "add" else 0
                return getattr(self.inner, method, lambda: None)(*arguments)

            return call

    return Counting, counts
