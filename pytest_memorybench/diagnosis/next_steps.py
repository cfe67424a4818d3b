"""The commands that a failing run ends with: to reproduce its losses, to diagnose them and to find their commit."""

import argparse
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_memorybench.config.options import OPTIONS, given
from pytest_memorybench.config.settings import Settings
from pytest_memorybench.gate.baseline import baseline_path
from pytest_memorybench.gate.settings import GateSettings
from pytest_memorybench.gate.summary import Summary
from pytest_memorybench.support.commands import shell_command, without_flags
from pytest_memorybench.support.git import quiet_git

# The flags that choose the system and its data, which `diagnose` and `bisect` take from no run's folder.
SYSTEM_FLAGS = (
    *("provider", "option", "timeout", "rate-limit", "data", "variant", "data-option"),
    *("recordings", "record", "record-ignore", "gateway", "max-cost", "max-calls"),
)
_ANSWER_FLAGS = ("answerer", "context", "judge", "rubric", "votes", "prompts")
_NOT_REPEATED = ("--mb-out", "--mb-resume", "--mb-only", "--mb-shard", "--mb-fail-on", "--junitxml")


def next_steps(
    summary: Summary, gate: GateSettings, folder: str, pytest_command: Sequence[str], flags: Mapping[str, Any]
) -> dict[str, str]:
    """By purpose; none unless a failing result lost a question. `flags` are the run's, as `given` returns them."""
    failing = next((entry for entry in summary.results if entry.gate.failed and entry.lost), None)
    if failing is None:
        return {}
    # Recording everything anew would give other replies than those that failed.
    system = [flag for flag in _spelt(flags, SYSTEM_FLAGS) if flag != "--record=all"]
    place = f"./{folder}" if folder.startswith("-") else folder
    commands = {}
    if pytest_command[:1] == ["pytest"]:
        again = [part for part in without_flags(pytest_command, _NOT_REPEATED) if not part.endswith("update-snapshots")]
        again.insert(again.index("--") if "--" in again else len(again), f"--mb-only={place}")
        commands["Reproduce"] = again
    commands["Diagnose"] = ["memorybench", "diagnose", place, *system, *_spelt(flags, ["sweep"])]
    good = _last_good_commit(gate, baseline_path(gate.snapshot_dir, failing.dataset, failing.provider))
    purpose = "Bisect" if good else "Bisect, from a commit that passed"
    answers = _spelt(flags, _ANSWER_FLAGS)
    commands[purpose] = ["memorybench", "bisect", place, f"--good={good or 'COMMIT'}", *system, *answers]
    return {purpose: shell_command(command) for purpose, command in commands.items()}


def flags_in(pytest_command: Sequence[str]) -> dict[str, Any]:
    """The system's flags in a command that was recorded."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for name in (*SYSTEM_FLAGS, "sweep", *_ANSWER_FLAGS):
        parser.add_argument(f"--mb-{name}", *[f"--{name}"] * OPTIONS[name].short, **OPTIONS[name].argument())
    try:
        return given(parser.parse_known_args(pytest_command)[0])
    except argparse.ArgumentError:
        return {}


def flags_for(settings: Settings, provider: str) -> dict[str, Any]:
    """The system's flags for a run from Python."""
    options = [f"{key}={json.dumps(value, default=str)}" for key, value in settings.option.items()]
    return {"provider": provider, "option": options, "data": settings.data, "recordings": settings.recordings}


def _spelt(flags: Mapping[str, Any], names: Sequence[str]) -> list[str]:
    values = {name: flags[name] if isinstance(flags.get(name), list) else [flags.get(name)] for name in names}
    return [f"--{name}={value}" for name in names for value in values[name] if value is not None]


def _last_good_commit(gate: GateSettings, baseline: Path) -> str | None:
    """The ref that the run was gated against, else the commit that wrote the baseline."""
    folder = next(folder for folder in baseline.absolute().parents if folder.is_dir())
    if gate.baseline_ref:
        found = quiet_git(folder, "rev-parse", "--verify", "--end-of-options", f"{gate.baseline_ref}^{{commit}}")
    else:
        found = quiet_git(folder, "log", "-1", "--format=%H", "--", f":(literal){baseline.name}")
    return found[:12] if found else None
