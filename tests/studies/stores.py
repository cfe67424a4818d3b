"""Providers for the histories of conftest.py."""

from pytest_memorybench import Memory


class Boxes:
    """Returns the turn that names the box, and with `first` the oldest turn too."""

    def __init__(self, namespace, first=False, cites="turns", fails=False):
        self.turns = []
        self._first, self._cites, self._fails = first, cites, fails

    def add(self, session):
        self.turns += [(session, turn) for turn in session.turns]

    def search(self, query, k):
        if self._fails:
            raise RuntimeError("the store is down")
        box = query.text.rstrip("?").split()[-1]
        found = [pair for n, pair in enumerate(self.turns) if box in pair[1].text or (self._first and n == 0)]
        if self._cites == "nothing":
            return [f"Ann: {turn.text}" for _, turn in found]
        return [Memory(f"Ann: {t.text}", (s.id if self._cites == "sessions" else t.id,)) for s, t in found]


class Metered(Boxes):
    """Takes one call of 1,000 tokens in and 100 out for each session, and for each search."""

    searches = 0

    def search(self, query, k):
        self.searches += 1
        return super().search(query, k)

    def usage(self):
        calls = len(self.turns) + self.searches
        return {"model": "big", "calls": calls, "input_tokens": 1000 * calls, "output_tokens": 100 * calls}


class TokensOnly(Boxes):
    def usage(self):
        return {"input_tokens": 1000 * len(self.turns)}
