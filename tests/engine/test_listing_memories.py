"""The forms that a provider's `memories()` may take."""

import contextlib
import itertools

import pytest

from pytest_memorybench import Memory
from pytest_memorybench.core.errors import ProviderError
from pytest_memorybench.core.provider import Abilities
from pytest_memorybench.hosting import gathering
from pytest_memorybench.hosting.handle import ProviderHandle
from pytest_memorybench.providers.plain import NoMemory

HELD = ["a", Memory("b", ("t2",))]


def provider(memories):
    return type("Store", (NoMemory,), {"memories": memories})


def listed(memories):
    with contextlib.closing(ProviderHandle(provider(memories), "mb-x")) as handle:
        return handle.memories()


def generator(self):
    yield from HELD


async def coroutine(self):
    return HELD


async def async_generator(self):
    for memory in HELD:
        yield memory


def failing_midway(self):
    yield "a"
    raise ConnectionError("page 2 is down")


@pytest.mark.parametrize(
    "memories", [generator, coroutine, async_generator, lambda self: dict(enumerate(HELD)).values()]
)
def test_every_form_gives_a_list(memories):
    assert listed(memories) == [Memory("a"), Memory("b", ("t2",))]


@pytest.mark.parametrize(
    ("memories", "message"),
    [
        (lambda self: {"results": HELD}, r"memories\(\) must return a list of Memory or str, not dict"),
        (lambda self: "ab", "not str"),
        (lambda self: None, "not NoneType"),
        (lambda self: [{"memory": "a"}], "it held a dict"),
        (failing_midway, "page 2 is down"),
        (lambda self: itertools.repeat("a"), "more than 5 memories"),
    ],
)
def test_anything_else_is_an_error(memories, message, monkeypatch):
    monkeypatch.setattr(gathering, "_MOST", 5)
    with pytest.raises(ProviderError, match=message):
        listed(memories)


@pytest.mark.parametrize(
    ("memories", "able"),
    [
        (lambda self: [], True),
        (lambda self, limit=None, **more: [], True),
        (lambda self, query: [], False),
        (lambda self, *, user: [], False),
        ([], False),
    ],
)
def test_only_a_method_that_needs_no_argument_is_the_ability(memories, able):
    kind = provider(memories)
    assert (Abilities.of(kind).memories, Abilities.of(kind("mb-x")).memories) == (able, able)


def test_each_listing_of_a_changing_store_is_current_and_checked():
    a, b, c = (Memory(text, (text,)) for text in "abc")
    listings = iter([[a], [a, b], [a, c], [a], [a, "d"], [a, {"memory": "e"}]])
    with contextlib.closing(ProviderHandle(provider(lambda self: next(listings)), "mb-x")) as handle:
        assert [handle.memories() for _ in range(5)] == [[a], [a, b], [a, c], [a], [a, Memory("d")]]
        with pytest.raises(ProviderError, match="it held a dict"):
            handle.memories()
