"""What a failing run ends with: the diagnosis that needs no provider, and the commands to run next."""

from pathlib import Path

from pytest_memorybench.config.options import ANSWERS, DATA, RUN, SPENDING, SYSTEM, command_options, options_of
from pytest_memorybench.config.request import Request
from pytest_memorybench.diagnosis.junk import junk_in
from pytest_memorybench.diagnosis.losses import read_losses, unsupported_in
from pytest_memorybench.diagnosis.patterns import patterns_in
from pytest_memorybench.diagnosis.stages import Stages
from pytest_memorybench.gate.baseline import baseline_path
from pytest_memorybench.gate.settings import GateSettings
from pytest_memorybench.gate.sizes import loses_no_question
from pytest_memorybench.gate.summary import Summary
from pytest_memorybench.gate.verdict import Verdict
from pytest_memorybench.storage.saved import SavedRun
from pytest_memorybench.support.commands import shell_command
from pytest_memorybench.support.git import quiet_git
from pytest_memorybench.support.text import one_line

_QUOTED, _LONGEST_QUOTE = 3, 160
# What `diagnose` and `bisect` take, and so all that they are printed with. Neither reads these from a run's folder.
DIAGNOSE_OPTIONS = command_options(SYSTEM, DATA, SPENDING)
BISECT_OPTIONS = command_options(SYSTEM, DATA, ANSWERS, SPENDING)


def explain(run: SavedRun, summary: Summary) -> Summary:
    """Give each failing result its patterns, and its lost questions their stages and their ranks now."""
    for record, entry in zip(run.manifest.results, summary.results, strict=True):
        if entry.gate.failed and entry.lost:
            losses = read_losses(run, record, entry)
            stages = Stages(losses)
            for loss in losses.lost:
                staged = stages.of(loss)
                loss.lost.stage = staged.stage if staged else None
                loss.lost.after = loss.now if loss.row.tracing else None
            for loss in losses.lost[:_QUOTED]:
                loss.lost.text = one_line(loss.question.text, _LONGEST_QUOTE)
            entry.patterns = patterns_in(losses)
            entry.unsupported = unsupported_in(losses)
        if entry.gate.failed:
            entry.junk = junk_in(run, entry)
    return summary


def next_steps(summary: Summary, request: Request, gate: GateSettings, folder: str) -> dict[str, str]:
    """By purpose, the commands to reproduce, diagnose and bisect the losses of a failing result, if there is one."""
    failed = [entry for entry in summary.results if entry.gate.failed]
    # A context that only grew, or a store that holds more junk, loses no question, but still has a commit to find.
    grown = (
        entry
        for entry in failed
        for each in entry.gate.findings
        if loses_no_question(each.metric) and each.verdict == Verdict.REGRESSION and each.lost
    )
    failing = next((entry for entry in failed if entry.lost), None) or next(grown, None)
    if failing is None or not request.printable:
        return {}
    request, place = request.later(), f"./{folder}" if folder.startswith("-") else folder
    commands = {}
    if request.is_pytest and failing.lost:
        # The lost questions alone are a selection, on which --mb-fail-on would fail for another reason.
        again = request.without(*options_of(RUN, but=["reuse"]), "fail-on")
        commands["Reproduce"] = again.setting({"only": place}).command()
    if failing.lost:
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
