import contextlib
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pytest_memorybench.config.model_table import ModelTerms
from pytest_memorybench.core.errors import ModelError, RunStopped
from pytest_memorybench.models import hub, runtime
from pytest_memorybench.models.budget import Spend
from pytest_memorybench.models.embedding import embedder
from pytest_memorybench.models.vector_cache import VectorCache
from pytest_memorybench.support.paths import cache_dir
from tests.fake_openai import Fault

UNIT = {"east": [1, 0], "north": [0, 1], "between": [0.6, 0.8]}


@pytest.fixture
def compass(run, server):
    server.embed = lambda text: [5 * value for value in UNIT.get(text, [1, 0])]
    return embedder(server.spec(), run.runtime)


def sent(server):
    return [text for request in server.requests for text in request.texts]


def test_rows_have_unit_length_and_each_text_is_paid_for_once(run, server, compass):
    budget = run(terms={"fake": ModelTerms(input_price=1e6)})
    compass = embedder(server.spec(), run.runtime)
    texts = ["between", "east", "between"]
    first = compass.embed(texts)
    assert first.dtype == np.float32
    assert np.allclose(first, [UNIT[text] for text in texts])
    assert np.array_equal(embedder(server.spec(), run.runtime).embed(texts), first)
    assert np.allclose(compass.embed(["north", "east"]), [[0, 1], [1, 0]])
    assert sorted(sent(server)) == ["between", "east", "north"]
    assert budget.totals() == [Spend("", "", "", "fake", 2, 1, 3, 0, 3.0)]


def test_the_cache_is_per_model_and_can_be_bypassed(run, server, compass):
    compass.embed(["east"])
    embedder(server.spec("other"), run.runtime).embed(["east"])
    embedder(server.spec(), run.runtime, cache=False).embed(["east"])
    run(cache=False)
    compass = embedder(server.spec(), run.runtime)
    compass.embed(["east"])
    assert sent(server) == ["east"] * 4


def test_many_texts_go_in_batches_and_odd_ones_are_no_crash(server, compass):
    assert compass.embed([]).shape == (0, 0)
    assert compass.embed(["", "\ud83d", *map(str, range(298))]).shape == (300, 2)
    assert [len(request.texts) for request in server.requests] == [100, 100, 100]
    assert "" not in sent(server)


def test_a_batch_that_is_too_large_is_split_and_the_next_ones_are_smaller(server, compass):
    refusal = Fault.http(400, "batch size is invalid, it should not be larger than 30")
    plain = server.embed_all
    server.embed_all = lambda request: refusal if len(request.texts) > 30 else plain(request)
    try:
        assert compass.embed([*map(str, range(199)), "north"])[-1].tolist() == [0, 1]
    finally:
        del server.embed_all
    assert [len(request.texts) for request in server.requests] == [100, 50, *[25] * 8]


@pytest.mark.parametrize(
    "refusal",
    [
        Fault.http(400, "This model's maximum context length is 8192 tokens, however you requested 13277 tokens."),
        Fault.http(500, "input is too large to process. increase the physical batch size"),
        Fault.http(400, "Invalid request."),
    ],
)
def test_a_text_that_is_too_long_is_halved_and_the_run_says_so(run, server, compass, monkeypatch, refusal):
    plain, turn = server.embed_all, "start " + "x" * 53_101
    monkeypatch.setattr(server, "embed_all", lambda r: refusal if max(map(len, r.texts)) > 32_768 else plain(r))
    assert compass.embed(["north", turn]).tolist() == [[0, 1], [1, 0]]
    assert server.requests[-1].texts == [turn[:26_553]]
    assert run.runtime.warnings == ["fake refused some texts as too long, so only their start was embedded."]


def test_extra_body_is_sent_and_its_vectors_are_cached_apart(run, server, compass):
    compass.embed(["east"])
    run(terms={"fake": ModelTerms(extra_body={"dimensions": 2})})
    embedder(server.spec(), run.runtime).embed(["east"])
    assert [request.body.get("dimensions") for request in server.requests] == [None, 2]


