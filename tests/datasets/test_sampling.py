import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_memorybench.datasets.base import Entry
from pytest_memorybench.datasets.sampling import allocate, draw
from tests.datasets.samples import five_of_each, opened

ENTRIES = [Entry(f"q{n}", "h", "rare" if n % 10 == 0 else "common") for n in range(100)]


def test_shares_follow_the_populations():
    assert allocate({"a": 600, "b": 300, "c": 100}, 50) == {"a": 30, "b": 15, "c": 5}
    assert allocate({"a": 990, "b": 9, "c": 1}, 4) == {"a": 2, "b": 1, "c": 1}
    assert allocate({"a": 5, "b": 9, "c": 1}, 2) == {"a": 1, "b": 1, "c": 0}


@given(st.integers(1, 120), st.integers())
def test_a_sample_has_its_size_keeps_the_order_and_grows_by_adding(size, seed):
    chosen, _ = draw(ENTRIES, size, seed)
    assert len(chosen) == min(size, 100)
    assert list(chosen) == [entry for entry in ENTRIES if entry in chosen]
    assert set(chosen) <= set(draw(ENTRIES, size + 7, seed)[0])


def test_the_seed_decides_and_is_recorded():
    chosen, notes = draw(ENTRIES, 20, 3)
    assert chosen != draw(ENTRIES, 20, 4)[0]
    populations, counts = {"common": 90, "rare": 10}, {"common": 18, "rare": 2}
    assert notes == {"sample": {"size": 20, "seed": 3, "populations": populations, "counts": counts}}


def test_a_seed_gives_the_same_questions_in_every_release():
    # Of "0:q1" to "0:q9", these have the lowest SHA-256.
    assert [entry.id for entry in draw(ENTRIES[1:10], 2, 0)[0]] == ["q4", "q6"]


@pytest.mark.parametrize("name", ["locomo", "longmemeval", "hotpotqa", "beam", "convomem"])
def test_a_sample_is_a_selection_of_the_same_dataset(tmp_path, name):
    data = five_of_each(tmp_path)[name]
    whole, sample = opened(name, data), opened(name, data, sample=5)
    assert len(sample.index) == 5
    assert set(sample.index) < set(whole.index)
    assert sample.index == opened(name, data, sample=5).index
    assert (sample.label, sample.data_hash, sample.total) == (whole.label, whole.data_hash, len(whole.index))
    assert set(sample.sizes) == {entry.history for entry in sample.index}
    assert all(sample.load(history) == whole.load(history) for history in sample.sizes)
