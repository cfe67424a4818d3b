"""What a provider is given must not depend on the answer key: move the key, and it sees the very same."""

import re

import pytest

from tests.datasets import samples
from tests.datasets.samples import histories, opened, write


def seen(name, data, **request):
    given = [(h.sessions, [q.query for q in h.questions]) for h in histories(opened(name, data, **request))]
    assert not re.search(r"SECRET|answer_|sharegpt|_abs|->->", repr(given))
    return given


@pytest.mark.parametrize("variant", [None, "summaries"])
def test_locomo(tmp_path, variant):
    moved = samples.locomo()
    for item in moved["qa"]:
        item.update(evidence=["D10:1"], answer="other", category=1)
    original = seen("locomo", write(tmp_path / "a.json", [samples.locomo()]), variant=variant)
    assert seen("locomo", write(tmp_path / "b.json", [moved]), variant=variant) == original


@pytest.mark.parametrize(("variant", "name"), [(None, "q2"), (None, "q2_abs"), ("official", "q2")])
def test_longmemeval(tmp_path, variant, name):
    original = seen("longmemeval", write(tmp_path / "a.json", [samples.longmemeval(gold=0)]), variant=variant)
    moved = samples.longmemeval(name, "knowledge-update", gold=2)
    assert seen("longmemeval", write(tmp_path / "b.json", [moved]), variant=variant) == original


def test_hotpotqa(tmp_path):
    original = seen("hotpotqa", write(tmp_path / "a.json", [samples.hotpotqa()]))
    assert seen("hotpotqa", write(tmp_path / "b.json", [samples.hotpotqa(facts=[("Copper", 0)])])) == original


def test_hotpotqas_pool_is_not_in_the_order_of_its_questions(tmp_path):
    def pool(first, second):
        records = [samples.hotpotqa("a", [(first, 0)]), samples.hotpotqa("b", [(second, 0)])]
        return seen("hotpotqa", write(tmp_path / "a.json", records), variant="gold-only")

    assert pool("Copper", "Salt &amp; Tin") == pool("Salt &amp; Tin", "Copper")


def test_beam(tmp_path):
    moved = samples.beam(tmp_path / "b", samples.beam_questions(cited=[1]))
    assert seen("beam", moved) == seen("beam", samples.beam(tmp_path / "a"))


def test_convomem(tmp_path):
    moved = samples.convomem(gold=(2, 0))
    # In a case without filler, the items' order is that of their conversations.
    moved["evidenceItems"].reverse()
    original = seen("convomem", write(tmp_path / "a.json", [samples.convomem(gold=(0, 1))]))
    assert seen("convomem", write(tmp_path / "b.json", [moved])) == original
