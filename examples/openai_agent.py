"""An agent on the OpenAI Agents SDK, with one tool that saves a note and one that searches the notes."""

import re
from collections import defaultdict

from agents import Agent, RunConfig, RunContextWrapper, Runner, function_tool

INSTRUCTIONS = (
    "You are a personal assistant. Save each new fact about the user as a note. "
    "Search your notes before you answer a question or a request. Reply in one sentence."
)


@function_tool
def save_note(notes: RunContextWrapper[list[str]], text: str) -> str:
    """Save one fact, as a full sentence."""
    notes.context.append(text)
    return "Saved."


@function_tool
def search_notes(notes: RunContextWrapper[list[str]], query: str) -> list[str]:
    """Find the five notes that fit the query best."""
    wanted = words(query)
    newest_first = reversed(notes.context)
    return sorted(newest_first, key=lambda note: -len(wanted & words(note)))[:5]


def words(text):
    return set(re.findall(r"\w+", text.lower()))


TOOLS = [save_note, search_notes]


class Assistant:
    """The provider: one user's assistant. Only `chat` is needed."""

    def __init__(self, namespace, model="gpt-5.6-luna"):
        self.agent = Agent(name="Assistant", instructions=INSTRUCTIONS, tools=TOOLS, model=model)
        self.notes, self.threads = [], defaultdict(list)

    async def chat(self, thread, message):
        said = [*self.threads[thread], {"role": "user", "content": message.text}]
        result = await Runner.run(self.agent, said, context=self.notes, run_config=RunConfig(tracing_disabled=True))
        self.threads[thread] = result.to_input_list()
        return result.final_output
