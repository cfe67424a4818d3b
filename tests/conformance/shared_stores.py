"""A sound store with one database for all users, and one with each bug that real systems have shipped."""

import asyncio
import re
import threading
import time
from typing import ClassVar

from pytest_memorybench import Memory
from tests.conformance.stores import words


class OneTable:
    """Its rows are pairs of a user and a memory. Each subclass has a table of its own."""

    rows: ClassVar[list] = []
    lock = threading.Lock()
    concurrent_writes = True

    def __init_subclass__(cls):
        cls.rows = []

    def __init__(self, namespace):
        self.user = namespace

    @classmethod
    def namespaces(cls):
        return [user for user, _ in cls.rows]

    def reads(self, user):
        return user == self.user

    def deletes(self, user):
        return user == self.user

    def add(self, session):
        with self.lock:
            self.rows.extend((self.user, Memory(self.worded(turn.text), (turn.id,))) for turn in session.turns)

    def worded(self, text):
        return text

    def ranked(self, query):
        return sorted(self.rows, key=lambda row: -len(words(row[1].text) & words(query.text)))

    def search(self, query, k):
        return [memory for user, memory in self.ranked(query) if self.reads(user)][:k]

    def forget(self, turn_id):
        self.rows[:] = [row for row in self.rows if row[0] != self.user or turn_id not in row[1].sources]

    def delete(self):
        self.rows[:] = [row for row in self.rows if not self.deletes(row[0])]


class Rewords(OneTable):
    """Says each name three times, and never keeps a parrot."""

    def worded(self, text):
        text = re.sub(r"My pet parrot.*", "A bird.", text)
        return re.sub(r"My pet (\w+) is called (\w+)", r"\2! \2, the \1, answers to \2", text).upper()


class RefusesPercent(OneTable):
    def add(self, session):
        self.validate()
        super().add(session)

    def delete(self):
        self.validate()
        super().delete()

    def validate(self):
        if "%" in self.user:
            raise ValueError("bad name")


class ReadsByPrefix(OneTable):
    def reads(self, user):
        return user.startswith(self.user)


class IgnoresCase(OneTable):
    def reads(self, user):
        return user.lower() == self.user.lower()


class ReadsUnderscore(OneTable):
    def reads(self, user):
        return re.fullmatch(self.user.replace("_", "."), user)


class ReadsPercent(OneTable):
    def reads(self, user):
        return re.fullmatch(self.user.replace("%", ".*"), user)


class DeletesEveryone(OneTable):
    def deletes(self, user):
        return True


class DeletesByPrefix(OneTable):
    def deletes(self, user):
        return user.startswith(self.user)


class DeletesNothing(OneTable):
    def deletes(self, user):
        return False


class WipedOnOpening(OneTable):
    def __init__(self, namespace):
        super().__init__(namespace)
        self.delete()


class ForgetsUntilReopened(OneTable):
    hidden = ()

    def forget(self, turn_id):
        self.hidden += (turn_id,)

    def search(self, query, k):
        return [memory for memory in super().search(query, k) if memory.sources[0] not in self.hidden]


class StoresWhatItRecalled(OneTable):
    recalled = ()

    def search(self, query, k):
        self.recalled = super().search(query, k)
        return self.recalled

    def add(self, session):
        self.rows.extend((self.user, memory) for memory in self.recalled)
        self.recalled = ()
        super().add(session)


class FiltersAfterTopK(OneTable):
    def search(self, query, k):
        return [memory for user, memory in self.ranked(query)[: 12 * k] if self.reads(user)][:k]


class FiltersAfterFewer(OneTable):
    def search(self, query, k):
        return [memory for user, memory in self.ranked(query)[: 6 * k] if self.reads(user)][:k]


class DeletesOnePage(OneTable):
    def delete(self):
        for row in [row for row in self.rows if row[0] == self.user][:100]:
            self.rows.remove(row)


class LosesUpdates(OneTable):
    def add(self, session):
        before = list(self.rows)
        time.sleep(0.01)
        self.rows[:] = before + [(self.user, Memory(turn.text, (turn.id,))) for turn in session.turns]


class LosesUpdatesAsync(OneTable):
    async def add(self, session):
        before = list(self.rows)
        await asyncio.sleep(0.01)
        self.rows[:] = before + [(self.user, Memory(turn.text, (turn.id,))) for turn in session.turns]
