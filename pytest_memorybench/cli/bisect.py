"""`memorybench bisect`: which commit lost a run's questions?"""

import argparse
import sys
import tempfile
from pathlib import Path

from pytest_memorybench.cli import shared
from pytest_memorybench.config.options import SPENDING, SYSTEM, given, options_of
from pytest_memorybench.config.request import Request, flags_of
from pytest_memorybench.config.settings import Settings
from pytest_memorybench.diagnosis.bisecting.bisection import Bisection, Boundary, cost_of, ends_of, most_trials
from pytest_memorybench.diagnosis.bisecting.loss import ResultLoss, losses_of
from pytest_memorybench.diagnosis.bisecting.repository import Repository, short
from pytest_memorybench.diagnosis.bisecting.shrunk_test import check_new_file, write_shrunk_test
from pytest_memorybench.diagnosis.bisecting.submodules import files_of
from pytest_memorybench.diagnosis.bisecting.suite import Suite
from pytest_memorybench.diagnosis.bisecting.trials import Trials
from pytest_memorybench.diagnosis.bisecting.worktree import Project
from pytest_memorybench.diagnosis.explaining import BISECT_OPTIONS
from pytest_memorybench.diagnosis.reopening import open_handed_over
from pytest_memorybench.models.budget import spending_note
from pytest_memorybench.support.commands import shell_command
from pytest_memorybench.support.errors import MemorybenchError, UsageError
from pytest_memorybench.support.secrets import redact
from pytest_memorybench.support.text import inert, one_line
from pytest_memorybench.support.wording import count, listed

_MOST_SHRINK_CALLS = 100_000


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="RUN", help="the failing run's folder, or CI's artifact")
    add("--good", required=True, metavar="REF", help="a commit that did not lose these questions")
    add("--bad", metavar="REF", help="a commit that does (the run's own if this clone has it, else HEAD)")
    add("--setup", metavar="COMMAND", help="a shell command that prepares each commit's worktree")
    add(
        "--shrink", type=Path, metavar="FILE", help="also write a short test that fails on the commit, to this new file"
    )
    add("--shrink-calls", type=int, default=2000, metavar="N", help="the most provider calls for --shrink (2,000)")
    add("--dataset", metavar="NAME", help="where several results lost questions, the dataset to follow")
    add("--suite", type=Path, action="append", metavar="FILE", help="the test file (those with the dataset's marker)")
    shared.add_flags(parser, *BISECT_OPTIONS, "estimate")


def run(args: argparse.Namespace) -> int:
    settings = shared.settings_from(args)
    if args.shrink and settings.sweep:
        raise UsageError("--shrink writes a test of one system. Give the arm's values with --option, not --sweep.")
    if args.shrink:
        check_new_file(args.shrink)
    if not 1 <= args.shrink_calls <= _MOST_SHRINK_CALLS:
        raise UsageError(f"--shrink-calls must be a whole number from 1 to {_MOST_SHRINK_CALLS:,}.")
    loss = _chosen_loss(args, settings)
    repository = Repository(settings.cwd)
    good, bad = ends_of(repository, loss.run.manifest, args.good, args.bad, _say)
    commits = repository.count(good, bad)
    with tempfile.TemporaryDirectory(prefix="memorybench-bisect-", ignore_cleanup_errors=True) as scratch:
        committed = {*files_of(repository, bad), *files_of(repository, "HEAD")}
        project = Project(repository, settings, Path(scratch).resolve(), committed, args.setup)
        suite = Suite(project, loss, given(args), args.suite or ())
        subject = one_line(f"{suite.result_name} on {loss.record.dataset}", 200)
        _say(f"Bisecting {subject}: {count(commits, 'commit')} from {short(good)} to {short(bad)}.")
        for sentence in cost_of(loss, commits, replay_only=bool(settings.recordings) and settings.record == "none"):
            _say(sentence)
        if args.shrink:
            _say(f"Shrinking then makes at most {count(args.shrink_calls, 'call')} to the provider.")
        if settings.estimate:
            return 0
        with Trials(project, loss, suite, most_trials(commits), _say) as trials:
            bisection = Bisection(trials, good, bad, _say)
            found = bisection.find()
            if outside := sorted({*project.borrowed, *(path.as_posix() for path in project.lent)}):
                _say(f"Not committed, so every commit got your checkout's: {listed(outside, most=5)}.")
            _say(f"\nFound in {count(trials.made, 'trial')}: {repository.describe(found.bad, '%h %s (%an, %as)')}")
            shrunk = not args.shrink or _shrink(args, trials, bisection, found)
    for sentence in spending_note("The bisection", trials.spending):
        _say(sentence)
    print(f"First bad commit: {found.bad}")
    return 0 if shrunk else 1


def _chosen_loss(args: argparse.Namespace, settings: Settings) -> ResultLoss:
    losses = [
        loss
        for loss in losses_of(open_handed_over(args.folder))
        if args.dataset in (None, loss.record.dataset, loss.record.data.name)
    ]
    if not losses:
        on = f" of {args.dataset}" if args.dataset else ""
        raise UsageError(
            f"The run in {args.folder} lost no question{on} against a baseline, so there is nothing to bisect."
        )
    named = [Path(name).name for name in settings.provider if "provider" in given(args)]
    loss = next((each for each in losses if each.record.provider in named), losses[0])
    if others := [f"{each.record.provider} on {each.record.dataset}" for each in losses if each is not loss]:
        _say(f"Questions were also lost by {one_line(listed(others), 300)}. Choose with --provider and --dataset.")
    of_agent = any(row.tracing and row.tracing.of_agent for row in loss.rows.values())
    if loss.needs_answers and not (settings.answerer or of_agent):
        raise UsageError("The run lost only answers. Name its model with --answerer, and its judge with --judge.")
    return loss


def _shrink(args: argparse.Namespace, trials: Trials, bisection: Bisection, found: Boundary) -> bool:
    try:
        _say(write_shrunk_test(trials, bisection.classifier, found, args.shrink, args.shrink_calls))
    except (MemorybenchError, OSError) as error:
        print(f"memorybench: no test was written: {inert(redact(str(error)))}", file=sys.stderr, flush=True)
        return False
    # The project may have a --provider of its own.
    asked = Request(flags=tuple(flags_of({**given(args), "provider": trials.suite.name})), taken=("provider",))
    command = asked.keeping(options_of(SYSTEM, SPENDING, but=["recordings"])).command("pytest", str(args.shrink))
    _say(f"Run it with: {shell_command(command)}")
    return True


def _say(text: str) -> None:
    print(inert(text), flush=True)
