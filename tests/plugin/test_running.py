"""An ordinary run: its tests, its calls to the provider and what it leaves behind."""

import json
from collections import defaultdict

import pytest

from tests.support import SUITE, tiny_locomo

SHUFFLE = """
import random, pytest

@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    random.Random(1).shuffle(items)
"""


def test_a_miss_counts_against_the_score_and_does_not_fail_the_run(project, workers):
    run = project.store(*workers, "-rx", "--junitxml=junit.xml", "--benchmark-json=bench.json", miss=["box0"])

    assert run.code == 0, run
    assert run.says("11 passed, 2 missed")
    assert run.score("recall@10") == (10 / 12, 12)
    assert run.score("recall@10", "single-hop") == (6 / 8, 8)
    assert run.score("pass_rate:test_retrieval", "temporal") == (1, 4)
    assert run.verdict == "no-baseline"
    assert run.says("h0-q000 (single-hop): What is in box0 of room0? gold: amber evidence: D1:1 (not returned) Ana:")
    assert run.says("16.7% of the searches (2 of 12) returned no text")
    assert run.says("The answer tests were left out")
    assert [(row["id"], row["status"]) for row in run.rows] == [(f"h{h}-q00{q}", "ok") for h in "01" for q in range(6)]
    assert "| overall" in (run.folder / "summary.md").read_text(encoding="utf-8")
    outcomes = project.junit()
    assert outcomes["test_retrieval[stores.py:Store-single-hop-h0-q000]"] == "skipped"
    assert outcomes["gate[locomo-tiny-stores.py:Store]"] == "passed"
    benchmarks = json.loads((project.root / "bench.json").read_text(encoding="utf-8"))["benchmarks"]
    assert {row["name"].partition("[")[0]: row["stats"]["rounds"] for row in benchmarks} == {"ingest": 2, "search": 12}
    assert run.read("manifest.json")["results"][0]["system"]["version"] == "1.0"


def test_shuffled_tests_ingest_each_history_once_and_search_in_order(project, workers):
    project.write("tiny.json", json.dumps(tiny_locomo(histories=5)))
    project.write("conftest.py", SHUFFLE)
    project.write("test_more.py", SUITE.replace("test_retrieval(retrieval)", "test_more(retrieval, question)"))

    run = project.store(*workers)

    assert run.says("61 passed"), run
    by_namespace = defaultdict(list)
    for call in project.calls("search"):
        by_namespace[call["namespace"]].append(call["argument"])
    assert sorted(by_namespace.values()) == [[f"What is in box{2 * n} of room{h}?" for n in range(6)] for h in range(5)]
    assert all(namespace.startswith("mb-") for namespace in by_namespace)
    assert [len(project.calls(method)) for method in ("__init__", "add", "ready", "close")] == [5, 15, 5, 5]
    assert len({call["pid"] for call in project.calls("add")}) == (2 if workers else 1)


@pytest.mark.parametrize("how", ["flag", "marker"])
def test_a_miss_fails_a_strict_run_which_is_still_complete(project, how):
    if how == "marker":
        project.write("test_suite.py", SUITE.replace('"tiny.json"', '"tiny.json", strict=True'))
    run = project.store(*["--mb-strict"] * (how == "flag"), miss=["box0"])

    assert run.code == 1 and run.says("2 failed, 11 passed"), run
    assert (run.result["status"], run.score("pass_rate:test_retrieval")) == ("complete", (10 / 12, 12))


def test_providers_load_from_a_module_a_file_an_entry_point_and_pyproject(project):
    project.configure('[tool.memorybench.providers.worse]\nuse = "stores:Store"\nmiss = ["box0", "box2"]')
    project.write("site/shop-1.dist-info/METADATA", "Name: shop\nVersion: 1\n")
    project.write("site/shop-1.dist-info/entry_points.txt", "[pytest_memorybench.providers]\nshop = stores:Store\n")

    run = project.pytest(
        "--provider=stores:Store,stores.py:AsyncStore",
        *("--provider", "shop", "--mb-provider=worse,recent,full-context"),
        '--mb-option=shop.miss=["box0"]',
        env={"PYTHONPATH": str(project.root / "site")},
    )

    assert run.code == 0, run
    assert {result["provider"]: result["scores"]["overall"]["recall@5"]["value"] for result in run.results} == {
        "stores:Store": 1,
        "stores.py:AsyncStore": 1,
        "shop": 5 / 6,
        "worse": 4 / 6,
        "recent": 2 / 6,  # turns 11 to 7 hold box10 and box8
        "full-context": 1,
    }


