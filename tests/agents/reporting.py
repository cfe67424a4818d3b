"""An agent and a history manager that need no model. The agent says itself what it did and saw."""

from pytest_memorybench import Reply, ToolCall


class Agent:
    """Answers the questions of `tiny_locomo`. `fault` is the step at which it fails."""

    deterministic = True

    def __init__(self, namespace, fault="", prompt="Be brief."):
        self.notes, self.fault, self.prompt = [], fault, prompt

    async def chat(self, thread, message):
        if not message.text.startswith("What"):
            new = [] if self.fault == "save" else message.text.splitlines()[2:]
            self.notes += new
            return Reply("Noted.", [ToolCall("save_note", {"text": note}) for note in new], [self.prompt])
        if self.fault == "look":
            return Reply("No idea.", saw=[self.prompt])
        box = "nothing" if self.fault == "find" else message.text.split()[3]
        found = [note for note in self.notes if box in note.split()]
        answer = found[0].split()[5] if found and self.fault != "use" else "No idea."
        return Reply(answer, [ToolCall("searchNotes", {"query": box})], [self.prompt, *found])


class Silent(Agent):
    async def chat(self, thread, message):
        return (await super().chat(thread, message)).text


class Window:
    deterministic = True

    def __init__(self, namespace, turns=600, padding=0):
        self.said, self.turns, self.padding = [], turns, padding

    def add(self, session):
        self.said += [f"{turn.speaker}: {turn.text}" for turn in session.turns]

    def context(self, query):
        return [*self.said[-self.turns :], *["Be kind."] * self.padding]
