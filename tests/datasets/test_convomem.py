import json

import pytest

from pytest_memorybench.datasets import convomem as loader
from pytest_memorybench.datasets.convomem import files as convomem_files
from pytest_memorybench.datasets.convomem.cases import KINDS
from pytest_memorybench.support.errors import UsageError
from tests.datasets.samples import convomem, histories, opened, questions, write

FOLDER = "user_evidence/1_evidence"
BATCHES = [[1, 1], [1, 2], [2, 2], [3, 3], [3, 10], [10, 10], [20, 50, 300]]


@pytest.fixture
def hub(server, monkeypatch):
    monkeypatch.setattr(convomem_files, "BASE", server.url)
    for kind in KINDS.values():
        for number, sizes in enumerate(BATCHES):
            name = f"{kind.folder}/{kind.evidence[0]}_evidence/batched_{number:03d}.json"
            server.files[name] = json.dumps([convomem(size, count=40) for size in sizes]).encode()
    return server


def user_facts(sizes):
    return opened("convomem", options={"categories": "user-facts", "context_sizes": sizes})


def test_an_items_gold_is_its_own_conversations(tmp_path):
    case = convomem(gold=(2, 0))
    case["evidenceItems"][1]["conversations"] = [case["conversations"][0] | {"id": None}]
    [history] = histories(opened("convomem", write(tmp_path / FOLDER / "batched_000.json", [case])))
    assert [turn.role for turn in history.sessions[0].turns] == ["user", "assistant"]
    assert {q.id: (q.category, q.evidence, q.evidence_sessions, q.tags) for q in history.questions} == {
        "user-facts-1-batched_000-0-size3-q0": ("user-facts", ("s3:1",), ("s3",), ("context-3",)),
        "user-facts-1-batched_000-0-size3-q1": ("user-facts", ("s1:1",), ("s1",), ("context-3",)),
    }


def test_the_path_gives_the_kind_of_question(tmp_path):
    for folder in ("changing_evidence", "abstention_evidence", "preference_evidence"):
        write(tmp_path / folder / "2_evidence" / "batched_000.json.gz", [convomem(gold=(0,))])
    assert [
        (q.category, q.grading, q.answerable, bool(q.evidence)) for q in questions(opened("convomem", tmp_path))
    ] == [
        ("abstention", "fact", False, False),
        ("changing-facts", "update", True, True),
        ("preference", "rubric", True, True),
    ]
    assert opened("convomem", tmp_path, options={"categories": ["preference"], "evidence": 2}).total == 1


def test_only_abstention_may_lack_its_conversations(tmp_path):
    case = convomem(gold=(0,))
    path = write(tmp_path / "case.json", case | {"conversations": case["conversations"][1:]})
    assert not questions(opened("convomem", path, options={"categories": "abstention"}))[0].answerable
    with pytest.raises(UsageError, match="not among the case's conversations"):
        opened("convomem", path)


def test_a_personas_file_makes_one_history(tmp_path):
    path = write(tmp_path / FOLDER / "persona.json", {"evidence_items": convomem(gold=(0, 2, 2))["evidenceItems"]})
    [history] = histories(opened("convomem", path))
    assert (len(history.sessions), len(history.questions)) == (2, 3)


@pytest.mark.parametrize(
    ("sizes", "files", "cases"),
    [(1, [0, 1], 3), (2, [1, 2], 3), (10, [4, 5], 3), (50, [6], 1), (300, [6], 1), ("20,3", [3, 4, 6], 4)],
)
def test_only_the_files_needed_are_downloaded(hub, sizes, files, cases):
    assert len(user_facts(sizes).sizes) == cases
    assert [name for name, asked in hub.requests if not asked] == [f"{FOLDER}/batched_{n:03d}.json" for n in files]
    hub.requests.clear()
    assert len(user_facts(sizes).sizes) == cases
    assert hub.requests == []


def test_the_default_is_size_ten_of_every_category(hub):
    assert not loader.ABOUT.is_cached(None)
    dataset = opened("convomem")
    assert (dataset.label, dataset.total) == ("convomem", 6 * 3 * 2)
    assert opened("convomem", options={"context_sizes": [10]}).label == "convomem"
    assert loader.ABOUT.is_cached(None)


def test_a_sample_covers_categories_and_sizes(hub):
    options = {"categories": "abstention,preference", "context_sizes": [10, 50]}
    opened("convomem", options=options)
    dataset = opened("convomem", options=options, sample=4, seed=5)
    strata = ["abstention/size10", "abstention/size50", "preference/size10", "preference/size50"]
    populations = dict(zip(strata, [6, 2, 6, 2], strict=True))
    assert dataset.notes["sample"] == {
        "size": 4,
        "seed": 5,
        "populations": populations,
        "counts": dict.fromkeys(strata, 1),
    }
    assert dataset.label == "convomem-categories-abstention_preference-context_sizes-10_50"


def test_a_small_sample_fetches_only_the_start_of_the_files(hub, monkeypatch, capsys):
    monkeypatch.setattr("pytest_memorybench.datasets.convomem.FIRST_BYTES", 5000)
    name = f"{FOLDER}/batched_005.json"
    hub.files[name] = json.dumps([convomem(10, count=40)] * 300).encode()
    options = {"categories": "user-facts"}
    sample = opened("convomem", options=options, sample=2)
    assert (len(sample.index), sample.total, "first cases" in sample.warnings[0]) == (2, 10, True)
    assert hub.sent < len(hub.files[name]) / 10
    hub.requests.clear()
    assert (opened("convomem", options=options, sample=2).index, hub.requests) == (sample.index, [])
    capsys.readouterr()
    whole = opened("convomem", options=options)
    size = (len(hub.files[name]) + len(hub.files[f"{FOLDER}/batched_004.json"])) / 1e6
    assert capsys.readouterr().err.startswith(f"About to download 2 files, {size:.1f} MB in all.")
    assert all(whole.load(history.id) == history for history in histories(sample))


@pytest.mark.parametrize(
    ("quote", "matched"),
    [
        ("Hello. Shed 0 is blue, as I said before.", True),
        ("Well, hello - shed 0 is blue", True),
        ("OK, and the barn behind the house is painted red.", False),
    ],
)
def test_a_loose_quotation_is_matched_or_counted(tmp_path, quote, matched):
    case = convomem(gold=(0,))
    case["evidenceItems"][0]["message_evidences"] = [{"text": quote}]
    path = write(tmp_path / "case.json", case)
    for dataset in (opened("convomem", path), opened("convomem", path)):
        assert questions(dataset)[0].evidence == (("s1:1",) if matched else ())
        assert ["1 question matches no message" in warning for warning in dataset.warnings] == [True] * (not matched)


def test_failures_say_what_to_do(hub):
    for sizes, message in [(7, "no context size 7"), ("ten", "takes whole numbers"), (4, "no case that fits")]:
        with pytest.raises(UsageError, match=message):
            user_facts(sizes)
    hub.files[f"{FOLDER}/batched_006.json"] = json.dumps([convomem(size) for size in (20, 1, 300)]).encode()
    with pytest.raises(UsageError, match="do not rise"):
        user_facts(300)
    hub.ranges = False
    with pytest.raises(UsageError, match=r"does not answer range requests.*--mb-data"):
        opened("convomem")


def test_the_authors_own_example_of_the_layout(real_data):
    [history] = histories(opened("convomem", real_data("convomem/locomo_as_testcase_category1.json")))
    assert (len(history.sessions), len(history.questions)) == (19, 11)
    assert all(question.evidence for question in history.questions)
