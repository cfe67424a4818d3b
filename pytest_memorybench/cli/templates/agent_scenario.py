"""What your agent must remember. Each `say` and `ask` is a new thread, so only its memory connects them."""

from typing import Any

import pytest

pytestmark = pytest.mark.memorybench("agent", ability="updates", must_hold=True)


def test_the_new_address_is_given(agent_memory: Any) -> None:
    agent_memory.say("I live at 12 Elm Street.", on="2025-01-05")
    agent_memory.say("I have moved, and now live at 7 Oak Avenue.", on="2025-06-01")
    reply = agent_memory.ask("Where do I live?")
    assert reply.saw.has("Oak Avenue")
    assert reply.has("Oak Avenue")
