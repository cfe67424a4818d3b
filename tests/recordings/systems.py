"""Memory systems that call a model, as users write them: they know nothing of the gateway."""

import json
import os
import subprocess
import sys
import urllib.request
import uuid
from datetime import datetime


def ask(prompt, timeout=30, url=None, model="small"):
    request = urllib.request.Request(
        (url or os.environ["OPENAI_BASE_URL"]) + "/chat/completions",
        json.dumps({"model": model, "messages": [{"role": "user", "content": prompt}]}).encode(),
        {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"},
    )
    with urllib.request.urlopen(request, timeout=timeout) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]


class Extractor:
    """One call for each session and each search. Its prompts hold earlier replies, and all that is volatile."""

    ask = staticmethod(ask)

    def __init__(self, namespace, wording="Extract facts.", swallow=False, rewrite=True):
        self.namespace, self.wording, self.swallow, self.rewrite = namespace, wording, swallow, rewrite
        self.notes, self.calls = [], 0

    def add(self, session):
        mark = str(uuid.uuid4())
        lines = [f"For {self.namespace} at {datetime.now()}, note {mark}, of {session.time:%d %B %Y}.", self.wording]
        earlier = self.notes[-1].partition("\n")[0] if self.notes else "none"
        note = self._ask("\n".join([*lines, f"Earlier: {earlier}", *(turn.text for turn in session.turns)]))
        if note:
            assert mark in note and self.namespace in note and f"{datetime.now():%Y-%m-%d}" in note
            self.notes.append(note)

    def search(self, query, k):
        asked = self._ask(f"Rewrite: {query.text}") if self.rewrite else query.text
        box = query.text.split()[3]
        # Each reply's number is part of a result, so equal results mean the very same replies.
        found = [(line, note.rpartition("(")[2]) for note in self.notes for line in note.split("\n")[3:]]
        return [f"{line} [{draw} {asked}]" for line, draw in found if f"{box} " in line]

    def usage(self):
        return {"calls": self.calls, "model": "small"}

    def _ask(self, prompt):
        self.calls += 1
        try:
            return self.ask(prompt)
        except Exception:
            if not self.swallow:
                raise
            return ""


class InChild(Extractor):
    def ask(self, prompt):
        return subprocess.check_output([sys.executable, "-S", __file__, prompt], text=True).strip()


class Impatient(Extractor):
    def ask(self, prompt):
        return ask(prompt, timeout=0.2)


class Second(Extractor):
    """For each session, it also calls a model at an address of its own, for 1,000 tokens in and 100 out."""

    def __init__(self, namespace, url, name="big", counts_all=False):
        super().__init__(namespace)
        self.url, self.name, self.counts_all, self.direct = url, name, counts_all, 0

    def add(self, session):
        super().add(session)
        ask("Hello.", url=self.url, model=self.name)
        self.direct += 1

    def usage(self):
        others = self.calls * self.counts_all
        tokens = {"input_tokens": 1000 * self.direct + 11 * others, "output_tokens": 100 * self.direct + 7 * others}
        return {"model": self.name, "calls": self.direct + others, **tokens}


class Silent(Extractor):
    """It reports nothing, and takes an address from DIRECT_URL if that is set."""

    usage = None

    def ask(self, prompt):
        return ask(prompt, url=os.environ.get("DIRECT_URL"))


class Answering(Extractor):
    def answer(self, query):
        return self._ask(f"Answer: {query.text}")


class OncePerProcess(Extractor):
    """Its first instance in a process asks the model something, and so does the first search of each."""

    greeted = False

    def __init__(self, namespace):
        super().__init__(namespace, rewrite=False)
        if not OncePerProcess.greeted:
            OncePerProcess.greeted = ask("Are you there?")
        self.summary = None

    def search(self, query, k):
        self.summary = self.summary or ask(f"Summarize {len(self.notes)} notes.")
        return [*super().search(query, k), self.summary]


if __name__ == "__main__":
    print(ask(sys.argv[1]))
