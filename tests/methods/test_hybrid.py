import dataclasses

import pytest

import pytest_memorybench as mb
from pytest_memorybench import Query
from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.methods import hybrid as hybrid_module
from pytest_memorybench.methods.hybrid import Hybrid, Hybrid2
from pytest_memorybench.methods.hybrid.signals import speakers_named
from tests.fake_openai import FakeOpenAI
from tests.methods.scripted import ask, at_cosine, session, sources

WEIGHTS = [option.name for option in dataclasses.fields(Hybrid.Options) if option.name.endswith("_weight")]
HISTORY = [
    session("a", "Bob: Fine weather.", "Ann: Quite so.", "Bob: Indeed it is?"),
    session("b", "Bob: Which instrument suits you?", "Ann: The cello.", "Bob: Nice.", "Bob: Bye.", day=40),
    session("c", "Bob: I went sailing last month, far out to sea.", day=90),
]


@pytest.mark.parametrize(
    ("signal", "question", "lifted"),
    [
        ("keyword", "cellos", ["b:2"]),
        ("keyword", "August", ["c:1"]),
        ("keyword", "July", ["c:1"]),
        ("window", "instrument", ["b:1", "b:2", "b:3"]),
        ("reply", "instrument", ["b:2"]),
        ("reply", "indeed", []),
        ("session", "cello", ["b:1", "b:2", "b:3", "b:4"]),
        ("speaker", "What is Ann's hobby?", ["a:2", "b:2"]),
        ("speaker", "What is my hobby?", ["a:2", "b:2"]),
        ("speaker", "What did you tell me?", []),
        ("date", "What happened on 17 June 2023?", ["b:1", "b:2", "b:3", "b:4"]),
        ("date", "What happened on July 15th?", ["c:1"]),
        ("date", "What happened three months ago?", ["a:1", "a:2", "a:3"]),
        ("when", "When was it?", ["c:1"]),
        ("when", "Who was it?", []),
    ],
)
def test_each_signal_lifts_the_turns_that_it_should(make, embedder, signal, question, lifted):
    embedder.vectors = {"": {0: 1}}
    values = make("hybrid", *HISTORY).signals(Query(question, None))[signal]
    turns = [turn.id for each in HISTORY for turn in each.turns]
    assert [turn for turn, value in zip(turns, values, strict=True) if value > 0.1] == lifted


@pytest.mark.parametrize(
    ("weight", "best"), [("embedding_weight", "b:3"), ("length_weight", "c:1"), ("keyword_weight", "b:2")]
)
def test_a_weight_alone_ranks_by_its_signal(make, embedder, weight, best):
    embedder.vectors = {"Which cello": at_cosine(1), "Nice": at_cosine(0.5)}
    method = make("hybrid", *HISTORY, **dict.fromkeys(WEIGHTS, 0) | {weight: 1})
    assert sources(ask(method, "Which cello?", k=1)) == [best]


def test_a_memory_is_one_turn_and_claims_only_that(make):
    turns = {turn.id: (f"{turn.speaker}: {turn.text}", each.time) for each in HISTORY for turn in each.turns}
    found = ask(make("hybrid", *HISTORY), "Which instrument does Ann play?")
    assert found[0].sources == ("b:2",)
    assert {memory.sources: (memory.text, memory.time) for memory in found} == {(key,): turns[key] for key in turns}


def test_a_relative_date_in_the_question_is_read_at_the_time_of_asking(make):
    assert sources(ask(make("hybrid", *HISTORY), "What was said yesterday?", k=1, day=1))[0].startswith("a:")


def test_a_session_added_after_a_search_is_found(make):
    method = make("hybrid", HISTORY[0])
    ask(method, "cello")
    method.add(HISTORY[1])
    assert sources(ask(method, "cello", k=1)) == ["b:2"]


def test_the_reranker_reorders_only_the_leading_turns(make, monkeypatch):
    class PrefersTheLast:
        def score(self, query, texts):
            return list(range(len(texts)))

    monkeypatch.setattr(hybrid_module, "Reranker", lambda *_: PrefersTheLast())
    plain = sources(ask(make("hybrid", *HISTORY), "cello"))
    method = make("hybrid", *HISTORY, reranker="any", rerank_turns=3, rerank_weight=100)
    assert sources(ask(method, "cello")) == plain[2::-1] + plain[3:]


def talk(name, *topics):
    """A session in which Ann speaks of each topic, which is a single word."""
    return session(name, *(f"Ann: {topic}" for topic in topics))


@pytest.mark.parametrize(
    ("history", "trust"),
    [
        ([talk("a", "bees", "bees", "bees"), talk("b", "kilns", "kilns", "kilns")], 1),
        ([talk("a", "bees", "bees", "kilns", "kilns"), talk("b", "newts", "newts", "oars", "oars")], 0),
        ([talk("a", "bees"), talk("b", "kilns")], 0),
    ],
    ids=["a topic a session", "a topic an exchange", "no neighbours"],
)
def test_the_successor_trusts_neighbours_only_where_sessions_keep_to_a_topic(make, history, trust):
    old, new = (make(name, *history).signals(Query("bees", None)) for name in ("hybrid", "hybrid-2"))
    assert old["window"].any() and old["session"].any()
    for name, values in old.items():
        assert new[name].tolist() == (values * (trust if name in ("window", "session") else 1)).tolist()


@pytest.mark.needs("onnxruntime")
def test_the_successor_keeps_up_with_dense_on_a_seed_that_it_was_not_fitted_on(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    options = {"data_option": {"seed": 7, "histories": 2, "sessions": 30}}
    dense, new = (mb.run("synthetic", name, **options).score("recall@10").value for name in ("dense", "hybrid-2"))
    assert new >= dense - 0.02


def test_times_that_cached_embeddings_shorten_are_marked(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MEMORYBENCH_CACHE", str(tmp_path / "empty"))
    with FakeOpenAI() as server:
        options = {"embedder": server.spec("vectors")}
        cold, warm = (mb.run("smoke", name, options=options) for name in ("dense", "hybrid"))
        uncached = mb.run("smoke", "hybrid", options=options, no_cache=True)
    assert "100% of embeddings cached" in str(warm)
    assert "embeddings" not in str(cold) + str(uncached) + str(mb.compare(cold, uncached))
    assert "100% of B's embeddings were cached" in str(mb.compare(cold, warm))


def test_a_name_is_not_the_common_word():
    assert speakers_named("What will Mary Ann do?", ["Will", "Mary Ann", "Mar", ""]) == {"Mary Ann"}
    assert speakers_named("what does will do?", ["Will"]) == {"Will"}


@pytest.mark.needs("sentence_transformers")
@pytest.mark.parametrize("kind", [Hybrid, Hybrid2])
def test_the_defaults_reach_their_goal_on_a_conversation_that_they_were_not_tuned_on(real_data, kind):
    history = open_dataset(DatasetRequest("locomo", real_data("locomo/locomo10.json"))).load("conv-49")
    method = kind("mb-test")
    for each in history.sessions:
        method.add(each)
    recalls = [
        len(set(question.evidence) & set(sources(method.search(question.query, 10)))) / len(question.evidence)
        for question in history.questions
        if question.evidence and question.in_overall
    ]
    assert sum(recalls) / len(recalls) >= 0.75
