import pytest

from tests.methods.scripted import ask, at_cosine, session, sources

pytestmark = pytest.mark.usefixtures("model")


@pytest.fixture(autouse=True)
def _entries_as_said(model):
    """A turn "heading / value / cues" gives exactly that entry."""
    cues = {}

    def extract(call):
        rows = [text.removeprefix("Ann: ").split(" / ") for text in call.texts("Messages")]
        cues.update({heading: given for heading, _, given in rows})
        return "\n".join(f"{n} | {heading} | {value}" for n, (heading, value, _) in enumerate(rows, 1))

    def give_cues(call):
        headings = [text.partition(":")[0] for text in call.texts("Entries")]
        return "\n".join(f"{n} | {cues.get(heading, 'fresh cue')}" for n, heading in enumerate(headings, 1))

    model.script |= {"extract": extract, "cues": give_cues}


def history(*entries):
    return [session(f"s{n}", f"Ann: {entry}", day=n) for n, entry in enumerate(entries, 1)]


def test_no_value_reaches_the_embedder(make, embedder):
    method = make("memora", *history("pets / SECRET / ann dog, pets, ann dog"), top_keywords=10)
    assert set(embedder.seen) == {"pets", "ann dog"}
    assert sources(ask(method, "secret")) == ["s1:1"]


@pytest.mark.parametrize(("cosine", "decisions"), [(0.79, 0), (0.81, 1)])
def test_only_a_close_abstraction_asks_for_a_decision(make, model, embedder, cosine, decisions):
    embedder.vectors = {"pets": at_cosine(1), "animals": at_cosine(cosine)}
    method = make("memora", *history("pets / a dog / x", "animals / a cat / y"))
    assert (len(model.calls_to("update")), len(method.store.entries)) == (decisions, 2)


def test_entries_of_one_segment_never_update_each_other(make, model):
    method = make("memora", session("s1", "Ann: pets / a dog / x", "Ann: pets / a cat / y"))
    assert (model.calls_to("update"), len(method.store.entries)) == ([], 2)


def test_updating_an_entry_unites_its_episodes_and_drops_its_old_cues(make, model):
    model.script["update"] = "1 | all pets | a dog and a cat"
    method = make("memora", *history("walks / daily / shared", "pets / a dog / old, shared", "pets / a cat / newer"))
    assert list(method.store.cues) == ["shared", "fresh cue"]
    assert method.describe()["Earlier values"] == ["pets: a dog"]
    (found,) = ask(method, "all pets")
    assert found.sources == ("s2:1", "s3:1")
    assert found.text.splitlines() == [
        "all pets: a dog and a cat",
        "[2023-05-10] Ann: pets / a dog / old, shared",
        "[2023-05-11] Ann: pets / a cat / newer",
    ]


def test_a_repeated_entry_only_gains_its_source(make, model):
    method = make("memora", *history("pets / a dog / x", "pets / a dog / x"))
    assert (sources(ask(method, "pets")), model.calls_to("update")) == (["s1:1", "s2:1"], [])


@pytest.mark.parametrize(
    ("episodes", "expected"),
    [("raw", [("s:1", "s:2"), ("s:2",)]), ("summary", [("s:1",), ("s:2",)]), ("none", [("s:1",), ("s:2",)])],
)
def test_an_episode_comes_once_and_is_claimed_only_when_it_is_quoted(make, episodes, expected):
    method = make("memora", session("s", "Ann: pets / a dog / x", "Ann: pets food / bones / y"), episodes=episodes)
    assert [memory.sources for memory in ask(method, "pets")] == expected


LINKED = history("pets / a dog called Rex / rex care", "clinic / Dr Oda treats him / rex care", "work / a bakery / job")


@pytest.mark.parametrize(("retrieval", "expected"), [("semantic", ["s1:1"]), ("policy", ["s1:1", "s2:1"])])
def test_the_policy_reaches_a_cue_linked_entry_that_similarity_misses(make, model, retrieval, expected):
    model.script["policy"] = lambda call: "EXPAND | 1" if call.texts("Linked memories") else "STOP"
    assert sources(ask(make("memora", *LINKED, retrieval=retrieval), "pets")) == expected


def test_what_the_policy_adds_is_not_cut_off_by_k(make, model):
    model.script["policy"] = lambda call: "EXPAND | 1" if call.texts("Linked memories") else "STOP"
    method = make("memora", *LINKED, session("s4", "Ann: pets long ago / a newt / z"), retrieval="policy")
    assert sources(ask(method, "pets", k=2)) == ["s1:1", "s2:1"]


def test_a_policy_that_never_stops_ends_at_five_steps(make, model):
    model.script["policy"] = "QUERY | work"
    assert sources(ask(make("memora", *LINKED, retrieval="policy"), "pets")) == ["s1:1", "s3:1"]
    assert len(model.calls_to("policy")) == 5


def test_a_cue_or_a_rewritten_question_finds_an_entry(make, model):
    model.script["rewrite"] = "work"
    assert sources(ask(make("memora", *LINKED), "job")) == ["s3:1"]
    assert sources(ask(make("memora", *LINKED), "employer")) == []
    assert sources(ask(make("memora", *LINKED, rewrite_query=True), "employer")) == ["s3:1"]
