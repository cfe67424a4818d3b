"""Measure the judges `rules` and `rules+SPEC` against published verdicts, which are model-labelled.

    python benchmarks/rules_judge.py [--show]

It reads LoCoMo, LongMemEval's oracle file, locomo-judged/ and results/ under MEMORYBENCH_DATA; docs/results/judges.md
says where the last two come from. The rules are developed on half of each file, and `--show` lists their disagreements
there only, so that the other half stays a fair test.
"""

import argparse
import hashlib
import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

from pytest_memorybench.core.question import Question
from pytest_memorybench.datasets.answer_files import read_answers
from pytest_memorybench.datasets.answer_files.matching import Questions
from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.scoring.judges import CombinedJudge
from pytest_memorybench.scoring.judges.base import Grade
from pytest_memorybench.scoring.judges.rules import NEEDS_A_MODEL, RulesJudge
from pytest_memorybench.support.paths import data_dir

DEVELOPMENT = ("conv-26", "conv-41", "conv-43", "conv-47", "conv-49")
JUDGED = ("gpt-4o-mini", "gpt-4.1-mini", "wrong-specific", "wrong-vague")
PUBLISHED = {
    "memobase": "memobase_eval_0503_3000.json",
    "zep": "zep_locomo_grades.json",
    "longmemeval": "longmemeval_predictions.jsonl.eval-results-gpt-4o",
}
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
    # The published verdict.
    accepted: bool


class Published(NamedTuple):
    """Stands in for a model judge, with one published verdict."""

    accepted: bool

    def judge(self, question: Question, reply: str) -> Grade:
        return Grade(float(self.accepted), "As published.")


def read_judged(data: Path) -> dict[str, list[Judged]]:
    """Each file's answers, without those to preference questions."""
    locomo = Questions(open_dataset(DatasetRequest("locomo", data / "locomo" / "locomo10.json")))
    oracle = data / "longmemeval" / "longmemeval_oracle.json.gz"
    longmemeval = Questions(open_dataset(DatasetRequest("longmemeval", oracle, "oracle")))

    def judged(name: str) -> Iterator[Judged]:
        with (data / "locomo-judged" / f"{name}.jsonl").open(encoding="utf-8") as file:
            for row in map(json.loads, file):
                yield Judged(locomo[row["id"]], row["answer"], sum(row["verdicts"]) >= 2)

    def published(name: str) -> Iterator[Judged]:
        questions = longmemeval if name == "longmemeval" else locomo
        for question, answer in read_answers(data / "results" / PUBLISHED[name], questions).answers.items():
            if questions[question].grading not in NEEDS_A_MODEL:
                yield Judged(questions[question], answer.reply, bool(answer.correct))

    return {name: list(judged(name) if name in JUDGED else published(name)) for name in (*JUDGED, *PUBLISHED)}


def is_development(question: Question) -> bool:
    """Every other conversation of LoCoMo; of LongMemEval, the ids with an even hash, each with its `_abs` twin."""
    if question.id.startswith("conv-"):
        return question.history in DEVELOPMENT
    return hashlib.sha256(question.id.removesuffix("_abs").encode()).digest()[0] % 2 == 0


def part(rows: list[Judged], development: bool) -> list[Judged]:
    return [row for row in rows if is_development(row.question) == development]


def chatty(rows: list[Judged]) -> list[Judged]:
    """The same answers, each wrapped in sentences that add nothing."""
    return [
        row._replace(
            answer=CHATTY[n % len(CHATTY)].format(question=row.question.text, answer=f"{row.answer.rstrip('.')}.")
        )
        for n, row in enumerate(rows)
    ]


def share(values: Iterable[bool]) -> float | None:
    listed = list(values)
    return sum(listed) / len(listed) if listed else None


def figures(rows: list[Judged]) -> dict[str, float | None]:
    graded = [(row, RulesJudge().judge(row.question, row.answer)) for row in rows]
    combined = [(row, CombinedJudge(Published(row.accepted)).judge(row.question, row.answer)) for row in rows]
    return {
        "published accept": share(row.accepted for row in rows),
        "rules accept": share(grade.correct for _, grade in graded),
        "agreed": share(grade.correct == row.accepted for row, grade in graded),
        "rejected, accepted": share(grade.correct for row, grade in graded if not row.accepted),
        "refusals seen": share(grade.correct for row, grade in graded if row.accepted and not row.question.answerable),
        "to the model": share(not grade.sure for _, grade in combined),
        "the rest agreed": share(grade.correct == row.accepted for row, grade in combined if grade.sure),
        "rules+model accept": share(grade.correct for _, grade in combined),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the judges `rules` and `rules+SPEC` on published verdicts.")
    parser.add_argument("--show", action="store_true", help="list the disagreements in the development half")
    show = parser.parse_args().show
    if not all((data_dir() / folder).is_dir() for folder in ("locomo-judged", "results")):
        sys.exit(
            f"{data_dir()} lacks locomo-judged/ or results/. See docs/results/judges.md, and set MEMORYBENCH_DATA."
        )
    files = read_judged(data_dir())
    for title, development, change in (
        ("Development", True, list),
        ("Held out", False, list),
        ("Chatty", False, chatty),
    ):
        samples = {name: change(part(rows, development)) for name, rows in files.items()}
        samples["all real"] = [row for name, rows in samples.items() if not name.startswith("wrong") for row in rows]
        table = [{"answers": name, "n": len(rows), **figures(rows)} for name, rows in samples.items()]
        print(f"{title}\n{tabulate(table, 'keys', floatfmt='.1%')}\n")
    for name, rows in files.items() if show else ():
        for row in part(rows, development=True):
            if RulesJudge().judge(row.question, row.answer).correct != (row.accepted and not name.startswith("wrong")):
                print(name, row.question.id, repr(row.question.answer), repr(row.answer), sep=" | ")


if __name__ == "__main__":
    main()
