import hashlib
import json
from collections import Counter
from dataclasses import replace

import pytest

from pytest_memorybench import Turn
from pytest_memorybench.datasets import hotpotqa as loader
from pytest_memorybench.support.errors import UsageError
from tests.datasets.samples import histories, hotpotqa, hugging_face, opened, questions, served, write


def test_every_paragraph_is_a_session_of_one_turn(tmp_path):
    dataset = opened("hotpotqa", write(tmp_path / "h.json", [hotpotqa()]))
    [history] = histories(dataset)
    assert [session.turns for session in history.sessions] == [
        (Turn("p1:1", "Salt & Tin", "user", "Orla founded it. It closed."),),
        (Turn("p2:1", "Copper", "user", "Copper is a metal."),),
        (Turn("p3:1", "Orla", "user", "Orla lived in Vik. She rowed."),),
    ]
    assert (history.questions[0].evidence, history.questions[0].category) == (("p3:1", "p1:1"), "bridge")
    assert opened("hotpotqa", write(tmp_path / "hf.json", [hugging_face(hotpotqa())])).data_hash == dataset.data_hash


@pytest.mark.needs("pyarrow")
def test_the_parquet_mirror_stands_in_for_a_host_that_is_down(tmp_path, server, monkeypatch):
    import pyarrow.parquet

    path = tmp_path / "h.parquet"
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([hugging_face(hotpotqa())]), path)
    monkeypatch.setattr(loader, "COPIES", [replace(loader.ORIGINAL, url=f"{server.url}/down")])
    monkeypatch.setattr(loader, "PARQUET", served(server, "h.parquet", path.read_bytes()))
    original = opened("hotpotqa", write(tmp_path / "h.json", [hotpotqa()]))
    assert opened("hotpotqa").data_hash == opened("hotpotqa").data_hash == original.data_hash
    assert len(server.requests) == 2
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(UsageError, match="damaged Parquet"):
        opened("hotpotqa", path)


def test_a_base_install_gets_json_from_the_hub_and_the_dead_host_is_asked_last(tmp_path, server, monkeypatch):
    content = write(tmp_path / "h.json", [hotpotqa()]).read_bytes()
    first, second = loader.COPIES
    server.files[second.url.removeprefix("https://huggingface.co/")] = content
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setattr(loader, "parquet_is_readable", lambda: False)
    monkeypatch.setattr(loader, "COPIES", (first, replace(second, sha256=hashlib.sha256(content).hexdigest())))
    assert (opened("hotpotqa").total, opened("hotpotqa").total, len(server.requests)) == (1, 1, 2)


def test_gold_only_pools_the_supporting_sentences(tmp_path):
    records = [hotpotqa("a"), hotpotqa("b", [("Orla", 1), ("Copper", 902)])]
    [pool] = histories(opened("hotpotqa", write(tmp_path / "h.json", records), variant="gold-only"))
    texts = {turn.id: turn.text for session in pool.sessions for turn in session.turns}
    assert len(texts) == 3
    assert [[texts[turn] for turn in question.evidence] for question in pool.questions] == [
        ["Orla lived in Vik.", "Orla founded it."],
        ["Orla lived in Vik.", "Copper is a metal."],
    ]


def test_a_gold_only_sample_is_another_dataset(tmp_path):
    path = write(tmp_path / "h.json", [hotpotqa("a"), hotpotqa("b", [("Copper", 0), ("Orla", 2)])])
    whole, sample = (opened("hotpotqa", path, variant="gold-only", sample=size) for size in (2, 1))
    assert (whole.label, sample.label) == ("hotpotqa-gold-only-h", "hotpotqa-gold-only-h-sample-1-seed-0")
    assert sample.data_hash != whole.data_hash
    assert (sample.total, len(sample.load("pool").sessions)) == (1, 2)


def test_a_supporting_paragraph_must_be_in_the_context(tmp_path):
    with pytest.raises(UsageError, match=r"supporting_facts\[0\]\[1\]: the paragraph 'Gone' is not in the context"):
        opened("hotpotqa", write(tmp_path / "h.json", [hotpotqa(facts=[("Gone", 0)])]))


def test_the_real_excerpts(real_data):
    path = real_data("hotpotqa/dev_distractor_sample103.json")
    original = opened("hotpotqa", path)
    assert Counter(entry.category for entry in original.index) == {"bridge": 82, "comparison": 21}
    assert {len(question.evidence) for question in questions(original)} == {2}
    assert [len(h.sessions) for h in histories(original)] == [len(r["context"]) for r in json.loads(path.read_bytes())]
    assert (
        histories(opened("hotpotqa", real_data("hotpotqa/dev_distractor_hf_sample10.jsonl")))
        == histories(original)[:10]
    )