def test_vectors_of_a_replaced_model_are_not_mixed_with_the_new_ones(run, server, compass):
    compass.embed(["east"])
    server.served, server.embed = "fake-2", lambda text: [0, 1]
    run()
    midway = embedder(server.spec(), run.runtime)
    midway.embed(["east"])
    assert embedder(server.spec(), run.runtime).embed(["east", "north"]).tolist() == [[0, 1], [0, 1]]
    with pytest.raises(ModelError, match="earlier vectors do not compare"):
        midway.embed(["north"])


def test_an_estimate_covers_every_batch(run, server, compass):
    budget = run(estimate=True)
    compass = embedder(server.spec(), run.runtime)
    with pytest.raises(runtime.Estimated):
        compass.embed([f"{number:08}" for number in range(200)])
    assert budget.totals() == [Spend("", "", "", "fake", 2, 0, 400, 0, None)]
    assert server.requests == []


def test_vectors_are_matched_by_their_index(server, compass):
    server.script(Fault(body={"data": [{"index": 1, "embedding": [0, 1]}, {"index": 0, "embedding": [1, 0]}]}))
    assert compass.embed(["a", "bb"]).tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("second", [None, [1], [0, 0], [1, None], [1, "x"], [1, float("nan")], [1e300, 1e300], 5])
def test_a_bad_vector_is_an_error_and_is_not_kept(server, compass, second):
    rows = [[1, 0]] if second is None else [[1, 0], second]
    server.script(Fault(body={"data": [{"embedding": row} for row in rows]}))
    with pytest.raises(ModelError):
        compass.embed(["east", "north"])
    assert compass.embed(["east", "north"]).tolist() == [[1, 0], [0, 1]]


def test_another_model_under_the_same_name_is_noticed(server, compass):
    compass.embed(["east"])
    server.embed = lambda text: [1, 2, 3]
    with pytest.raises(ModelError, match="another model"):
        compass.embed(["east", "north"])


def test_faults_are_handled_as_for_chat(server, compass):
    server.script(Fault.rate_limit(), None, Fault.quota())
    assert compass.embed(["east"]).tolist() == [[1, 0]]
    with pytest.raises(RunStopped, match="quota"):
        compass.embed(["north"])


@pytest.mark.parametrize("damaged", ["file", "entry"])
def test_damage_is_a_miss_and_is_mended(server, compass, damaged):
    compass.embed(["north"])
    (path,) = cache_dir().glob("embeddings-1/*")
    if damaged == "file":
        path.write_bytes(b"junk" * 5000)
    else:
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            database.execute("UPDATE vectors SET vector = ?", (np.array([1, 0], "<f4").tobytes(),))
    assert [compass.embed(["north"]).tolist() for _ in range(2)] == [[[0, 1]]] * 2
    assert len(server.requests) == 2


def test_a_cache_that_cannot_be_written_loses_no_result(compass):
    cache_dir().write_bytes(b"a file where the folder should be")
    assert compass.embed(["north"]).tolist() == [[0, 1]]


def test_processes_share_the_cache():
    script = (
        "import sys; from pytest_memorybench.models.vector_cache import VectorCache\n"
        "for n in range(30): VectorCache('model').write({f'{sys.argv[1]}{n}': f'{sys.argv[1]}{n}'.encode()})"
    )
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda worker: subprocess.check_call([sys.executable, "-c", script, worker]), "abcd"))
    texts = [f"{worker}{number}" for worker in "abcd" for number in range(30)]
    assert VectorCache("model").read(texts) == {text: text.encode() for text in texts}


@pytest.mark.parametrize(("workers", "asked", "expected"), [(1, "", 8), (3, "", 2), (16, "", 1), (1, "3", 3)])
def test_workers_share_the_cores(monkeypatch, workers, asked, expected):
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: range(8), raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    assert hub.threads(workers) == expected
