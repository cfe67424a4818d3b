import json
from collections import Counter
from dataclasses import replace
from datetime import datetime

import pytest

from pytest_memorybench import Session, Turn
from pytest_memorybench.datasets import locomo
from pytest_memorybench.datasets.fields import Field
from pytest_memorybench.datasets.locomo import corrected_answer
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.paths import data_dir
from tests.datasets import samples
from tests.datasets.samples import histories, opened, questions, served, write


@pytest.fixture
def real(real_data, monkeypatch):
    real_data("locomo/errors.json")
    monkeypatch.setenv("MEMORYBENCH_DATA", str(real_data("locomo/locomo10.json").parent.parent))


def test_sessions_and_questions():
    [history] = locomo.parse_samples(Field([samples.locomo()], "file"))
    first = (
        Turn("D2:1", "Ines", "user", "Look! [image: a red canoe]"),
        Turn("D2:2", "Karl", "assistant", "I bought a kiln."),
    )
    assert history.sessions == (
        Session("session_2", datetime(2023, 5, 8, 13, 56), first),
        Session("session_10", datetime(2023, 6, 2, 0, 5), (Turn("D10:1", "Karl", "assistant", "I sold the kiln."),)),
    )
    assert [(q.id, q.category, q.answer, q.answerable, q.in_overall, q.traps, q.tags) for q in history.questions] == [
        ("talk-q000", "temporal", "2023", True, True, (), ("time-words",)),
        ("talk-q001", "single-hop", "a canoe", True, True, (), ()),
        ("talk-q002", "adversarial", None, False, False, ("June",), ()),
    ]
    assert history.questions[0].query.time is None


@pytest.mark.parametrize(
    ("cited", "expected", "dropped"),
    [
        (["D2:2; D10:1"], ("D2:2", "D10:1"), []),
        (["D10:1 D2:1", "D2:1"], ("D10:1", "D2:1"), []),
        (["D:10:1", "D2:02"], ("D10:1", "D2:2"), []),
        (["D", "D2:9", "D2:1"], ("D2:1",), ["D", "D2:9"]),
        ("D2:1,D2:2", ("D2:1", "D2:2"), []),
        (None, (), []),
    ],
)
def test_evidence_is_repaired(cited, expected, dropped):
    sample, lost = samples.locomo(), []
    sample["qa"][0]["evidence"] = cited
    [history] = locomo.parse_samples(Field([sample], "file"), lambda _, text: lost.append(text))
    assert (history.questions[0].evidence, lost) == (expected, dropped)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda s: s["qa"][1].pop("answer"), r"at \[1\]\.qa\[1\]\.answer: expected text, found nothing"),
        (lambda s: s["qa"][0].update(category=6), "there is no category 6"),
        (lambda s: s["qa"][0].update(category="overall"), "name of the total score"),
        (lambda s: s["conversation"].update(session_2_date_time="3/4/2023"), "session_2_date_time.*either way round"),
        (lambda s: s["conversation"]["session_2"][0].update(dia_id="D10:1"), "turn id 'D10:1' is used 2 times"),
        (lambda s: s["conversation"]["session_2"][0].update(dia_id="session_2"), "session or turn id 'session_2'"),
        (lambda s: s["conversation"].update(session_2=[], session_10=[]), "questions but no turns"),
        (lambda s: s.update(sample_id="first"), "history id 'first' is used 2 times"),
    ],
)
def test_a_corrupt_file_is_refused_on_opening(tmp_path, damage, message):
    sample = samples.locomo()
    damage(sample)
    with pytest.raises(UsageError, match=rf"mine\.json.*{message}"):
        opened("locomo", write(tmp_path / "mine.json", [samples.locomo("first"), sample]))


def test_the_hash_follows_the_content_not_the_bytes(tmp_path):
    sample = samples.locomo()
    plain = opened("locomo", write(tmp_path / "mine.json", [sample]))
    packed = opened("locomo", write(tmp_path / "mine.json.gz", sample))
    assert (packed.label, packed.data_hash) == ("locomo-mine", plain.data_hash)
    sample["qa"][1]["answer"] = "a kayak"
    assert opened("locomo", write(tmp_path / "mine.json", [sample])).data_hash != plain.data_hash


