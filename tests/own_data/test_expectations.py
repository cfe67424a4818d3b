"""The fields `stale`, `never`, `after`, `accept` and `tags`, and the copies of LoCoMo's layout."""

import json

import pytest

from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.support.errors import UsageError
from tests.own_data.support import custom, histories, saved

SAID = {"jan": "I live in Tartu. My PIN is 4417.", "jun": "I moved from Tartu to Graz.", "dec": "Now I live in Bergen."}
ASKED = {"question": "Where?", "answer": "Graz", "evidence": "D2:1", "stale": "Tartu", "after": "jun"}
LISTS = {"never": ["4417", "Bergen, Norway"], "accept": ["Graz, Austria", "Gradec"], "tags": ["moves", "P1"]}
CSV = """session,speaker,text,question,answer,evidence,Stale,After,Never,Accept,Tags
jan,Aino,I live in Tartu. My PIN is 4417.,,,,,,,,
jun,Aino,I moved from Tartu to Graz.,,,,,,,,
dec,Aino,Now I live in Bergen.,,,,,,,,
,,,Where?,Graz,D2:1,D1:1,Jun,"4417; Bergen, Norway","['Graz, Austria', 'Gradec']","moves, P1"
"""


def nested(**changes):
    sessions = [{"id": name, "turns": [{"speaker": "Aino", "text": text}]} for name, text in SAID.items()]
    return json.dumps({"sessions": sessions, "questions": [ASKED | LISTS | changes]})


def rows():
    turns = [{"session": name, "speaker": "Aino", "text": text} for name, text in SAID.items()]
    return "\n".join(map(json.dumps, [*turns, ASKED | LISTS]))


def locomo(**changes):
    turns = {
        f"session_{n}": [{"speaker": "Aino", "dia_id": f"D{n}:1", "text": text}]
        for n, text in enumerate(SAID.values(), 1)
    }
    question = ASKED | LISTS | {"after": "session_2", "category": 4} | changes
    return json.dumps([{"sample_id": "a", "conversation": {"speaker_b": "Bo", **turns}, "qa": [question]}])


def question_in(folder, content):
    return histories(custom(saved(folder, content)))[0].questions[0]


@pytest.mark.parametrize("content", [nested(), nested(after=2), rows(), CSV, locomo()], ids=range(5))
def test_every_layout_gives_the_same_question(tmp_path, content):
    q = question_in(tmp_path, content)
    assert (q.stale_evidence, q.after, q.tags) == (("D1:1",), "session_2", ("moves", "p1"))
    assert (q.never, q.accept) == (("4417", "Bergen, Norway"), ("Graz, Austria", "Gradec"))


def test_all_but_tags_count_in_the_data_hash(tmp_path):
    edits = [{}, {"tags": "other"}, {"after": "dec"}, {"never": "x"}, {"accept": "x"}, {"stale": None}]
    plain, tagged, *others = [custom(saved(tmp_path, nested(**edit))).data_hash for edit in edits]
    assert (plain == tagged, len({plain, *others})) == (True, 5)


def test_a_question_may_ask_only_for_an_absence(tmp_path):
    q = question_in(tmp_path, nested(answer=None, evidence=None, stale=None, accept=None))
    assert (q.answerable, q.in_overall) == (False, True)


def test_a_tag_cannot_pass_for_a_category(tmp_path):
    assert question_in(tmp_path, nested(tags=["overall", "general"])).tags == ("tag:overall", "tag:general")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"after": "may"}, "names no session with turns. Its sessions: jan, jun, dec"),
        ({"after": "jan"}, "the evidence 'D2:1' is said after the question is asked"),
        ({"stale": "D9:9"}, "the stale turn 'D9:9' is not the id of a turn"),
        ({"stale": "Oslo"}, "neither a turn's id nor part of a turn"),
        ({"stale": "Bergen"}, "only evidence, or turns said after the question"),
        ({"never": "..."}, "holds no word"),
    ],
)
def test_what_could_never_be_checked_is_refused(tmp_path, changes, message):
    with pytest.raises(UsageError, match=message):
        custom(saved(tmp_path, nested(**changes)))


def test_a_forbidden_text_that_nobody_said_warns(tmp_path):
    [warning] = custom(saved(tmp_path, nested(never=["4,417", "my pin"]))).warnings
    assert warning.endswith("so check their spelling: '4,417'.")


def test_a_misspelt_field_warns_and_the_file_still_opens(tmp_path):
    [warning] = custom(saved(tmp_path, nested().replace('"never"', '"nevr"'))).warnings
    assert "'nevr' is not a field, and was ignored. Did you mean 'never'?" in warning


@pytest.mark.parametrize("name", ["locomo", "custom"])
def test_a_list_of_answers_in_locomos_layout_is_of_accepted_ones(tmp_path, name):
    path = saved(tmp_path, locomo(answer=["Since 2018", "Six years"], accept=None))
    [q] = histories(open_dataset(DatasetRequest(name, path)))[0].questions
    assert (q.answer, q.accept) == ("Since 2018", ("Six years",))


@pytest.mark.parametrize("name", ["locomo", "custom"])
def test_mem0s_flat_copy_of_locomo(tmp_path, name):
    times = ["1:56 pm on 8 May, 2023", "1:56 pm on 8 May, 2023", "7:00 pm on 8 May, 2023"]
    turns = [
        {"timestamp": time, "speaker": speaker, "text": text}
        for time, speaker, text in zip(times, ["Aino", "Bo", "Aino"], SAID.values(), strict=True)
    ]
    asked = [
        {"question": "Where?", "answer": "Bergen", "category": 4, "evidence": ["D2:1"]},
        {"question": "Why?", "answer": "", "category": 5},
    ]
    path = saved(tmp_path, json.dumps({key: {"conversation": turns, "question": asked} for key in "01"}))
    first, second = histories(open_dataset(DatasetRequest(name, path)))
    assert [(s.time.hour, [(t.id, t.role) for t in s.turns]) for s in first.sessions] == [
        (13, [("D1:1", "user"), ("D1:2", "assistant")]),
        (19, [("D2:1", "user")]),
    ]
    assert [(q.id, q.category, q.evidence, q.answerable) for q in second.questions] == [
        ("1-q000", "single-hop", ("D2:1",), True),
        ("1-q001", "adversarial", (), False),
    ]
