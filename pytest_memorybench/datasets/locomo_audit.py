"""Applying Penfield Labs' audit of LoCoMo's answer key."""

import re
from collections.abc import Iterable
from dataclasses import replace

from pytest_memorybench.core.question import History, Question
from pytest_memorybench.datasets.fields import Field
from pytest_memorybench.datasets.locomo_evidence import read_evidence

CORRECTED_TAG = "corrected"

_TARGET = re.compile(r"locomo_(\d{1,9})_qa(\d{1,9})")
_DRIFT = "The audit fits the pinned LoCoMo file only: use that file, or leave out the variant."
_ABOUT_THE_KEY = r"\bD\d+:\d+|\b(?:transcript|evidence|golden|question|citation|stated)\b"
_ASIDE = re.compile(r" ?\(([^()]*)\)")
_REMARK = re.compile(rf"{_ABOUT_THE_KEY}|^(?:but|per)\b|\b(?:says|not|is)\b", re.IGNORECASE)
# "(not Jolene)" denies the question's premise, so the sentence around it does not answer it.
_COMMENT = re.compile(
    rf"{_ABOUT_THE_KEY}|\b(?:not|cannot|never|unclear|unknown|uncertain|unspecified|contradictory)\b", re.IGNORECASE
)
_FIRST_STATEMENT = re.compile(r"; |\. (?=[A-Z])|, (?:though|depending)\b")
_CONFIRMS = re.compile(r"\banswer\b[^,;.]{0,40}\bis correct\b", re.IGNORECASE)


def apply_audit(histories: list[History], corrections: Iterable[Field]) -> list[History]:
    questions = [list(history.questions) for history in histories]
    turns = [{turn.id for session in history.sessions for turn in session.turns} for history in histories]
    for entry in corrections:
        name = entry["question_id"].words()
        target = _TARGET.fullmatch(name)
        if not target or int(target[1]) >= len(questions) or int(target[2]) >= len(questions[int(target[1])]):
            raise entry.error(f"the data has no question for the correction {name!r}", _DRIFT)
        sample, position = int(target[1]), int(target[2])
        questions[sample][position] = _corrected(questions[sample][position], entry, turns[sample])
    return [replace(history, questions=tuple(fixed)) for history, fixed in zip(histories, questions, strict=True)]


def corrected_answer(correction: str, original: str | None) -> str | None:
    """The answer in an auditor's note, without its remarks. None where the note is only a comment."""
    if _CONFIRMS.search(correction):
        return original
    bare = _ASIDE.sub(lambda aside: "" if _is_remark(aside[1]) else aside[0], correction)
    statement = _FIRST_STATEMENT.split(bare)[0].strip()
    if statement.count("(") != statement.count(")"):
        statement = statement.rpartition("(")[0].strip()
    return None if _COMMENT.search(statement) else statement or None


def _is_remark(aside: str) -> bool:
    return _REMARK.search(aside) is not None and not aside.startswith("not ")


def _corrected(question: Question, entry: Field, turns: set[str]) -> Question:
    for key, ours in (("question", question.text), ("golden_answer", question.answer)):
        if entry[key].words() != ours:
            raise entry[key].error(f"the audit has {entry[key].words()!r}, but {question.id} has {ours!r}", _DRIFT)

    def refuse(cited: Field, turn: str) -> None:
        raise cited.error(f"the conversation of {question.id} has no turn {turn!r}", _DRIFT)

    citation_only = entry["error_type"].words() == "WRONG_CITATION"
    answer = question.answer if citation_only else corrected_answer(entry["correct_answer"].words(), question.answer)
    evidence = read_evidence(entry["correct_evidence"], turns, refuse)
    fixed = replace(question, answer=answer, evidence=evidence, tags=(*question.tags, CORRECTED_TAG))
    if answer is None:
        # Such a comment says that the premise is false, or that the conversation does not settle the matter.
        return replace(fixed, answerable=False, traps=(entry["golden_answer"].words(),))
    return fixed
