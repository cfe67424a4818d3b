"""The judge `rules`: deterministic, offline and free. It reads English."""

import re
import statistics

from pytest_memorybench.core.question import Question
from pytest_memorybench.scoring.judges.abstention import Stance, abstains, stance_of
from pytest_memorybench.scoring.judges.base import Verdict, grading_of
from pytest_memorybench.scoring.judges.choices import compare_yes_or_no, expected_yes, hedges, picks_other_option
from pytest_memorybench.scoring.judges.facts import share_said, states
from pytest_memorybench.scoring.judges.key import Key, sufficient_forms
from pytest_memorybench.scoring.judges.ordering import listed_events, order_verdict
from pytest_memorybench.scoring.judges.words import normalise, sentences

# Raised whenever any reply gets another verdict.
RULES_VERSION = 1
# A longer reply could hold the key by chance. A rubric or a checklist asks for more text than a fact does.
MOST_WORDS = 250
MOST_WORDS_FOR_RUBRIC = 1_000

_CONCLUSION = re.compile(r"\b(?:(?:final|the|my) answer is\b:?|answer\W{0,2}:)\W*?(\w.*(?:\n.+)*)", re.IGNORECASE)
_NOW = re.compile(r"\b(?:now|currently|these days|at present)\b[^,;.\n]*", re.IGNORECASE)
_RUBRIC_LEAD = re.compile(r"^[^:\n]{0,40}\b(?:should|must)\b[^:\n]{0,30}:")
_RUBRIC_WORDS = "user prefer preference response reply answer suggestion recommend mention include related specific"


class RulesJudge:
    @property
    def fingerprint(self) -> dict[str, str | int | None]:
        return {"judge": "rules", "judge_rules": RULES_VERSION}

    def judge(self, question: Question, reply: str) -> Verdict:
        if not reply.strip():
            return Verdict(0.0, "The reply is empty.")
        grading = grading_of(question)
        if grading == "abstention":
            return _abstention(question, reply)
        if grading == "ordering":
            return order_verdict(len(question.checklist), [_event(question, line) for line in listed_events(reply)])
        if grading == "checklist":
            scores = [_item(question, item, reply) for item in question.checklist]
            return Verdict(statistics.fmean(scores), f"By shared words, the items score {', '.join(map(str, scores))}.")
        if grading in ("preference", "rubric"):
            return _rubric(question, reply)
        return _fact(question, reply)

    def estimate(self, question: Question, reply: str) -> None:
        """It costs nothing."""


def gives_trap(question: Question, reply: str) -> bool:
    claims = stance_of(reply, question.text).text
    answer = question.answer if question.answerable and question.answer else ""
    return any(states(Key.of(question, trap, answer), claims).correct for trap in question.traps)


def _abstention(question: Question, reply: str) -> Verdict:
    if gives_trap(question, reply):
        return Verdict(0.0, "The reply gives the trap answer.")
    if abstains(reply, question.text):
        return Verdict(1.0, "The reply rightly declines.")
    key = Key.of(question, question.answer or "")
    if expected_yes(key) is False and compare_yes_or_no(key, False, stance_of(reply, question.text)).correct:
        return Verdict(1.0, "The reply rightly denies what the question assumes.")
    return Verdict(0.0, "The reply answers a question that has no answer.")


def _fact(question: Question, reply: str) -> Verdict:
    answer = question.answer or ""
    if reply.casefold().strip(' .\n"') == answer.casefold().strip(' .\n"'):
        return Verdict(1.0, "The reply is the key.")
    if len(reply.split()) > MOST_WORDS + 2 * len(answer.split()):
        reply = "\n".join(_CONCLUSION.findall(reply[-2_000:]) or _CONCLUSION.findall(reply[:2_000]))
        if not 0 < len(reply.split()) <= MOST_WORDS // 2:
            return Verdict(0.0, f"The reply has over {MOST_WORDS} words, and marks none of them as its answer.")
    elif marked := _CONCLUSION.findall(reply):
        # The reasoning before a marked answer may name what it then rules out.
        reply = "\n".join(marked)
    stance = _stance_for(question, answer, reply)
    verdicts = [_stated(Key.of(question, form, *question.traps), stance) for form in sufficient_forms(answer)]
    verdict = max(verdicts, key=lambda verdict: verdict.score)
    if not verdict.correct:
        return Verdict(0.0, "The reply declines to answer.") if abstains(reply, question.text) else verdict
    # An old value may stand beside the new one, but not as the current one.
    current = ". ".join(_NOW.findall(stance.text)) if question.grading == "update" else reply
    return Verdict(0.0, "The reply gives the trap answer too.") if gives_trap(question, current) else verdict


def _stance_for(question: Question, key: str, reply: str) -> Stance:
    """Where the key itself reads like a refusal ("She never told him"), the reply's refusals are claims."""
    stance = stance_of(reply, question.text)
    return Stance(stance.claims + stance.refusals, ()) if stance_of(key).refusals else stance


def _stated(key: Key, stance: Stance) -> Verdict:
    if (expected := expected_yes(key)) is not None:
        return compare_yes_or_no(key, expected, stance)
    verdict = states(key, stance.text)
    if verdict.correct and hedges(key, stance):
        return Verdict(0.0, "The reply lists guesses without choosing.")
    if verdict.correct and picks_other_option(key, stance.text):
        return Verdict(0.0, "The reply does not pick this one of the question's options.")
    return verdict


def _rubric(question: Question, reply: str) -> Verdict:
    """A rough stand-in: only a model can tell whether a reply meets a rubric."""
    wishes = [wish for wish in sentences(normalise(question.answer or "")) if not re.search(r"\bnot\b", wish)]
    key = Key.of(question, " ".join(wishes) or question.answer or "", _RUBRIC_WORDS)
    share = (
        share_said(key, stance_of(reply, question.text).text) if len(reply.split()) <= MOST_WORDS_FOR_RUBRIC else 0.0
    )
    enough = 0.25 if question.grading == "preference" else 0.5
    return Verdict(float(share >= enough), f"The reply has {share:.0%} of the rubric's words.")


def _item(question: Question, item: str, reply: str) -> float:
    key = Key.of(question, _RUBRIC_LEAD.sub("", item))
    stance = _stance_for(question, item, reply)
    if len(reply.split()) > MOST_WORDS_FOR_RUBRIC:
        return 0
    # A long reply has other dates and numbers, for other items.
    clauses = (clause for claim in stance.claims for clause in claim.split(";"))
    if any(states(key, passage).correct for passage in (stance.text, *clauses)):
        return 1
    return 0.5 if share_said(key, stance.text) >= 0.25 and not re.search(r"\d", key.text) else 0


def _event(question: Question, line: str) -> int | None:
    said = normalise(line[:2_000])
    shares = [share_said(Key.of(question, _RUBRIC_LEAD.sub("", event)), said) for event in question.checklist]
    return shares.index(max(shares)) if max(shares) >= 0.5 else None
