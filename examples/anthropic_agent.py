"""An agent with Anthropic's memory tool, whose model keeps its notes as files in a folder."""

import tempfile
from collections import defaultdict

from anthropic import Anthropic
from anthropic.tools.memory import BetaLocalFilesystemMemoryTool

INSTRUCTIONS = (
    "You are a personal assistant. Save each new fact about the user in your memory. "
    "Search your memory before you answer a question or a request. Reply in one sentence."
)
TOOLS = [BetaLocalFilesystemMemoryTool]


class Assistant:
    """The provider: one user's assistant, with a folder of its own."""

    def __init__(self, namespace, model="claude-haiku-5-5"):
        self.client, self.model = Anthropic(open_telemetry=False), model
        self.folder = tempfile.TemporaryDirectory()
        self.tools = [tool(self.folder.name) for tool in TOOLS]
        self.threads = defaultdict(list)

    def chat(self, thread, message):
        said = self.threads[thread]
        said.append({"role": "user", "content": message.text})
        last = self.client.beta.messages.tool_runner(
            model=self.model, max_tokens=2048, system=INSTRUCTIONS, tools=self.tools, messages=said, max_iterations=20
        ).until_done()
        text = "".join(block.text for block in last.content if block.type == "text")
        said.append({"role": "assistant", "content": text or "Done."})
        return text

    def close(self):
        self.client.close()
        self.folder.cleanup()
