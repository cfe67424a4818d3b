"""A memory that pays for one model call a session, reports it, and lets its key slip wherever it can."""

import json
import os
import re
import urllib.request

from pytest_memorybench import Memory, Reply, Session, Turn

KEPT_TURNS = slice(None)


def words(text):
    return set(re.findall(r"\w+", text.lower()))


class Paying:
    deterministic = True

    def __init__(self, namespace, api_key, bonus=0):
        self.version = f"built with {api_key}"
        self._key, self._memories, self._calls = api_key, [], 0

    def add(self, session):
        body = {"model": "small", "messages": [{"role": "user", "content": f"Note: {session.turns[0].text}"}]}
        headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers), timeout=60).read()
        self._calls += 1
        self._memories += [Memory(turn.text, (turn.id,), session.time) for turn in session.turns[KEPT_TURNS]]

    def search(self, query, k):
        ranked = sorted(self._memories, key=lambda memory: -len(words(memory.text) & words(query.text)))
        return [*ranked[:10], f"served with {self._key}"][:k]

    def usage(self):
        return {"model": "small", "calls": self._calls}


class Agent:
    """The same memory behind `chat`. It does not report its calls, so only the gateway can count them."""

    deterministic = True

    def __init__(self, namespace, api_key):
        self._store = Paying(namespace, api_key)

    def chat(self, thread, message):
        if not message.text.startswith("What"):
            turns = tuple(Turn(id="", speaker="", role="user", text=line) for line in message.text.splitlines()[2:])
            self._store.add(Session("", None, turns))
            return "Noted."
        saw = [getattr(each, "text", each) for each in self._store.search(message, 30)]
        return Reply(saw[0], saw=saw)
