"""`claude:` chat models: the Claude Code program in print mode, with no tools, hooks or memory."""

import json
import math
import os
import re
import shutil
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from pytest_memorybench.models import calls, tokens
from pytest_memorybench.models.backend import Backend, Draft, Prompt
from pytest_memorybench.models.calls import RATE_LIMITED, SERVER_FAULT, Failed, Fatal, TimedOut, TokenUsage, quoted
from pytest_memorybench.models.completions import ending
from pytest_memorybench.models.discovery import served_name
from pytest_memorybench.support import variables
from pytest_memorybench.support.decoding import json_or_raw
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.retries import TransientError

_LARGEST_OUTPUT = 4 << 20
_LONGEST_ARGUMENT = 20_000
# Without one, the program would use its own, which is about writing code.
_DEFAULT_SYSTEM = "Follow the user's instructions."
# The user's own settings are read, since they may hold the login for Bedrock or Vertex. What else they add is off.
_ISOLATION = ("--tools", "", "--strict-mcp-config", "--setting-sources", "user", "--no-session-persistence")
_SETTINGS = json.dumps({"disableAllHooks": True, "outputStyle": "default"})
_ENVIRONMENT = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
    "DISABLE_TELEMETRY": "1",
}
_FINAL = re.compile(r"credit balance|usage limit|hit your .{0,20}limit|invalid api key|/login|unknown option", re.I)


def program() -> str:
    found = shutil.which("claude")
    if found is None:
        raise UsageError("A claude: model needs the program `claude` on PATH. Install Claude Code, and log in.")
    return str(Path(found).absolute())


class ClaudeChat(Backend):
    unsupported = ("temperature", "seed", "extra-body")

    def draft(self, prompt: Prompt, max_tokens: int) -> Draft:
        return self.meter.call(TokenUsage(tokens.at_most(prompt.text), max_tokens), lambda: self._request(prompt))

    def _request(self, prompt: Prompt) -> tuple[Draft, TokenUsage]:
        started = time.perf_counter()
        status, output, errors = self._run(prompt)
        result = _result(output)
        text = result.get("result") if isinstance(result.get("result"), str) else ""
        if status != 0 or not result or result.get("is_error") or result.get("subtype", "success") != "success":
            raise _failure(status, result, text or errors or output)
        served = self._served_name(result)
        usage = replace(_usage(result), served=served)
        # Older releases give no reason, and call only a finished reply a success.
        how = ending(result.get("stop_reason") or "end_turn")
        if how == "unknown":
            reason = quoted(str(result["stop_reason"]))
            raise Failed(f"the reply did not finish: its stop_reason is {reason}.", billed=usage)
        self.served.replied_as(served)
        usable = how != "withheld" and result.get("stop_reason") != "tool_use"
        return Draft(text if text and usable else "", how == "cut off", time.perf_counter() - started), usage

    def _served_name(self, result: dict[str, Any]) -> str | None:
        """An alias such as `sonnet` moves on to new models. A smaller one may have helped with the call."""
        used = list(result["modelUsage"]) if isinstance(result.get("modelUsage"), dict) else []
        names = [name for name in used if self.spec.model in name] or used
        return served_name(names[0]) if len(names) == 1 else None

    def _environment(self) -> dict[str, str]:
        # With CLAUDECODE set, the program takes itself for a nested session, and refuses to start.
        inherited = {name: value for name, value in variables.original().items() if name != "CLAUDECODE"}
        limit = self.meter.terms.max_tokens
        return {**inherited, **_ENVIRONMENT, **({"CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(limit)} if limit else {})}

    def _run(self, prompt: Prompt) -> tuple[int, str, str]:
        command = [program(), "-p", "--output-format", "json", "--model", self.spec.model, "--max-turns", "1"]
        terms = self.meter.terms
        command += ["--effort", terms.reasoning_effort] if terms.reasoning_effort else []
        with (
            tempfile.TemporaryDirectory(prefix="memorybench-", ignore_cleanup_errors=True) as folder,
            tempfile.TemporaryFile() as output,
            tempfile.TemporaryFile() as errors,
        ):
            Path(folder, "settings.json").write_text(_SETTINGS, encoding="ascii")
            system = _system_flag(prompt.system or _DEFAULT_SYSTEM, folder)
            try:
                finished = subprocess.run(
                    [*command, *_ISOLATION, "--settings", "settings.json", *system],
                    input=prompt.user.encode(),
                    stdout=output,
                    stderr=errors,
                    cwd=folder,
                    env=self._environment(),
                    timeout=terms.timeout,
                    check=False,
                )
            except subprocess.TimeoutExpired:
                raise TimedOut(f"`claude` did not finish in {terms.timeout:g} s", billed=TokenUsage()) from None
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
        raise Failed(f"`claude` wrote more than the limit of {_LARGEST_OUTPUT >> 20} MiB.", billed=TokenUsage())
    file.seek(0)
    return file.read().decode("utf-8", "replace")


def _result(output: str) -> dict[str, Any]:
    """With verbose output on, the result is the last of a list of events."""
    data = json_or_raw(output)
    events = data if isinstance(data, list) else [data]
    return next((event for event in events[::-1] if isinstance(event, dict) and event.get("type") == "result"), {})


def _usage(result: dict[str, Any]) -> TokenUsage:
    reported = result.get("total_cost_usd")
    cost = reported if isinstance(reported, float) and math.isfinite(reported) and reported >= 0 else None
    usage = result.get("usage")
    if not isinstance(usage, dict) or calls.as_count(usage.get("input_tokens")) is None:
        return TokenUsage(cost=cost)
    return replace(calls.usage_in(usage), cost=cost)


def _failure(exit_status: int, result: dict[str, Any], words: str) -> Exception:
    status = calls.as_count(result.get("api_error_status")) or 0
    usage = _usage(result)
    billed = usage if usage.input_tokens or usage.cost or (exit_status == 0 and not result) else None
    cause = f"`claude` gave no result (exit status {exit_status}): {quoted(words)}"
    if status in (401, 402, 403, 404) or _FINAL.search(words):
        return Fatal(cause, billed=billed)
    failure = Failed(cause, billed=billed)
    if status == 429 or status >= 500:
        return TransientError(failure, RATE_LIMITED if status == 429 else SERVER_FAULT)
    return failure
