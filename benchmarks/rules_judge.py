"""Measure the judge `rules` on LoCoMo answers that a gpt-4o-mini judge has labelled.

    python benchmarks/rules_judge.py [--show]

It reads locomo/locomo10.json and locomo-judged/*.jsonl under MEMORYBENCH_DATA; docs/answers.md says where the latter
come from. The rules are developed on every other conversation, and `--show` lists their disagreements there only, so
that the rest stay a fair test.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

from pytest_memorybench.core.paths import data_dir
from pytest_memorybench.core.question import Question
from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.scoring.judges.rules import RulesJudge

DEVELOPMENT = ("conv-26", "conv-41", "conv-43", "conv-47", "conv-49")
REAL = ("gpt-4o-mini", "gpt-4.1-mini")
WRONG = ("wrong-specific", "wrong-vague")
CHATTY = (
    "Great question! I went back over what we discussed. {answer} Let me know if you would like more detail.",
    "You asked: {question} Based on the conversations that I have on record, here is what I found:\n\n**{answer}**",
    "From what I can see, this came up a while back, in a longer chat about everyday life. {answer} "
    "It seemed to matter a good deal at the time, and there was plenty of encouragement in return. I hope this helps!",
    "{answer} I can't be certain of every detail, but that is what the notes suggest. Feel free to correct me.",
)


class Judged(NamedTuple):
    question: Question
    answer: str
    # The majority of the model judge's three passes.
    accepted: bool


def read_judged(data: Path) -> dict[str, list[Judged]]:
    dataset = open_dataset(DatasetRequest("locomo", data / "locomo" / "locomo10.json"))
    questions = {question.id: question for history in dataset.sizes for question in dataset.load(history).questions}

    def rows(name: str) -> Iterator[Judged]:
        with (data / "locomo-judged" / f"{name}.jsonl").open(encoding="utf-8") as file:
            for row in map(json.loads, file):
                yield Judged(questions[row["id"]], row["answer"], sum(row["verdicts"]) >= 2)

    return {name: list(rows(name)) for name in REAL + WRONG}


def part(rows: list[Judged], development: bool) -> list[Judged]:
    return [row for row in rows if (row.question.history in DEVELOPMENT) == development]


def chatty(rows: list[Judged]) -> list[Judged]:
    """The same answers, each wrapped in sentences that add nothing."""
    return [
        row._replace(
            answer=CHATTY[n % len(CHATTY)].format(question=row.question.text, answer=f"{row.answer.rstrip('.')}.")
        )
        for n, row in enumerate(rows)
    ]


def differences(name: str, rows: list[Judged]) -> list[Judged]:
    """Real answers on which the two judges differ, or wrong answers that the rules accept."""
    judge = RulesJudge()
    return [row for row in rows if judge.judge(row.question, row.answer).correct != (name in REAL and row.accepted)]


def figure(name: str, rows: list[Judged]) -> float:
    """The share agreed on, for real answers; the share accepted, for wrong ones."""
    share = len(differences(name, rows)) / len(rows)
    return 1 - share if name in REAL else share


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the judge `rules` on model-labelled LoCoMo answers.")
    parser.add_argument("--show", action="store_true", help="list the disagreements in the development part")
    show = parser.parse_args().show
    if not (data_dir() / "locomo-judged").is_dir():
        sys.exit(f"{data_dir()} has no folder locomo-judged. See docs/answers.md, and set MEMORYBENCH_DATA.")
    table = []
    for name, rows in read_judged(data_dir()).items():
        developed, held_out = part(rows, True), part(rows, False)
        samples = (developed, chatty(developed), held_out, chatty(held_out))
        cells = [f"{figure(name, sample):.1%} of {len(sample)}" for sample in samples]
        table.append([name, "agreed" if name in REAL else "accepted", *cells])
        for row in differences(name, developed) if show else ():
            print(name, row.question.id, repr(row.question.answer), repr(row.answer), sep=" | ")
    print(tabulate(table, ["answers", "share", "development", "the same, chatty", "held out", "the same, chatty"]))


if __name__ == "__main__":
    main()
