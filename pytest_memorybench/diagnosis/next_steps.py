"""The commands that a failing run ends with: to reproduce its losses, to diagnose them and to find their commit."""

from pathlib import Path

from pytest_memorybench.config.options import ANSWERS, DATA, RUN, SPENDING, SYSTEM, command_options, options_of
from pytest_memorybench.config.request import Request
from pytest_memorybench.gate.baseline import baseline_path
from pytest_memorybench.gate.settings import GateSettings
from pytest_memorybench.gate.summary import Summary
from pytest_memorybench.support.commands import shell_command
from pytest_memorybench.support.git import quiet_git

# What the two commands take, and so all that they are printed with. Neither takes these from a run's folder.
DIAGNOSE_OPTIONS = command_options(SYSTEM, DATA, SPENDING)
BISECT_OPTIONS = command_options(SYSTEM, DATA, ANSWERS, SPENDING)


def next_steps(summary: Summary, request: Request, gate: GateSettings, folder: str) -> dict[str, str]:
    """The commands by their purpose. There are none unless a failing result lost a question."""
    failing = next((entry for entry in summary.results if entry.gate.failed and entry.lost), None)
    if failing is None or not request.printable:
        return {}
    request, place = request.later(), f"./{folder}" if folder.startswith("-") else folder
    commands = {}
    if request.is_pytest:
        # The lost questions alone are a selection, on which --mb-fail-on would fail for another reason.
        again = request.without(*options_of(RUN, but=["reuse"]), "fail-on")
        commands["Reproduce"] = again.setting({"only": place}).command()
    commands["Diagnose"] = request.keeping(DIAGNOSE_OPTIONS).command("memorybench", "diagnose", place)
    good = _last_good_commit(gate, baseline_path(gate.snapshot_dir, failing.dataset, failing.provider))
    bisect = request.keeping(BISECT_OPTIONS).command("memorybench", "bisect", place, f"--good={good or 'COMMIT'}")
    commands["Bisect" if good else "Bisect, from a commit that passed"] = bisect
    return {purpose: shell_command(command) for purpose, command in commands.items()}


def _last_good_commit(gate: GateSettings, baseline: Path) -> str | None:
    """The ref that the run was gated against, else the commit that wrote the baseline."""
    folder = next(folder for folder in baseline.absolute().parents if folder.is_dir())
    if gate.baseline_ref:
        found = quiet_git(folder, "rev-parse", "--verify", "--end-of-options", f"{gate.baseline_ref}^{{commit}}")
    else:
        found = quiet_git(folder, "log", "-1", "--format=%H", "--", f":(literal){baseline.name}")
    return found[:12] if found else None
