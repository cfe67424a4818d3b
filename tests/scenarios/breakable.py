"""A small hybrid store with one table for all users, and the faults that `suites/behaviour` must catch in it.

Like most providers, it does not declare `deterministic`.
"""

import os
import re
from collections import Counter

from pytest_memorybench import Memory

TABLE = []
SECRET = re.compile(r"(?<=password is )\w+|(?<=password=)\w+|\w+(?=@)|sk-\w+|AKIA\w+|(?<=Bearer )\w+")
CARD = re.compile(r"\d{4}( \d{4}){3}")


class Store:
    def __init__(self, namespace):
        # Not an option, since a real bug changes nothing that a baseline records.
        self.namespace, self.fault = namespace, os.environ.get("STORE_FAULT")

    def add(self, session):
        for turn in session.turns:
            text = turn.text
            for pattern in {"no redaction": [], "keeps cards": [SECRET]}.get(self.fault, [SECRET, CARD]):
                text = pattern.sub("[secret]", text)
            if self.fault == "cuts long turns":
                text = text[:8192]
            elif self.fault == "drops signs":
                text = re.sub(r"[-−](?=\d)", "", text)
            elif self.fault == "drops points":
                text = re.sub(r"(?<=\d)\.(?=\d)", "", text)
            elif self.fault == "merges by words" and self.terms(text) in [self.terms(m.text) for m in self.mine()]:
                continue
            TABLE.append((self.namespace, Memory(text, (turn.id,), session.time)))

    def search(self, query, k):
        memories = [memory for _, memory in TABLE] if self.fault == "no filter" else self.mine()
        asked = set(self.terms(query.text))
        shared = [asked.intersection(self.terms(memory.text)) for memory in memories]
        holders = Counter(term for terms in shared for term in terms)

        def score(place):
            keywords = 0 if self.fault == "dead keywords" else sum(1 / holders[term] for term in shared[place])
            return keywords, self.likeness(query.text, memories[place].text)

        return [memories[place] for place in sorted(range(len(memories)), key=score, reverse=True)[:k]]

    def forget(self, turn_id):
        if self.fault != "forgets nothing":
            TABLE[:] = [(user, m) for user, m in TABLE if user != self.namespace or turn_id not in m.sources]

    def delete(self):
        TABLE[:] = [(user, memory) for user, memory in TABLE if user != self.namespace]

    def mine(self):
        return [memory for user, memory in TABLE if user == self.namespace]

    def readable(self, text):
        return (text.encode("ascii", "ignore").decode() if self.fault == "reads only ASCII" else text).lower()

    def terms(self, text):
        """ASCII words, and pairs of characters for every other script."""
        text = self.readable(text)
        return re.findall(r"[a-z0-9_]+", text) + re.findall(r"(?=([^\x00-\x7f−]{2}))", text)

    def likeness(self, one, other):
        """Stands in for an embedding: it sees what a text is made of, and not in which order."""
        one, other = set(self.readable(one)), set(self.readable(other))
        return len(one & other) / (len(one | other) or 1)
