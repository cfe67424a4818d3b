"""Your agent, as the benchmark sees it. Try it with: pytest suites/agent

As written it is a toy with no model. Replace the two marked parts with calls to your agent.
"""

import re

from pytest_memorybench import Query, Reply


class Assistant:
    def __init__(self, namespace: str) -> None:
        # FILL IN: start with an empty memory. `namespace` is a new name, to use as the user's id.
        self.notes: list[str] = []

    def chat(self, thread: str, message: Query) -> str | Reply:
        # FILL IN: return your agent's reply as a text, such as my_app.reply(self.user, thread, message.text).
        # If its client reads OPENAI_BASE_URL or ANTHROPIC_BASE_URL, its calls are seen and recorded, with no Reply.
        if "?" not in message.text or "\n" in message.text:
            self.notes += message.text.splitlines()
            return "Noted."
        asked = words(message.text)
        found = sorted(self.notes, key=lambda note: len(asked & words(note)))[-3:]
        return Reply(" ".join(found[-1:]), saw=found)


def words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower()))
