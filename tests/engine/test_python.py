"""`run`, `open_run` and `compare`, without a pytest session."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

import pytest_memorybench as mb
from tests import stores
from tests.fake_openai import FakeOpenAI
from tests.support import right_answer


def tiny(provider=stores.Store, **settings):
    return mb.run("locomo", provider, data="tiny.json", **settings)


def test_python_gives_the_folder_scores_and_verdict_of_pytest(here):
    assert here.store("--update-snapshots").code == 0
    with FakeOpenAI(right_answer) as model:
        theirs = here.store(f"--mb-answerer={model.spec()}", "--mb-similarity=off", miss=["box0", "box2"])
        ours = tiny(options={"miss": ["box0", "box2"]}, answerer=model.spec(), similarity=False)

    assert (ours.verdict, ours.failed, theirs.verdict) == ("regression", True, "regression")
    assert sorted(path.name for path in ours.folder.iterdir()) == sorted(path.name for path in theirs.folder.iterdir())
    assert (ours.score("recall@10").value, ours.score("recall@10", "temporal").n) == (pytest.approx(8 / 12), 4)
    expected, theirs.folder = theirs.result, ours.folder
    assert theirs.result["scores"] == expected["scores"]
    assert theirs.result["gate"]["findings"] == expected["gate"]["findings"]


def test_a_baseline_is_found_under_the_module_s_name_too(here):
    tiny("tests.stores:Store", update_snapshots=True)

    assert tiny(options={"miss": ["box0", "box2"]}).verdict == "regression"


def test_an_async_class_defined_on_the_spot_runs_inside_an_event_loop(here, capsys):
    class OnTheSpot(stores.AsyncStore):
        pass

    async def cell():
        return tiny(OnTheSpot, sample=4)

    run = asyncio.run(cell())

    assert (run.provider, run.verdict, run.score("recall@10").n) == ("OnTheSpot", "no-baseline", 4)
    assert "history 1/" in capsys.readouterr().err
    assert [(row["recall@10"], row["pass_rate:test_retrieval"]) for row in run.rows()] == [(1, 1)] * 4
    assert all(isinstance(value, str | int | float | None) for value in run.rows()[0].values())


def test_runs_are_opened_compared_and_drawn_with_their_text_as_text(here):
    here.pytest("--provider=stores.py:Store,recent", "--mb-out=both")
    before = mb.open_run("both", provider="stores.py:Store")
    after = tiny(lambda namespace: stores.Store(namespace, miss=["box0"]), out="<b>after")

    compared = mb.compare(before, after)

    assert compared.difference("recall@10").delta == pytest.approx(-2 / 12)
    assert "-0.167" in str(compared) and "<table>" in compared._repr_html_()
    assert "&lt;b&gt;after" in after._repr_html_() and "<b>" not in after._repr_html_() + compared._repr_html_()
    with pytest.raises(mb.UsageError, match="recent on locomo-tiny"):
        mb.open_run("both")


def test_an_interrupted_run_is_saved_and_can_be_resumed(here):
    class Stopped(stores.Store):
        def search(self, query, k):
            if "room1" in query.text and not (here.root / "mended").exists():
                raise KeyboardInterrupt
            return super().search(query, k)

    with pytest.raises(KeyboardInterrupt, match="resume="):
        tiny(Stopped, out="run")
    assert mb.open_run("run").verdict == "incomplete"
    here.write("mended", "")

    assert tiny(Stopped, resume="run").score("pass_rate:test_retrieval").n == 12


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (lambda: mb.run("locmo"), "Did you mean 'locomo'"),
        (lambda: tiny("bm52"), "Did you mean 'bm25'"),
        (lambda: tiny(sampel=3), "Did you mean 'sample'"),
        (lambda: tiny(sample=0), "^`sample` must be a whole number"),
        (lambda: tiny(options={"mis": 1}), "Did you mean 'miss'"),
        (lambda: tiny(lambda namespace, url: None), r"options=\{"),
        (lambda: tiny("bm25,recent"), "one provider"),
        (lambda: tiny(dict), "no method add"),
        (lambda: mb.run("locomo", data="absent.json"), "does not exist"),
        (lambda: tiny().score("recal@10"), "Did you mean 'recall@10'"),
        (lambda: mb.open_run("absent"), "has no manifest.json"),
    ],
)
def test_wrong_input_is_a_usage_error_in_python_s_spelling(here, call, told):
    with pytest.raises(mb.UsageError, match=told):
        call()


def test_importing_the_package_stays_light():
    code = "import sys, pytest_memorybench as mb; mb.Provider, mb.Memory; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()

    assert not {"pytest", "numpy", "msgspec", "httpx", "pytest_memorybench.api"} & set(loaded)


def test_the_manual_s_example_runs(here, capsys):
    page = (Path(__file__).parents[2] / "docs/how-to/python.md").read_text(encoding="utf-8")

    exec(page.split("```")[1].removeprefix("python"), {})

    printed = capsys.readouterr().out
    assert printed.startswith("no-baseline 0.")
    # Two runs of one provider are compared on some fifteen metrics, whose passing categories would fill pages.
    cells = [tuple(line.split()[:2]) for line in printed.splitlines()]
    assert {("temporal", "recall@10"), ("overall", "text_intact")} <= set(cells)
    assert ("temporal", "text_intact") not in cells and "of categories that pass" in printed
