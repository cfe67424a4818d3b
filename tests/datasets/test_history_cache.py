import tracemalloc

import pytest

from pytest_memorybench.datasets import longmemeval as loader
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.paths import cache_dir
from tests.datasets.samples import histories, longmemeval, opened, questions, write


@pytest.fixture
def path(tmp_path):
    return write(tmp_path / "lme.json", [longmemeval("a"), longmemeval("b")])


def cached_copies():
    return list((cache_dir() / "datasets").glob("*.zip"))


def test_the_source_is_parsed_once(path, monkeypatch):
    first = opened("longmemeval", path)
    monkeypatch.setattr(loader, "read_records", None)
    second = opened("longmemeval", path)
    assert (second.index, second.data_hash, histories(second)) == (first.index, first.data_hash, histories(first))
    assert second.sizes["a"] == len("I keep bees.I keep goats.I keep hens.") + 3 * len("Feed the  daily.") + 13


def test_an_edit_of_the_same_size_is_noticed(path):
    before = opened("longmemeval", path).data_hash
    path.write_bytes(path.read_bytes().replace(b'"answer": 3', b'"answer": 4'))
    after = opened("longmemeval", path)
    assert (after.data_hash != before, questions(after)[0].answer, len(cached_copies())) == (True, "4", 1)


def test_a_damaged_copy_is_made_again(path):
    expected = histories(opened("longmemeval", path))
    [copy] = cached_copies()
    copy.write_bytes(copy.read_bytes()[:100])
    assert histories(opened("longmemeval", path)) == expected


def test_a_damaged_history_is_an_error_that_names_the_copy(path):
    opened("longmemeval", path)
    [copy] = cached_copies()
    content = copy.read_bytes()
    copy.write_bytes(content[:50] + bytes(20) + content[70:])
    with pytest.raises(UsageError, match=f"{copy.name} is damaged"):
        opened("longmemeval", path).load("a")


def test_a_cache_that_cannot_be_written_to_is_done_without(path, monkeypatch):
    monkeypatch.setenv("MEMORYBENCH_CACHE", str(path / "below-a-file"))
    assert [question.id for question in questions(opened("longmemeval", path))] == ["a", "b"]


def test_memory_follows_one_history_not_the_file(tmp_path):
    record = longmemeval()
    record["haystack_sessions"][1][0]["content"] = "word " * 20_000
    path = write(tmp_path / "lme.json", [record | {"question_id": f"q{n}"} for n in range(200)])
    opened("longmemeval", write(tmp_path / "imports.json", [record]))
    tracemalloc.start()
    try:
        dataset = opened("longmemeval", path)
        assert sum(len(dataset.load(name).sessions) for name in dataset.sizes) == 600
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < path.stat().st_size / 2
