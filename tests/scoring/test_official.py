import pytest

from pytest_memorybench.core.question import Question
from pytest_memorybench.scoring.judges.base import Grade
from pytest_memorybench.scoring.judges.rules import RulesJudge
from pytest_memorybench.scoring.official import grade_reply, official_metrics


def question(grading, answer=None, **more):
    return Question("q", "h", "c", "Which?", answer, grading=grading, **more)


@pytest.mark.parametrize(
    ("key", "old", "reply", "expected"),
    [
        ("The Rug, Ltd.", "Tarn", "rug  LTD", (1, 1, 0)),
        ("Esk", "Tarn", "Esker", (1, 0, 0)),
        ("Esk", "Tarn", "Tarn, and later Esk.", (1, 0, 1)),
        ("Esk", "Tarn", "Tarn", (0, 0, 1)),
        ("rugby union", "rugby", "Rugby union", (1, 1, 0)),
        ("rugby", "rugby union", "Rugby union", (1, 0, 1)),
    ],
)
def test_a_substring_passes_and_two_metrics_show_how(key, old, reply, expected):
    asked = question("substring", key, traps=(old,))
    grade = grade_reply(RulesJudge(), asked, reply)
    metrics = official_metrics(asked, reply, grade)
    assert (grade.score, metrics["exact_match"], metrics["trap_given"]) == expected


@pytest.mark.parametrize(
    ("reply", "right"),
    [
        ("Not (a), nor (c). <final_answer>(B)</final_answer>", True),
        ("<final_answer>(a) <final_answer> b", True),
        ("(b) is a fine reply. <final_answer>", True),
        ("B", True),
        ("b is a fine reply", False),
        ("<final_answer>(b) or (c)", False),
        ("(b) tempts. <final_answer>(c)", False),
        ("", False),
    ],
)
def test_a_choice_names_exactly_the_right_label(reply, right):
    assert grade_reply(RulesJudge(), question("choice", "(b) Folk"), reply).correct == right


class WordJudge:
    """Answers a check, which is one word, by whether the reply has that word."""

    def judge(self, question, reply):
        [item] = question.checklist
        return Grade(float((item.split()[-1] in reply.split()) == ('"yes"' in item)), "")


@pytest.mark.parametrize(
    ("reply", "fama"),
    [
        ("folk banjo", 1),
        ("folk", 1 / 2),
        ("folk banjo jazz", 1 - 1 / 5),
        ("folk jazz opera", 1 / 2 - 2 / 5),
        ("jazz", 0),
    ],
)
def test_fama_takes_off_for_what_should_be_absent(reply, fama):
    asked = question("checks", checklist=("folk", "banjo"), absent_checks=("jazz", "opera", "ska"))
    assert grade_reply(WordJudge(), asked, reply).score == pytest.approx(fama)
    assert grade_reply(RulesJudge(), asked, reply) is None
