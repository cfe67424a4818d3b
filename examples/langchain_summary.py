"""LangChain's summarisation middleware as a history manager: older messages become one summary."""

from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph.message import add_messages
from langgraph.runtime import Runtime
from langsmith import tracing_context

PROMPT = "Summarise this conversation in at most {words} words. Keep every fact about the people.\n\n{{messages}}"


class History:
    """The provider. Past `limit` messages, all but the last `keep` are summarised in at most `words` words."""

    def __init__(self, namespace, model="openai:gpt-5.6-luna", limit=40, keep=10, words=400):
        self.middleware = SummarizationMiddleware(
            model,
            trigger=("messages", limit),
            keep=("messages", keep),
            summary_prompt=PROMPT.format(words=words),
            trim_tokens_to_summarize=None,
        )
        self.messages = []

    def add(self, session):
        for turn in session.turns:
            kind = AIMessage if turn.role == "assistant" else HumanMessage
            self.messages.append(kind(f"{turn.speaker}: {turn.text}"))
            # An agent runs this before each call to its model.
            with tracing_context(enabled=False):
                update = self.middleware.before_model({"messages": self.messages}, Runtime())
            if update:
                self.messages = add_messages(self.messages, update["messages"])

    def context(self, query):
        return [message.text for message in self.messages]
