import pytest

from pytest_memorybench import Memory, Session, Turn
from pytest_memorybench.providers.dense import Dense
from pytest_memorybench.support.errors import UsageError
from tests.models.history import JUNE, SESSIONS, ask, filled


def test_turns_come_back_with_id_and_date(server):
    dense = filled(Dense("mb-1", server.spec()))
    assert ask(dense, "violin") == [Memory("Ben: My violin broke", ("c",), JUNE)]
    assert len(ask(dense, "violin", k=30)) == 5
    assert not dense.deterministic


def test_sessions_can_be_the_unit(server):
    dense = filled(Dense("mb-1", model=server.spec(), unit="session"))
    assert ask(dense, "violin") == [Memory("Ben: My violin broke\nBen: Thanks", ("s2",), JUNE)]


def test_ties_go_to_the_older_turn_however_long_the_history(server):
    sessions = [Session(f"s{n}", None, (Turn(f"t{n}", "Ben", "user", "Thanks a lot"),)) for n in range(1100)]
    dense = filled(Dense("mb-1", server.spec()), sessions)
    assert [memory.sources[0] for memory in ask(dense, "thanks", k=2000)] == [f"t{n}" for n in range(1100)]


def test_what_is_added_after_a_search_is_found(server):
    dense = Dense("mb-1", server.spec())
    assert ask(dense, "violin") == []
    dense.add(SESSIONS[1])
    assert ask(dense, "violin")[0].sources == ("c",)


def test_details_say_where_embeddings_came_from(server):
    sources = [filled(Dense("mb-1", server.spec()), SESSIONS[:n]).details["embeddings"] for n in (1, 1, 2)]
    assert sources == ["computed", "cached", "partly cached"]


@pytest.mark.parametrize("options", [{"embedder": "a/b", "model": "c/d"}, {"model": "claude:x"}, {"embedder": ""}])
def test_wrong_options_are_refused(options):
    with pytest.raises(UsageError):
        Dense.preflight(**options)


@pytest.mark.needs("onnxruntime", "tokenizers")
def test_the_default_model_finds_by_meaning():
    dense = filled(Dense("mb-1"))
    assert [ask(dense, text)[0].sources for text in ("Who has a dog?", "a trip to Portugal")] == [("a",), ("e",)]
    assert dense.deterministic
