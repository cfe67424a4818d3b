"""Run two of the example scenarios on the Agents SDK example, with the real SmolLM3-3B as its model.

    python -m benchmarks.real_agent [MODEL]

MODEL is a folder or a name at Hugging Face; the default downloads 6.2 GB. It needs the extras `local` and `examples`.
The model runs in this process, greedily and on one thread, behind a loopback server that speaks Responses.
"""

import itertools
import json
import operator
import os
import re
import subprocess
import sys
import tempfile
import time

from tests.fake_openai import FakeOpenAI, Fault
from tests.recordings.model import _response

MOST_TOKENS = 60


class Served(FakeOpenAI):
    def __init__(self, name):
        import torch
        from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

        super().__init__()
        torch.set_num_threads(1)
        self.tokenizer = AutoTokenizer.from_pretrained(name, clean_up_tokenization_spaces=False)
        # The template puts today's date into the prompt, which would change the replies from day to day.
        self.tokenizer.chat_template = re.sub(r"strftime_now\(.*?\)", '"01 July 2025"', self.tokenizer.chat_template)
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16)
        self.cache, self.cached = DynamicCache(), []

    def respond(self, request):
        self.requests.append(request)
        messages = [{"role": "system", "content": request.body["instructions"]}, *map(message, request.body["input"])]
        tools = [{name: tool[name] for name in ("name", "description", "parameters")} for tool in request.body["tools"]]
        text = self.complete(messages, tools)
        print(f"{messages[-1]['role']}: {messages[-1]['content']!r}\n  model: {text!r}", flush=True)
        return Fault(), _response(request.body, *as_call(text), len(self.requests))[0]

    def complete(self, messages, tools):
        prompt = self.tokenizer.apply_chat_template(
            messages, tools=tools, add_generation_prompt=True, return_tensors="pt", enable_thinking=False
        )
        tokens = prompt["input_ids"][0].tolist()
        # Only what differs from the last call is read again.
        same = list(itertools.takewhile(bool, map(operator.eq, self.cached, tokens[:-1])))
        if stale := self.cache.get_seq_length() - len(same):
            self.cache.crop(-stale)
        made = self.model.generate(**prompt, cache=self.cache, do_sample=False, max_new_tokens=MOST_TOKENS)
        self.cached = made[0, :-1].tolist()
        return self.tokenizer.decode(made[0, len(tokens) :]).replace(self.tokenizer.eos_token, "").strip()


def message(item):
    """An item of Responses as the model's template takes it."""
    if item.get("type") == "function_call":
        call = json.dumps({"name": item["name"], "arguments": json.loads(item["arguments"])})
        return {"role": "assistant", "content": f"<tool_call>\n{call}\n</tool_call>"}
    if item.get("type") == "function_call_output":
        return {"role": "tool", "content": item["output"]}
    content = item["content"]
    return {"role": item["role"], "content": content if isinstance(content, str) else content[0]["text"]}


def as_call(text):
    """The arguments and name of the tool call that the text begins with, tagged or not. Else the text and None."""
    try:
        call = json.JSONDecoder().raw_decode(text.removeprefix("<tool_call>").lstrip())[0]
        return json.dumps(call["arguments"]), call["name"]
    except (TypeError, ValueError, KeyError):
        return text, None


def main(name="HuggingFaceTB/SmolLM3-3B"):
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    started = time.perf_counter()
    with Served(name) as server, tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pytest", "examples", "--provider=examples/openai_agent.py:Assistant", "-v"]
        command += ["-k", "not another_user"]
        command += ["--mb-option=model=smollm3-3b", "--mb-timeout=600"]
        command += [f"--mb-{kind}={folder}/{kind}" for kind in ("out", "recordings", "snapshot-dir")]
        subprocess.run(command, env={**os.environ, "OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "none"})
    print(f"{len(server.requests)} model calls, {time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
