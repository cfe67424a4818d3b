"""The official scoring of FactConsolidation, PersonaMem, Memora, MemoryCode and PrefEval."""

import re
from collections.abc import Iterator
from dataclasses import replace

from pytest_memorybench.core.question import Question
from pytest_memorybench.core.types import Query
from pytest_memorybench.scoring.answers import tokens
from pytest_memorybench.scoring.code_checks import RULES_FOLLOWED, check_code
from pytest_memorybench.scoring.judges.base import Grade, Judge
from pytest_memorybench.scoring.letters import floors, grade_letter

_FINAL_MARK = "<final_answer>"
_INSTRUCTIONS = {
    "substring": "A fact with a higher number is newer. Go by the newest, not the real world. Answer very briefly.",
    "choice": f"Choose the best reply to this message. End with {_FINAL_MARK} and its label, such as {_FINAL_MARK}(b).",
    "letter": "Choose the one option that suits me best. Reply with its letter alone, between <choice> and </choice>.",
    "code": "Write this in Python, by the latest coding rules that you were given. Reply with one fenced code block.",
}


def posed(question: Question) -> Query:
    """What a provider's own `answer` is asked: the question, with any instruction and options that belong to it."""
    lines = [question.text, _INSTRUCTIONS.get(question.grading), *question.choices]
    return Query("\n".join(filter(None, lines)), question.time)


def grade_reply(judge: Judge, question: Question, reply: str) -> Grade | None:
    """By the dataset's own rule where it has one, else by the judge."""
    if question.grading == "substring":
        holds = any(_holds(reply, answer) for answer in (question.answer or "", *question.accept))
        return Grade(float(holds), f"The reply {'holds' if holds else 'does not hold'} the key.")
    if question.grading == "choice":
        return _grade_choice((question.answer or "")[1:2], reply)
    if question.grading == "letter":
        return grade_letter(question, reply)
    if question.grading == "code":
        share, reason = check_code(question.checklist, reply)
        # The authors leave out a reply that no rule applies to. Here it counts, so that no score rises by evasion.
        return Grade(share or 0.0, reason)
    if question.grading == "checks":
        return _grade_checks(judge, question, reply)
    return judge.judge(question, reply)


def judged_parts(question: Question) -> Iterator[Question]:
    """The questions that `grade_reply` puts to the judge. Each of Memora's checks is a checklist of one item."""
    if question.grading == "checks":
        for expected, checks in (("yes", question.checklist), ("no", question.absent_checks)):
            for check in checks:
                item = f'The true answer to this question about the reply is "{expected}": {check}'
                yield replace(question, grading="checklist", checklist=(item,))
    elif question.grading not in _INSTRUCTIONS:
        yield question


def official_metrics(question: Question, reply: str, grade: Grade | None) -> dict[str, float]:
    if question.grading == "checks" and grade:
        return {"fama": grade.score}
    if question.grading == "letter":
        return floors(question.choices, question.answer)
    if question.grading == "code":
        share = check_code(question.checklist, reply).share
        return {} if share is None else {RULES_FOLLOWED: share}
    if question.grading != "substring":
        return {}
    # A reply that names both values holds the key, so these two are needed beside the accuracy.
    answers = [tokens(answer) for answer in (question.answer or "", *question.accept)]
    metrics = {"exact_match": float(tokens(reply) in answers)}
    if question.traps:
        said = f" {' '.join(tokens(reply))} "
        traps = [" ".join(tokens(trap)) for trap in question.traps]
        # An old value may be a part of the new one, as "rugby" is of "rugby union".
        for answer in map(" ".join, answers):
            said = said if any(answer in trap for trap in traps) else said.replace(f" {answer} ", " | ")
        metrics["trap_given"] = float(any(f" {trap} " in said for trap in traps))
    return metrics


def _holds(reply: str, answer: str) -> bool:
    return " ".join(tokens(answer)) in " ".join(tokens(reply))


def _grade_choice(gold: str, reply: str) -> Grade:
    """The text after the last mark, or else the whole reply, must name the right label and no other."""
    whole = reply.lower()
    named = [_labels(text) for text in (whole.rpartition(_FINAL_MARK)[2], whole)]
    if {gold} in named:
        return Grade(1.0, f"The reply chooses ({gold}).")
    chosen = ", ".join(f"({label})" for label in sorted(named[0] or named[1])) or "no option"
    return Grade(0.0, f"The reply names {chosen}, and the right option is ({gold}).")


def _labels(text: str) -> set[str]:
    return set(re.findall(r"\(([a-d])\)", text) or re.findall(r"\b[a-d]\b", text))


def _grade_checks(judge: Judge, question: Question, reply: str) -> Grade | None:
    """FAMA: the share of presence checks passed, less the failed absence checks' share of all checks."""
    grades = [judge.judge(part, reply) for part in judged_parts(question)]
    passed = [grade.correct for grade in grades if grade]
    if len(passed) < len(grades):
        return None
    present, absent = passed[: len(question.checklist)], passed[len(question.checklist) :]
    presence = sum(present) / len(present) if present else 1.0
    checks = zip((*question.checklist, *question.absent_checks), passed, strict=True)
    reasons = [
        f"{sum(present)} of {len(present)} presence checks and {sum(absent)} of {len(absent)} absence checks pass.",
        *(f"Failed: {check}" for check, passes in checks if not passes),
    ]
    return Grade(max(0.0, presence - absent.count(False) / len(passed)), "\n".join(reasons), sure=False)
