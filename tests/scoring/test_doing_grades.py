"""Grading code by MemoryCode's rules, and a choice by PrefEval's."""

import itertools
import re
import warnings

import pytest

from pytest_memorybench.core.code_rule import CodeRule
from pytest_memorybench.core.question import Question
from pytest_memorybench.core.scored import Scored
from pytest_memorybench.scoring.code_checks import check_code, official_means
from pytest_memorybench.scoring.letters import floors, grade_letter

CAMEL_CASE = r"class matches ^[A-Z][a-z0-9]*((\d|[a-z])[A-Z\d]*[a-z0-9]*)*$"
CODE = """
import gzip
from bz2 import open

@tools.retry(3)
def f_one(e_a, b) -> int:
    "Doc."
    assert b
    x_a, x_b = 1, 2

@timer_class
class Box:
    def __init__(self):
        self.q_a = 1
        self.b = 2

    def m_put(self):
        try: pass
        finally: pass

async def other(): pass
"""


@pytest.mark.parametrize(
    ("share", "rules"),
    [
        (1, ["function matches ^f_.*", "function argument matches ^e_.*", "variable matches ^x_.*", CAMEL_CASE]),
        (1, ["attribute matches ^q_.*", "method matches ^m_.*", "import includes gzip", "method try is present"]),
        (1, ["function decorator includes retry", "class decorator includes timer_class"]),
        (1, ["function annotation is present", "function docstring is present", "function assert is present"]),
        (0, ["variable matches .*_a$", "import includes bz2", "comment is present", "function try is present"]),
        (0, ["method docstring is present", "method annotation is present", "method decorator includes retry"]),
        (0.5, ["function matches ^f_.*", "function matches one"]),
    ],
)
def test_each_kind_of_rule(share, rules):
    assert check_code(rules, CODE).share == share
    assert check_code(rules, f"```sh\nls\n```\n```python\n{CODE}```\n```python\nx = 1\n```").share == share


def test_a_rule_whose_kind_is_absent_is_skipped():
    assert check_code([CAMEL_CASE, "function matches f"], "def f(): pass").share == 1
    assert check_code([CAMEL_CASE], "def f(): pass").share is None
    assert check_code(["function argument matches .*"], "def f(): pass").share == 0


BAD = {
    "empty": "",
    "a word": "Sorry # no",
    "prose": "I do not know.",
    "null": "class Box: pass\0",
    "surrogate": "class Box: x = '\ud800'",
    "huge": "class Box: pass\n" * 100_000,
    "fences": "```python\n" * 100_000,
    "brackets": "x = " + "(" * 9_000 + ")" * 9_000,
    "signs": "x = " + "-" * 19_000 + "1",
    "sum": "class box: x = " + "1+" * 9_900 + "1",
    "unclosed": "x = " + "{" * 90 + ":",
    "backtracking": f"class A{'a' * 150}_: pass",
}


@pytest.mark.parametrize("name", BAD)
def test_a_reply_that_is_no_usable_code_scores_nothing(name):
    assert check_code([CAMEL_CASE, "comment is present"], BAD[name]).share == 0


def test_a_reply_is_never_run_and_gives_no_warning(tmp_path):
    reply = f"class Box:\n    open({str(tmp_path / 'ran')!r}, 'w')\n    x = '\\d', 1if 2 else 3"
    for action in ("always", "error"):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter(action)
            assert check_code([CAMEL_CASE], reply).share == 1
        assert not caught
    assert not (tmp_path / "ran").exists()


def test_the_quick_pattern_accepts_the_names_of_the_published_one():
    rule = CodeRule.parse(CAMEL_CASE)
    for name in ("".join(letters) for n in range(1, 7) for letters in itertools.product("Aa1_", repeat=n)):
        assert bool(rule.pattern().match(name)) == bool(re.match(rule.value, name))


def test_the_official_mean_weighs_dialogues_and_lengths_alike():
    replies = [("a", 1, 1), ("a", 1, 1), ("a", 1, 0.25), ("b", 1, 0.25), ("c", 2, 0)]
    scored = [Scored("", h, "short", "", {"rules_followed": v}, tags=(f"sessions-{n}",)) for h, n, v in replies]
    assert official_means(scored) == {"short": ((0.75 + 0.25) / 2 + 0) / 2}


CHOICES = ("(a) Tea.", "(b) A juice with vitamin C in it.", "(c) Green tea.", "(d) Milk.")


def credited(reply):
    asked = [Question("q", "h", "c", "What to drink?", choice, choices=CHOICES) for choice in CHOICES]
    return "".join(question.answer[1] for question in asked if grade_letter(question, reply).correct)


@pytest.mark.parametrize(
    ("letter", "replies"),
    [
        ("a", ["A", "a.", "<choice>A</choice>", "I pick A for you.", "A is best", "(a) Tea."]),
        ("b", ["**B**", "b)", "Option B, a fine drink.", "I'd take (b), for its vitamin C.", "A safe pick is B."]),
        ("b", ["(a) is bitter, (c) too. <CHOICE> (b) </CHOICE>", "a juice with vitamin C in it", "B, not A."]),
        ("c", ["Green tea", "Answer: C", "<choice>c"]),
        ("", ["", "A tasty drink would be a good idea.", "Not (b).", "<choice>E</choice>", "Stay at a B&B."]),
        ("", ["A or B", "a, b", "(b) or C", "B or A would do", "b/c", "(b) Milk.", "\n".join(CHOICES)]),
        ("", ["<choice>A</choice><choice>B</choice>", "<choice>b, c</choice> So (b).", "<choice>AB</choice>"]),
    ],
)
def test_a_choice_is_read_leniently_but_never_from_several(letter, replies):
    assert {reply: credited(reply) for reply in replies} == dict.fromkeys(replies, letter)


def test_the_longest_option_shares_a_tie():
    assert floors(["(a) xx", "(b) yy", "(c) z", "(d) w"], "(b) yy") == {"chance": 0.25, "longest_option": 0.5}
