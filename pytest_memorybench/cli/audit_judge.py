"""`memorybench audit-judge`: false accepts, false rejects and flips, on answers whose truth is known."""

import argparse
import dataclasses
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tabulate import tabulate

from pytest_memorybench.cli import shared
from pytest_memorybench.core.errors import ModelError, RunStopped, UsageError
from pytest_memorybench.core.secrets import redact
from pytest_memorybench.datasets.custom.findings import quoted
from pytest_memorybench.models import runtime
from pytest_memorybench.models.chat import check_chat_model
from pytest_memorybench.scoring.judges import make_judge
from pytest_memorybench.scoring.judges.audit.cases import Case, built_in_cases, read_cases
from pytest_memorybench.scoring.judges.audit.tally import Audited, flips, mistakes
from pytest_memorybench.scoring.judges.base import Judge, Verdict
from pytest_memorybench.scoring.prompts import load_prompts

_MOST_PASSES = 100


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", nargs="?", type=Path, metavar="FILE", help="your labelled answers, in JSON Lines or CSV (built-in ones)"
    )
    parser.add_argument("--passes", type=int, default=3, metavar="N", help="how often each answer is judged (3)")
    parser.add_argument("--show", action="store_true", help="list the misjudged answers, with the judge's reasons")
    shared.add_flags(parser, *shared.JUDGE_FLAGS, "concurrency", "max-cost", "max-calls")


def run(args: argparse.Namespace) -> int:
    if not 1 <= args.passes <= _MOST_PASSES:
        raise UsageError(f"--passes must be from 1 to {_MOST_PASSES}, not {args.passes}.")
    settings = shared.settings_from(args)
    cases = read_cases(args.file) if args.file else built_in_cases()
    budget = settings.budget()
    # A cached verdict could never flip.
    with runtime.using(dataclasses.replace(settings.runtime(budget), cache=False)):
        judge = make_judge(settings.judge, settings.rubric, settings.votes, load_prompts(settings.prompts))
        if settings.judge != "rules":
            check_chat_model(settings.judge)
        results, failures = _audit(judge, cases, args.passes, settings.concurrency)
    source = "answers with your labels" if args.file else "built-in, model-labelled answers"
    print(f"Judge {judge.fingerprint['judge']}, on {len(cases)} {source}. Passes: {args.passes}.\n")
    print(_table(results))
    if args.show:
        _show_mistakes(results)
    for spend in budget.totals():
        print(f"\nCalls: {spend.calls}. Cost: {'unknown' if spend.cost is None else f'${spend.cost:.4f}'}.")
    if failures:
        missing = f"{len(failures)} of {len(cases) * args.passes} verdicts are missing, and count in no share"
        print(redact(f"\nIncomplete: {missing}. {budget.stopped or failures[0]}"), file=sys.stderr)
    return 1 if failures else 0


def _audit(judge: Judge, cases: Sequence[Case], passes: int, concurrency: int) -> tuple[list[Audited], list[str]]:
    """The results, and the cause of each missing verdict."""

    def attempt(case: Case) -> Verdict | str:
        try:
            with runtime.charging(runtime.Account("", "", "judge")):
                return judge.judge(case.question, case.reply)
        except (ModelError, RunStopped) as error:
            return str(error)

    with ThreadPoolExecutor(concurrency) as pool:
        try:
            outcomes = list(pool.map(attempt, [*cases] * passes))
        except KeyboardInterrupt:
            runtime.current().ledger.stop("The audit was interrupted.")
            raise
    results = [
        Audited(case, tuple(outcome for outcome in outcomes[number :: len(cases)] if isinstance(outcome, Verdict)))
        for number, case in enumerate(cases)
    ]
    return results, [outcome for outcome in outcomes if isinstance(outcome, str)]


def _table(results: Sequence[Audited]) -> str:
    kinds: dict[str, list[Audited]] = {}
    for result in sorted(results, key=lambda result: (not result.case.correct, result.case.kind)):
        kinds.setdefault(result.case.kind, []).append(result)
    rows = [
        [
            kind if kind.isprintable() else quoted(kind),
            len(group),
            mistakes(group, on_correct=False),
            mistakes(group, on_correct=True),
            flips(group),
        ]
        for kind, group in (*kinds.items(), ("all", results))
    ]
    return tabulate(rows, ["kind", "answers", "false accepts", "false rejects", "flips"], disable_numparse=True)


def _show_mistakes(results: Sequence[Audited]) -> None:
    for result in (result for result in results if result.mistakes):
        case = result.case
        print(f"\nWrongly {'rejected' if case.correct else 'accepted'}: {quoted(case.question.text)}")
        print(f"  gold {quoted(case.question.answer or '')}, answer {quoted(case.reply)}")
        print(f"  reason {redact(result.mistakes[0].reason)!r}")
