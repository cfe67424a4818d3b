"""`forget` and `memories` on the providers that keep a history word for word."""

import pytest

from pytest_memorybench import Memory
from pytest_memorybench.models import embedding
from pytest_memorybench.providers.bm25 import Bm25
from pytest_memorybench.providers.dense import Dense
from pytest_memorybench.providers.plain import FullContext, Recent
from tests.methods.scripted import START, HandEmbedder, ask, session, sources

HISTORY = [session("a", "Ann: I keep bees.", "Bob: I keep goats."), session("b", "Ann: I keep newts.")]


@pytest.fixture(autouse=True)
def embedder(monkeypatch):
    by_hand = HandEmbedder()
    by_hand.backend = "test"
    monkeypatch.setattr(embedding, "embedder", lambda *_: by_hand)


def holding(kind, **options):
    provider = kind("mb-test", **options)
    for each in HISTORY:
        provider.add(each)
    return provider


@pytest.mark.parametrize("searched_before", [False, True])
@pytest.mark.parametrize("kind", [Bm25, Dense, Recent, FullContext])
def test_forgotten_turns_are_neither_returned_nor_claimed(kind, searched_before):
    provider = holding(kind)
    if searched_before:
        ask(provider, "keep")
    provider.forget("a:1")
    provider.forget("b:1")
    provider.forget("no such turn")
    [found] = ask(provider, "Who keeps bees?")
    assert (found.text.splitlines()[-1], found.sources) == ("Bob: I keep goats.", ("a:2",))
    provider.forget("a:2")
    assert ask(provider, "Who keeps bees?") == []


@pytest.mark.parametrize("kind", [Bm25, Dense])
def test_a_session_that_lost_a_turn_claims_only_the_rest(kind):
    provider = holding(kind, unit="session")
    ask(provider, "keep")
    provider.forget("a:1")
    assert ask(provider, "goats", k=1) == [Memory("Bob: I keep goats.", ("a:2",), START)]
    assert sources(ask(provider, "newts", k=1)) == ["b"]


@pytest.mark.parametrize("kind", [Bm25, Dense, Recent, FullContext])
def test_the_list_holds_what_searches_find_oldest_first_less_what_is_forgotten(kind):
    provider = holding(kind)
    provider.forget("a:2")
    listed = provider.memories()
    assert [source for memory in listed for source in memory.sources] == ["a:1", "b" if kind is FullContext else "b:1"]
    assert set(listed) == set(ask(provider, "keep"))
    listed.clear()
    assert provider.memories()
