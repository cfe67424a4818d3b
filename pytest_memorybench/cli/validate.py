"""`memorybench validate FILE`: every problem in a file for the dataset `custom`, or how it was read."""

import argparse
from collections import Counter
from pathlib import Path

from pytest_memorybench.cli.shared import add_flags, settings_from
from pytest_memorybench.config.spelling import for_command
from pytest_memorybench.datasets import custom
from pytest_memorybench.datasets.base import Dataset, DatasetRequest
from pytest_memorybench.datasets.registry import checked
from pytest_memorybench.support.wording import count


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="your conversations and questions")
    add_flags(parser, "data-option")


def run(args: argparse.Namespace) -> int:
    request = checked(DatasetRequest("custom", args.file, options=settings_from(args).data_option), custom.ABOUT)
    reading = custom.read_file(args.file, request.options)
    for warning in reading.warnings:
        print(f"warning: {warning}")
    for note in reading.notes:
        print(f"note: {note}")
    for problem in reading.problems:
        print(for_command(problem, ["--data-option"]))
    if reading.problems:
        print(f"Found {count(len(reading.problems), 'problem')}.")
        return 4
    print(_summary(custom.dataset_of(request, reading), reading.syntax))
    return 0


def _summary(dataset: Dataset, syntax: str) -> str:
    histories = [dataset.load(name) for name in dataset.sizes]
    sessions = [session for history in histories for session in history.sessions]
    questions = [question for history in histories for question in history.questions]
    days = sorted(session.time.date() for session in sessions if session.time)
    categories = Counter(question.category for question in questions)
    facts = {
        "conversations": len(histories),
        "sessions": f"{len(sessions)}, " + (f"from {days[0]} to {days[-1]}" if days else "without dates"),
        "turns": sum(len(session.turns) for session in sessions),
        "questions": f"{len(questions)} ({sum(bool(question.evidence) for question in questions)} with evidence, "
        f"{sum(not question.answerable for question in questions)} unanswerable)",
        "categories": ", ".join(f"{name} {number}" for name, number in sorted(categories.items())),
        "data hash": dataset.data_hash[:12],
    }
    return "\n".join([f"No problems. Read as {syntax}:", *(f"  {name:<14} {value}" for name, value in facts.items())])
