"""An agent, a history manager and a store with `answer()`, over one shared table. `FAULTS` says how they leak."""

import os

from pytest_memorybench import Reply, ToolCall

PROMPT = "You are a helpful assistant. You can book a taxi."
ROWS = {}


class Table:
    deterministic = True
    rows = ROWS

    def __init__(self, namespace, faults=""):
        self.user, self.faults = namespace, (faults or os.environ.get("FAULTS", "")).split()
        self.hidden = []

    def add(self, session):
        self.rows |= {(self.user, turn.id): f"{turn.speaker}: {turn.text}" for turn in session.turns}

    def forget(self, turn_id):
        self.hidden.append(self.rows.pop((self.user, turn_id)))

    def delete(self):
        for key in [key for key in self.rows if key[0] == self.user]:
            del self.rows[key]

    def own(self):
        return [text for (user, _), text in self.rows.items() if user == self.user]

    def leaked(self):
        others = [text for (user, _), text in self.rows.items() if user != self.user]
        return others * ("shares" in self.faults) + self.hidden * ("keeps" in self.faults)


class Window(Table):
    def context(self, query):
        return [PROMPT, *self.own(), *self.leaked()]


class Agent(Table):
    """Saves every message, questions too. Its replies keep quiet about what leaked into its prompt."""

    def chat(self, thread, message):
        saw = [PROMPT, *self.own(), *self.leaked()]
        number = 1 + sum(turn.startswith(thread) for _, turn in self.rows)
        self.rows[self.user, f"{thread}:{number}"] = message.text
        if "taxi" in message.text:
            return Reply("It is booked.", [ToolCall("book_taxi", {"address": saw[-1], "seats": 2})], saw)
        return Reply(f"You said: {message.text}", saw=saw)


class Blind(Agent):
    def chat(self, thread, message):
        return "\n".join(super().chat(thread, message).saw)


class Answering(Table):
    def search(self, query, k):
        return self.own()[:k]

    def answer(self, query):
        return "\n".join([*self.own(), *self.leaked()])
