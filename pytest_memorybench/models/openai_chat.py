"""`openai:` and `openai-compat:` chat models."""

from typing import Any

from pytest_memorybench.models import tokens
from pytest_memorybench.models.adapting import OWN_TEMPERATURE
from pytest_memorybench.models.backend import Backend, Draft, Prompt
from pytest_memorybench.models.calls import Meter
from pytest_memorybench.models.openai_client import client_for


class OpenAIChat(Backend):
    def __init__(self, meter: Meter) -> None:
        self._client = client = client_for(meter.spec, meter.runtime)
        super().__init__(client.meter, client.served)
        self.adapted = client.adapted

    @property
    def repeats_itself(self) -> bool:
        return not self.meter.terms.temperature and OWN_TEMPERATURE not in self.adapted

    def require_room(self, prompt: Prompt) -> None:
        self._client.require_room(prompt.text)

    def may_cut(self, prompt: Prompt) -> bool:
        facts = self.served.facts
        return facts.truncates and facts.window is not None and tokens.cautious(prompt.text) > facts.window

    def draft(self, prompt: Prompt, max_tokens: int) -> Draft:
        body: dict[str, Any] = {"messages": prompt.messages, "temperature": 0}
        reply = self._client.send(body, max_tokens, draw=prompt.draw, schema=prompt.schema)
        usable = reply.ending != "withheld" and not reply.calls_a_tool
        return Draft(reply.text if usable else "", reply.ending == "cut off", reply.seconds)
