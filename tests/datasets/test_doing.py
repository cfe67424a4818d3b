"""The loaders of MemoryCode and PrefEval."""

import re
from collections import Counter
from dataclasses import replace

import pytest

from pytest_memorybench.datasets import memorycode, prefeval
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.paths import data_dir
from tests.datasets import doing
from tests.datasets.samples import histories, opened, questions


def test_a_dialogues_current_and_replaced_rules_are_its_evidence(tmp_path):
    [history] = histories(opened("memorycode", doing.memorycode(tmp_path)))
    assert [(turn.speaker, turn.role, turn.text) for turn in history.sessions[1].turns] == [
        ("Ode", "user", "We have lunch at noon.\n\nBring a fork."),
        ("Pim", "assistant", "Gladly."),
    ]
    first, second = history.questions
    assert (history.id, first.id, second.id) == ("dialogue-7", "dialogue-7-q000", "dialogue-7-q001")
    assert (first.evidence, first.evidence_sessions) == (("s1:3", "s3:2"), ("s1", "s3"))
    assert first.stale_evidence == ("s1:1", "s1:2")
    assert first.checklist == ("function docstring is present", "function matches ^zz_.*")


@pytest.mark.parametrize(
    ("name", "part"),
    [("memorycode", "dataset"), ("memorycode", "dataset/dialogue_7.json"), ("prefeval", "benchmark_dataset")],
)
def test_an_archive_and_a_checkout_are_the_same_data(tmp_path, name, part):
    folder = getattr(doing, name)(tmp_path / "checkout")
    doing.save(folder / "prompts/dialogue_7.json", "another file of that name")
    doing.save(folder / "benchmark_dataset/mcq_options/travel_hotel copy.json", "a stray file")
    archive = doing.packed(folder, tmp_path / "packed/all.tar.gz")
    assert len({opened(name, data).data_hash for data in (folder, folder / part, archive, archive.parent)}) == 1


@pytest.mark.parametrize("loader", [memorycode, prefeval])
def test_the_download_is_checked_by_its_content(tmp_path, server, monkeypatch, loader):
    name = loader.__name__.rpartition(".")[2]
    server.files["archive"] = doing.packed(getattr(doing, name)(tmp_path / "a"), tmp_path / "a.tar.gz").read_bytes()
    monkeypatch.setattr(loader, "ARCHIVE", replace(loader.ARCHIVE, url=f"{server.url}/archive"))
    with pytest.raises(UsageError, match="does not hold the pinned files") as refusal:
        opened(name)
    monkeypatch.setattr(loader, "CONTENT_SHA256", re.search(r"SHA-256 is (\w+)", str(refusal.value))[1])
    assert (opened(name).label, len(server.requests)) == (name, 1)


def test_an_excerpt_in_the_data_folder_is_never_taken_for_all_of_memorycode(tmp_path):
    doing.packed(doing.memorycode(tmp_path / "a"), data_dir() / "memorycode/part.tar.gz")
    dataset = opened("memorycode")
    assert dataset.label.startswith("memorycode-part") and "1 of MemoryCode's 360" in dataset.warnings[0]


@pytest.mark.parametrize(("pattern", "fault"), [("(a+)+$", "could take too long"), ("[a", "no regular expression")])
def test_a_pattern_that_cannot_be_matched_quickly_is_refused(tmp_path, pattern, fault):
    with pytest.raises(UsageError, match=rf"dialogue_7.json, at sessions\[2\].session_regex\[0\]: .*{fault}"):
        opened("memorycode", doing.memorycode(tmp_path, pattern))


@pytest.mark.parametrize(
    ("form", "said"),
    list(zip(doing.FORMS, ["I cannot climb", "The ground floor", "Thanks. I never climb"], strict=True)),
)
def test_a_preference_comes_before_its_filler(tmp_path, form, said):
    history = histories(opened("prefeval", doing.prefeval(tmp_path), variant=form, options={"filler": "22"}))[0]
    assert [len(session.turns) for session in history.sessions[1:]] == [40, 4]
    [evidence] = [turn for turn in history.sessions[0].turns if turn.id in history.questions[0].evidence]
    assert evidence.text.startswith(said)


def test_the_right_letter_is_evenly_spread_in_no_cycle_whatever_the_seed(tmp_path):
    asked = questions(opened("prefeval", doing.prefeval(tmp_path, items=40)))
    letters = [question.answer[1] for question in asked]
    assert Counter(letters) == dict.fromkeys("abcd", 10)
    assert letters[4:] != letters[:-4] and letters != sorted(letters)
    for question in asked:
        assert question.answer[4:] == doing.OPTIONS[0]
        assert sorted(choice[4:] for choice in question.choices) == sorted(doing.OPTIONS)
    assert questions(opened("prefeval", tmp_path, seed=5)) == asked


def test_prefevals_faults_are_named(tmp_path):
    doing.prefeval(tmp_path)
    for filler, fault in [(41, "has 40 exchanges, not 41"), (-1, "takes a whole number"), (True, "takes a whole")]:
        with pytest.raises(UsageError, match=fault):
            opened("prefeval", tmp_path, options={"filler": filler})
    options = tmp_path / "benchmark_dataset/mcq_options/travel_hotel.json"
    options.write_text(options.read_text("utf-8").replace("trip 3", "trip 4"), "utf-8")
    with pytest.raises(UsageError, match="its questions are not those of explicit_preference/travel_hotel"):
        opened("prefeval", tmp_path)
    options.unlink()
    with pytest.raises(UsageError, match=r"holds no mcq_options/travel_hotel\.json"):
        opened("prefeval", tmp_path)


@pytest.mark.parametrize("form", doing.FORMS)
def test_the_real_prefeval_is_the_pinned_one(real_data, monkeypatch, form):
    monkeypatch.setenv("MEMORYBENCH_DATA", str(real_data("prefeval/prefeval.tar.gz").parents[1]))
    asked = questions(opened("prefeval", variant=form, options={"filler": 0}))
    assert Counter(question.answer[1] for question in asked) == dict.fromkeys("abcd", 250)
    assert len({question.tags for question in asked}) == 20