def test_summaries_replace_the_turns(tmp_path):
    dataset = opened("locomo", write(tmp_path / "mine.json", [samples.locomo()]), variant="summaries")
    [history] = histories(dataset)
    assert [[turn.text for turn in session.turns] for session in history.sessions] == [
        ["A kiln was bought."],
        ["It was sold."],
    ]
    assert not any(question.evidence for question in history.questions)
    assert (dataset.label, dataset.rules.found) == ("locomo-summaries-mine", "content_hit@5")


@pytest.mark.parametrize(
    ("note", "answer"),
    [
        ("a kayak", "a kayak"),
        ("Peru (Lima), Chile", "Peru (Lima), Chile"),
        ("a kayak (D2:1), a raft (per D3:4, D3:5)", "a kayak, a raft"),
        ("a kayak (but it is Karl's, not Ines's)", "a kayak"),
        ("a kayak; the transcript never names a canoe", "a kayak"),
        ("The golden answer is correct, but the year is off.", "old"),
        ("Cannot be determined from transcript.", None),
        ("Karl (not Ines) owns a boat.", None),
        ("This is Karl's boat, not Ines's.", None),
        ("Unclear - D2:1 says one thing", None),
    ],
)
def test_a_comment_is_never_an_answer(note, answer):
    assert corrected_answer(note, "old") == answer


@pytest.fixture
def audit(tmp_path, server, monkeypatch):
    def apply(**changes):
        entry = {
            "question_id": "locomo_0_qa1",
            "question": "What is Ines's boat?",
            "golden_answer": "a canoe",
            "error_type": "HALLUCINATION",
            "correct_answer": "a kayak",
            "correct_evidence": ["D2:2"],
        }
        pins = (None, served(server, "errors.json", json.dumps([entry | changes]).encode()))
        monkeypatch.setattr(locomo, "ABOUT", replace(locomo.ABOUT, files={"audited": pins}))
        return questions(opened("locomo", write(tmp_path / "mine.json", [samples.locomo()]), variant="audited"))[1]

    return apply


@pytest.mark.parametrize(
    ("changes", "answer", "traps"),
    [
        ({}, "a kayak", ()),
        ({"error_type": "WRONG_CITATION"}, "a canoe", ()),
        ({"correct_answer": "Karl (not Ines) has one"}, None, ("a canoe",)),
    ],
)
def test_a_correction(audit, changes, answer, traps):
    q = audit(**changes)
    assert (q.answer, q.answerable, q.traps) == (answer, answer is not None, traps)
    assert (q.evidence, q.tags) == (("D2:2",), ("corrected",))


@pytest.mark.parametrize(
    "drift",
    [{"question": "Other?"}, {"golden_answer": "x"}, {"question_id": "locomo_0_qa3"}, {"correct_evidence": ["D7:7"]}],
    ids=str,
)
def test_drift_fails(audit, drift):
    with pytest.raises(UsageError, match="fits the pinned LoCoMo file only"):
        audit(**drift)


def test_the_real_file(real):
    dataset = opened("locomo")
    asked = {question.id: question for question in questions(dataset)}
    sessions = [session for history in histories(dataset) for session in history.sessions]
    assert (dataset.label, len(asked), len(sessions), sum(len(s.turns) for s in sessions)) == (
        "locomo",
        1986,
        272,
        5882,
    )
    counted = Counter(q.category for q in asked.values() if q.evidence and q.in_overall)
    assert counted == {"multi-hop": 282, "temporal": 321, "open-domain": 92, "single-hop": 841}
    assert asked["conv-26-q037"].evidence == ("D8:6", "D9:17")
    assert "D11:26" in asked["conv-43-q018"].evidence
    assert "D30:5" in asked["conv-50-q069"].evidence
    as_own_file = opened("locomo", data_dir() / "locomo/locomo10.json")
    assert (as_own_file.data_hash, as_own_file.notes) == (dataset.data_hash, {"evidence_that_names_no_turn": 3})


def test_the_real_audit(real):
    audited = opened("locomo", variant="audited")
    corrected = [question for question in questions(audited) if "corrected" in question.tags]
    assert (audited.total, len(corrected)) == (1986, 156)
    answers = " ".join(question.answer or "" for question in corrected).lower()
    assert not [
        word for word in ("transcript", "citation", "golden", "correct", "(d", "(but", "(not") if word in answers
    ]
    assert audited.data_hash != opened("locomo").data_hash
