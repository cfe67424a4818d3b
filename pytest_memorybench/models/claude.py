"""`claude:` chat models: the Claude Code program in print mode, with no tools, settings or memory."""

from __future__ import annotations

import json
import math
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import IO, Any

from pytest_memorybench.core.errors import UsageError
from pytest_memorybench.models import calls, tokens
from pytest_memorybench.models.backend import Backend, Draft, Prompt
from pytest_memorybench.models.calls import Failed, Fatal, Passing, RateLimited, Usage, quoted

TIMEOUT = 600.0
_LARGEST_OUTPUT = 4 << 20
_LONGEST_ARGUMENT = 20_000
# Without one, the program would use its own, which is about writing code.
_DEFAULT_SYSTEM = "Follow the user's instructions."
_ISOLATION = ("--tools", "", "--strict-mcp-config", "--setting-sources", "", "--no-session-persistence")
_ENVIRONMENT = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "DISABLE_TELEMETRY": "1",
}
_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_FINAL = re.compile(r"credit balance|usage limit|hit your .{0,20}limit|invalid api key|/login|unknown option", re.I)


def program() -> str:
    found = shutil.which("claude")
    if found is None:
        raise UsageError("A claude: model needs the program `claude` on PATH. Install Claude Code, and log in.")
    return str(Path(found).absolute())


class ClaudeChat(Backend):
    def draft(self, prompt: Prompt, max_tokens: int) -> Draft:
        return calls.call(self.spec, Usage(tokens.at_most(prompt.text), max_tokens), lambda: self._request(prompt))

    def _request(self, prompt: Prompt) -> tuple[Draft, Usage]:
        started = time.perf_counter()
        status, output, errors = self._run(prompt)
        result = _result(output)
        text = result.get("result") if isinstance(result.get("result"), str) else ""
        if status != 0 or not result or result.get("is_error") or result.get("subtype", "success") != "success":
            raise _failure(status, result, text or errors or output)
        cut_off = result.get("stop_reason") == "max_tokens"
        return Draft(text or "", cut_off, time.perf_counter() - started), _usage(result)

    def _run(self, prompt: Prompt) -> tuple[int, str, str]:
        command = [program(), "-p", "--output-format", "json", "--model", self.spec.model, "--max-turns", "1"]
        with (
            tempfile.TemporaryDirectory(prefix="memorybench-", ignore_cleanup_errors=True) as folder,
            tempfile.TemporaryFile() as output,
            tempfile.TemporaryFile() as errors,
        ):
            system = _system_flag(prompt.system or _DEFAULT_SYSTEM, folder)
            try:
                finished = subprocess.run(
                    [*command, *_ISOLATION, *system],
                    input=prompt.user.encode(),
                    stdout=output,
                    stderr=errors,
                    cwd=folder,
                    env={**os.environ, **_ENVIRONMENT},
                    timeout=TIMEOUT,
                    check=False,
                )
            except subprocess.TimeoutExpired:
                raise Failed(f"`claude` did not finish in {TIMEOUT:.0f} s.", billed=Usage()) from None
            except OSError as error:
                raise Fatal(f"`claude` cannot be started: {error}") from None
            return finished.returncode, _text_of(output), _text_of(errors)


def _system_flag(system: str, folder: str) -> tuple[str, str]:
    # On Windows the program may be a batch file, whose shell would read the text as commands.
    if os.name != "nt" and len(system) <= _LONGEST_ARGUMENT and "\0" not in system and system.isascii():
        return "--system-prompt", system
    Path(folder, "system.txt").write_bytes(system.encode())
    return "--system-prompt-file", "system.txt"


def _text_of(file: IO[bytes]) -> str:
    if file.seek(0, os.SEEK_END) > _LARGEST_OUTPUT:
        raise Failed(f"`claude` wrote more than the limit of {_LARGEST_OUTPUT >> 20} MiB.", billed=Usage())
    file.seek(0)
    return file.read().decode("utf-8", "replace")


def _result(output: str) -> dict[str, Any]:
    """With verbose output on, the result is the last of a list of events."""
    try:
        data = json.loads(output)
    except (ValueError, RecursionError):
        return {}
    events = data if isinstance(data, list) else [data]
    return next((event for event in events[::-1] if isinstance(event, dict) and event.get("type") == "result"), {})


def _usage(result: dict[str, Any]) -> Usage:
    reported = result.get("total_cost_usd")
    cost = reported if isinstance(reported, float) and math.isfinite(reported) and reported >= 0 else None
    usage = result.get("usage")
    if not isinstance(usage, dict) or calls.count(usage.get("input_tokens")) is None:
        return Usage(cost=cost)
    read = sum(calls.count(usage.get(name)) or 0 for name in _INPUT_COUNTS)
    return Usage(read, calls.count(usage.get("output_tokens")), cost)


def _failure(exit_status: int, result: dict[str, Any], words: str) -> Failed:
    status = calls.count(result.get("api_error_status")) or 0
    usage = _usage(result)
    billed = usage if usage.input_tokens or usage.cost or (exit_status == 0 and not result) else None
    cause = f"`claude` gave no result (exit status {exit_status}): {quoted(words)}"
    if status in (401, 402, 403, 404) or _FINAL.search(words):
        return Fatal(cause, billed=billed)
    if status == 429:
        return RateLimited(cause, billed=billed)
    return Passing(cause, billed=billed) if status >= 500 else Failed(cause, billed=billed)
