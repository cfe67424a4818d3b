"""Agents that call a model and know nothing of the gateway. Each sends its notes and its thread with every message."""

import json
import os
import urllib.request

AT_IMPORT = os.environ.get("OPENAI_BASE_URL")


def complete(url, key, *texts):
    body = {"model": "small", "messages": [{"role": "user", "content": text} for text in texts]}
    request = urllib.request.Request(
        f"{url}/chat/completions", json.dumps(body).encode(), {"Authorization": f"Bearer {key}"}
    )
    with urllib.request.urlopen(request, timeout=30) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]


class Agent:
    """`reads` says when it looks up its model's address. Any other value is an address of its own."""

    def __init__(self, namespace, reads="init", key=None):
        self.notes, self.key = [], key
        self.url = {"import": AT_IMPORT, "init": os.environ.get("OPENAI_BASE_URL"), "call": None}.get(reads, reads)

    def chat(self, thread, message):
        shown = [f"You are in {thread}.", *self.notes, message.text]
        self.notes += message.text.splitlines()[2:]
        return complete(self.url or os.environ["OPENAI_BASE_URL"], self.key or os.environ["OPENAI_API_KEY"], *shown)


def make(namespace, reads="init"):
    return Agent(namespace, reads)


class Offline(Agent):
    def chat(self, thread, message):
        return "No idea."


class Store:
    """Notes what its environment holds, whenever it is called."""

    def __init__(self, namespace):
        self.add(None)

    def add(self, session):
        with open("store.log", "a") as log:  # noqa: PTH123
            print(os.environ["OPENAI_BASE_URL"], os.environ["OPENAI_API_KEY"][-4:], file=log)

    def search(self, query, k):
        self.add(None)
        return []


def make_store(namespace):
    return Store(namespace)