def test_a_selection_ingests_only_its_histories_and_those_whole(project):
    run = project.store("-k", "h1 and temporal")

    assert [row["id"] for row in run.rows] == ["h1-q004", "h1-q005"], run
    assert len(project.calls("add")) == 3
    assert run.says("(2 of 12 questions)")


def test_results_without_sources_are_traced_by_what_they_say(project):
    project.configure('[tool.memorybench.providers.vague]\nuse = "stores:Store"\nreturns = "paraphrase"')
    run = project.pytest("--provider=stores:Store,vague", "--mb-option=stores:Store.returns=text")

    quoted, vague = (result["scores"]["overall"] for result in run.results)
    assert (quoted["recall@10"]["value"], vague["recall@10"]["value"]) == (1, 1)
    assert run.says("26 passed"), run


def test_a_fixture_can_make_the_provider_and_a_test_can_call_it(project):
    project.write(
        "conftest.py",
        """
import sqlite3, pytest, stores

@pytest.fixture(scope="session")
def database():
    connection = sqlite3.connect(":memory:")
    yield connection
    connection.close()

@pytest.fixture(scope="session")
def provider_factory(database):
    class Store(stores.Store):
        def close(self):
            database.execute("select 1")
    return Store
""",
    )
    extra = (
        "\ndef test_instance(provider, question):\n    assert f'room{question.history[1]}' in str(provider.sessions)\n"
    )
    project.write("test_suite.py", SUITE + extra)

    run = project.pytest()

    assert run.code == 0 and run.says("25 passed"), run
    assert run.result["provider"] == "custom"
    assert len(project.calls("__init__")) == 2


def test_a_long_ingest_shows_progress(project, workers):
    project.write(
        "slow.py",
        "import time, stores\nclass Slow(stores.Store):\n    def ready(self):\n        time.sleep(2.6)\n",
    )
    run = project.pytest("--provider=slow.py:Slow", "-k", "h0-q000", *workers)

    assert run.says("slow.py:Slow, locomo-tiny h0: waiting until all is searchable"), run


def test_a_second_run_into_one_folder_keeps_the_first(project):
    first = project.store("--mb-out=out", miss=["box0"]).rows
    second = project.store("--mb-out=out")

    assert second.score("recall@10") == (1, 12)
    earlier = (second.folder / "earlier/1/questions.jsonl").read_bytes()
    assert [json.loads(line) for line in earlier.splitlines()] == first


def test_a_sweep_runs_the_provider_once_for_each_value(project):
    run = project.store("--mb-sweep=returns=memories,nothing")

    assert [(result["provider"], result["scores"]["overall"]["recall@10"]["value"]) for result in run.results] == [
        ("stores.py:Store+returns=memories", 1),
        ("stores.py:Store+returns=nothing", 0),
    ]


def test_no_secret_or_control_character_reaches_a_file_or_the_terminal(project):
    key = "sk-planted-0123456789"
    run = project.store("-rx", "--junitxml=junit.xml", api_key=key, returns="echo", fault="search raise box2")

    written = "".join(path.read_text(encoding="utf-8") for path in [*run.folder.iterdir(), project.root / "junit.xml"])
    assert run.says("the store is down, key ***"), run
    assert key not in written + run.output and "\x1b" not in run.output


def test_an_unrelated_project_notices_nothing(project, workers):
    project.write("conftest.py", "def pytest_addoption(parser):\n    parser.addoption('--provider')\n")
    project.write(
        "test_suite.py",
        """
import sys

def test_nothing_heavy(pytestconfig):
    assert pytestconfig.getoption("--provider") == "aws"
    assert not {"numpy", "openai", "httpx", "msgspec", "pytest_memorybench.plugin.worker"} & set(sys.modules)
""",
    )
    before = set(project.root.iterdir())
    quiet = {"PYTEST_ADDOPTS": "-p memorybench -p xdist -p no:cacheprovider", "PYTHONDONTWRITEBYTECODE": "1"}
    run = project.python("pytest", "--provider=aws", *workers, env=quiet)

    assert run.code == 0 and run.says("1 passed in"), run
    assert set(project.root.iterdir()) == before
