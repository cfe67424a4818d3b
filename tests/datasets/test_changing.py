"""The loaders of FactConsolidation, PersonaMem and Memora."""

import hashlib
from collections import Counter
from dataclasses import replace

import pytest

from pytest_memorybench.datasets import memora_bench
from pytest_memorybench.datasets import personamem as personamem_loader
from pytest_memorybench.datasets.outline import outline
from pytest_memorybench.support.errors import UsageError
from tests.datasets.changing import OPTIONS, factconsolidation, memora, personamem
from tests.datasets.samples import histories, opened, questions


def test_a_facts_evidence_and_its_older_rival_are_derived(tmp_path):
    [history] = histories(opened("factconsolidation", factconsolidation(tmp_path).parent))
    assert history.sessions[0].turns[1].text == "1. Orla Vik is a citizen of Vorland."
    assert [(q.evidence, q.stale_evidence, q.traps, q.tags) for q in history.questions] == [
        (("f4",), ("f0",), ("Tarn",), ("single-hop-6k",)),
        (("f1",), (), ("Esker",), ("single-hop-6k", "older-fact-is-gold")),
        (("f2",), (), (), ("single-hop-6k",)),
        ((), (), (), ("multi-hop-6k",)),
    ]


def test_a_chat_is_cut_where_questions_are_asked(tmp_path):
    [history] = histories(opened("personamem", personamem(tmp_path) / "questions_32k.csv"))
    assert [[turn.text for turn in session.turns] for session in history.sessions] == [
        ["Biography: Orla rows.", "I like jazz.", "Good."],
        ["I tired of jazz."],
        ["What should I play?", "LATER: folk, then.", "And tomorrow?"],
    ]
    assert [(q.id, q.text, q.after, q.answer, q.choices, q.cluster) for q in history.questions] == [
        ("early", "What should I play?", "s2", OPTIONS[1], tuple(OPTIONS), "persona-3"),
        ("late", "And tomorrow?", "s3", OPTIONS[3], tuple(OPTIONS), "persona-3"),
    ]


def test_personamems_faults_are_named(tmp_path):
    with pytest.raises(UsageError, match=r"line 3, at end_index_in_shared_context: it must be from 1 to 9"):
        opened("personamem", personamem(tmp_path, first_cut=10))
    (tmp_path / "shared_contexts_32k.jsonl").unlink()
    with pytest.raises(UsageError, match=r"needs questions_32k\.csv and shared_contexts_32k\.jsonl in one folder"):
        opened("personamem", tmp_path)


def test_personamem_is_downloaded_from_the_hub(tmp_path, server, monkeypatch):
    folder, pins = personamem(tmp_path), []
    for pin in personamem_loader.ABOUT.pins(None):
        content = (folder / pin.path.removeprefix("personamem/")).read_bytes()
        server.files[pin.url.removeprefix("https://huggingface.co/")] = content
        pins.append(replace(pin, size=len(content), sha256=hashlib.sha256(content).hexdigest()))
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setitem(personamem_loader.ABOUT.files, None, tuple(pins))
    assert opened("personamem").data_hash == opened("personamem", folder).data_hash


def test_the_turn_that_withdraws_a_value_is_not_the_stale_one(tmp_path):
    dataset = opened("memora-bench", memora(tmp_path))
    [history] = histories(dataset)
    assert [session.id for session in history.sessions] == ["s9", "s10", "s11"]
    [q] = history.questions
    assert (q.id, q.evidence, q.stale_evidence) == ("weekly-rower-music", ("s10:2",), ("s9:2",))
    assert (len(q.checklist), len(q.absent_checks), q.tags) == (2, 2, ("recommending-weekly",))
    assert opened("memora-bench", tmp_path / "weekly.tar.gz").data_hash == dataset.data_hash


def test_memoras_periods_and_damaged_archives(tmp_path):
    memora(tmp_path)
    folder = memora(tmp_path, "monthly")
    assert list(opened("memora-bench", folder).sizes) == ["weekly-rower", "monthly-rower"]
    assert list(opened("memora-bench", folder, variant="monthly").sizes) == ["monthly-rower"]
    with pytest.raises(UsageError, match="holds no quarterly"):
        opened("memora-bench", folder, variant="quarterly")
    archive = tmp_path / "weekly.tar.gz"
    archive.write_bytes(archive.read_bytes()[:300])
    with pytest.raises(UsageError, match=r"weekly\.tar\.gz (cannot be unpacked|is not a whole tar archive)"):
        opened("memora-bench", archive)


def test_memoras_download_is_checked_by_its_content(tmp_path, server, monkeypatch):
    memora(tmp_path)
    server.files["archive"] = (tmp_path / "weekly.tar.gz").read_bytes()
    monkeypatch.setattr(memora_bench, "ARCHIVE", replace(memora_bench.ARCHIVE, url=f"{server.url}/archive"))
    with pytest.raises(UsageError, match="does not hold the pinned files"):
        opened("memora-bench")
    monkeypatch.setattr(memora_bench, "CONTENT_SHA256", {})
    assert (opened("memora-bench", variant="weekly").label, len(server.requests)) == ("memora-bench", 1)


def test_a_question_cannot_be_asked_after_an_unknown_session(tmp_path):
    [history] = histories(opened("personamem", personamem(tmp_path)))
    with pytest.raises(UsageError, match="asked after 's9', which is no session"):
        outline(replace(history, questions=(replace(history.questions[0], after="s9"),)), "data")


def test_the_real_facts(real_data):
    asked = questions(opened("factconsolidation", real_data("memoryagentbench/Conflict_Resolution.json.gz")))
    assert (len(asked), sum(bool(q.evidence) for q in asked)) == (800, 400)
    assert Counter(q.history for q in asked if q.stale_evidence) == {"6k": 74, "32k": 63, "64k": 64, "262k": 74}
    assert sum("older-fact-is-gold" in q.tags for q in asked) == 7


def test_the_real_personas(real_data):
    asked = questions(opened("personamem", real_data("personamem")))
    assert (len(asked), len({q.cluster for q in asked}), len({(q.history, q.after) for q in asked})) == (589, 20, 222)


def test_the_real_week(real_data):
    asked = questions(opened("memora-bench", real_data("memora/weekly.tar.gz")))
    assert (len(asked), sum(len(q.checklist) for q in asked), sum(len(q.absent_checks) for q in asked)) == (
        150,
        479,
        256,
    )
