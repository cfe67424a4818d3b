"""`memorybench audit-judge`: false accepts, false rejects and flips, on answers whose truth is known."""

import argparse
import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path

from tabulate import tabulate

from pytest_memorybench.cli import shared
from pytest_memorybench.config.options import ANSWERS, SPENDING, command_options
from pytest_memorybench.core.errors import ModelError, RunStopped
from pytest_memorybench.datasets.custom.findings import quoted
from pytest_memorybench.engine.answer_pool import AnswerPool
from pytest_memorybench.models import runtime
from pytest_memorybench.models.chat import check_chat_model
from pytest_memorybench.scoring.judges import make_judge, model_of
from pytest_memorybench.scoring.judges.audit.cases import LabelledAnswer, built_in_cases, read_cases
from pytest_memorybench.scoring.judges.base import Grade, Judge
from pytest_memorybench.scoring.prompts import load_prompts
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.grouping import grouped
from pytest_memorybench.support.secrets import redact

_MOST_PASSES = 100
_NOT_OF_THE_JUDGE = ("answerer", "context", "context-judge", "similarity", "no-cache")


@dataclasses.dataclass(frozen=True)
class Audited:
    case: LabelledAnswer
    # One for each pass that gave a grade.
    grades: tuple[Grade, ...]

    @property
    def mistakes(self) -> list[Grade]:
        return [grade for grade in self.grades if grade.correct != self.case.correct]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        nargs="?",
        type=Path,
        metavar="FILE",
        help="your labelled answers, in JSON, CSV or .xlsx (built-in ones)",
    )
    parser.add_argument("--passes", type=int, default=3, metavar="N", help="how often each answer is judged (3)")
    parser.add_argument("--show", action="store_true", help="list the misjudged answers, with the judge's reasons")
    shared.add_flags(parser, "data-option", *command_options(ANSWERS, SPENDING, but=_NOT_OF_THE_JUDGE))


def run(args: argparse.Namespace) -> int:
    if not 1 <= args.passes <= _MOST_PASSES:
        raise UsageError(f"--passes must be from 1 to {_MOST_PASSES}, not {args.passes}.")
    owner, encoding = shared.owner_of(args), shared.encoding_from(args)
    settings, budget = owner.settings, owner.budget
    cases = read_cases(args.file, encoding) if args.file else built_in_cases()
    # A cached verdict could never flip.
    models = dataclasses.replace(owner.runtime, cache=False)
    prompts = load_prompts(settings.prompts, encoding=encoding)
    judge = make_judge(settings.judge, settings.rubric, settings.votes, prompts, models)
    if model := model_of(settings.judge):
        check_chat_model(model, models)
    results, failures = _audit(judge, cases, args.passes, settings.concurrency)
    source = "answers with your labels" if args.file else "built-in, model-labelled answers"
    print(f"Judge {judge.fingerprint['judge']}, on {len(cases)} {source}. Passes: {args.passes}.\n")
    print(_table(results))
    if unscored := len(cases) * args.passes - len(failures) - sum(len(result.grades) for result in results):
        print(f"\nUnscored, and in no share: {unscored // args.passes} answers, which only a model can judge.")
    if args.show:
        _show_mistakes(results)
    shared.show_spending(owner)
    for warning in models.warnings:
        print(f"\nWarning: {warning}")
    if failures:
        missing = f"{len(failures)} of {len(cases) * args.passes} verdicts are missing, and count in no share"
        print(redact(f"\nIncomplete: {missing}. {budget.stopped or failures[0]}"), file=sys.stderr)
    return 1 if failures else 0


def _audit(
    judge: Judge, cases: Sequence[LabelledAnswer], passes: int, concurrency: int
) -> tuple[list[Audited], list[str]]:
    """The results, and the cause of each missing verdict."""

    def attempt(case: LabelledAnswer) -> Grade | str | None:
        try:
            with runtime.charging(runtime.Account("", "", "judge")):
                return judge.judge(case.question, case.reply)
        except (ModelError, RunStopped) as error:
            return str(error)

    outcomes = list(AnswerPool(concurrency).map(attempt, [*cases] * passes))
    results = [
        Audited(case, tuple(outcome for outcome in outcomes[number :: len(cases)] if isinstance(outcome, Grade)))
        for number, case in enumerate(cases)
    ]
    return results, [outcome for outcome in outcomes if isinstance(outcome, str)]


def _table(results: Sequence[Audited]) -> str:
    ordered = sorted(results, key=lambda result: (not result.case.correct, result.case.kind))
    groups = (*grouped(ordered, lambda result: result.case.kind).items(), ("all", results))
    rows = [[kind if kind.isprintable() else quoted(kind), len(group), *_shares(group)] for kind, group in groups]
    return tabulate(rows, ["kind", "answers", "false accepts", "false rejects", "flips"], disable_numparse=True)


def _shares(results: Sequence[Audited]) -> list[str]:
    """False accepts and false rejects among all grades, and flips among the answers that were graded twice or more."""
    sides = ([result for result in results if result.case.correct == side] for side in (False, True))
    counts = [(sum(len(r.mistakes) for r in side), sum(len(r.grades) for r in side)) for side in sides]
    repeated = [result for result in results if len(result.grades) > 1]
    counts.append((sum(0 < len(result.mistakes) < len(result.grades) for result in repeated), len(repeated)))
    return [f"{count / total:.1%} ({count}/{total})" if total else "-" for count, total in counts]


def _show_mistakes(results: Sequence[Audited]) -> None:
    for result in (result for result in results if result.mistakes):
        case = result.case
        print(f"\nWrongly {'rejected' if case.correct else 'accepted'}: {quoted(case.question.text)}")
        print(f"  gold {quoted(case.question.answer or '')}, answer {quoted(case.reply)}")
        print(f"  reason {redact(result.mistakes[0].reason)!r}")
