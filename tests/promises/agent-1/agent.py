"""The agent that made this folder's run and baseline. It needs no model."""

from pytest_memorybench import Reply, ToolCall


class Agent:
    """Notes each turn, and one thing that nobody said. It does not look up the box that `skips` names."""

    deterministic = True

    def __init__(self, namespace, skips="box0"):
        self.notes, self.skips = ["Ana owns a yacht in Monaco."], skips

    def chat(self, thread, message):
        if not message.text.startswith("What"):
            new = message.text.splitlines()[2:]
            self.notes += new
            return Reply("Noted.", [ToolCall("save_note", {"text": note}) for note in new], ["Be brief."])
        box = message.text.split()[3]
        if box == self.skips:
            return Reply("No idea.", saw=["Be brief."])
        found = [note for note in self.notes if box in note.split()]
        return Reply(found[0].split()[5], [ToolCall("search_notes", {"query": box})], ["Be brief.", *found])

    def memories(self):
        return self.notes
