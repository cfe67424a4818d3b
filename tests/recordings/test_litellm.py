"""LiteLLM, in a child process with an environment of its own."""

import json
import os
import subprocess
import uuid
from pathlib import Path

import pytest

PYTHON = Path(__file__).parents[2] / ".venv-litellm" / ("Scripts" if os.name == "nt" else "bin") / "python"
_CALLS = """
import json, sys
import litellm

litellm.telemetry = False
tool = {"type": "function", "function": {"name": "remember", "parameters": {"type": "object", "properties": {}}}}
said = []
for model in ("openai/gpt-4o-mini", "anthropic/claude-haiku-4-5"):
    for tools in (None, [tool]):
        for stream in (False, True):
            reply = litellm.completion(model, [{"role": "user", "content": sys.argv[1]}], tools=tools, stream=stream)
            message = (litellm.stream_chunk_builder(list(reply)) if stream else reply).choices[0].message
            said.append(json.loads(message.tool_calls[0].function.arguments)["note"] if tools else message.content)
said.append(litellm.responses(model="openai/gpt-4o-mini", input=sys.argv[1]).output[0].content[0].text)
assert len(litellm.embedding("openai/text-embedding-3-small", [sys.argv[1]]).data[0]["embedding"]) == 64
print(json.dumps(said))
"""


@pytest.mark.system
def test_its_calls_are_recorded_and_replayed(history, model, monkeypatch):
    assert PYTHON.parent.is_dir(), "Run `make setup-systems` first."
    # Else it would fetch these tables at import.
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    monkeypatch.setenv("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    for mode in ("new", "none"):
        mark = str(uuid.uuid4())
        with history(record=mode) as seen:
            said = json.loads(subprocess.check_output([PYTHON, "-c", _CALLS, mark]).splitlines()[-1])
        assert said == [f"{mark} (draw {number})" for number in range(1, 10)]
        assert (len(model.requests), seen.reports) == (10, [])
