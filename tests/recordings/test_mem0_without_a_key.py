"""mem0 with no extraction model: its search is its own, and its name says what it left out."""

import json

import pytest

from pytest_memorybench.cli.main import main
from pytest_memorybench.providers.mem0 import Mem0, options
from pytest_memorybench.providers.mem0.supervision import package
from tests.models.history import ask, filled
from tests.recordings.test_mem0_as_it_ships import Keywords, keywords, restate  # noqa: F401

pytestmark = pytest.mark.needs("mem0")
SHOWN = "mem0 (no extraction)"


@pytest.fixture
def keyless(run, model):
    def keyless(options=None, **settings):
        return run("mem0", {"embedder": model.spec(), **(options or {})}, recordings=None, k=3, **settings)

    return keyless


def as_released(system):
    """Make the baseline one that a release wrote, which had no word on the adapter."""
    (path,) = system.root.glob("snapshots/*/mem0.json")
    stored = json.loads(path.read_bytes())
    del stored["adapter"]
    path.write_text(json.dumps(stored), encoding="utf-8")
    return path


@pytest.mark.usefixtures("keywords")
@pytest.mark.parametrize("fault", ["threshold", "order", "keyword weight"])
def test_a_fault_in_its_search_is_a_regression(keyless, model, monkeypatch, fault):
    keyless(update_snapshots=True)
    assert keyless().verdict == "pass"
    code = package().memory.main
    rank, weigh = code.score_and_rank, code.normalize_bm25
    if fault == "threshold":
        monkeypatch.setitem(code.Memory.search.__kwdefaults__, "threshold", 0.9)
    elif fault == "order":
        monkeypatch.setattr(code, "score_and_rank", lambda **named: rank(**named)[::-1])
    else:
        monkeypatch.setattr(code, "normalize_bm25", lambda *arguments: -weigh(*arguments))
    assert (keyless().verdict, model.chats) == ("regression", [])


def test_its_keyword_model_is_downloaded_only_when_asked_for(model, request):
    downloads = []

    def absent(model_name, local_files_only=False):
        if local_files_only:
            raise ValueError("Could not load model")
        downloads.append(model_name)
        return Keywords(model_name)

    request.getfixturevalue("keywords").SparseTextEmbedding = absent
    unasked = filled(Mem0("mb-1", embedder=model.spec()))
    assert (unasked.details["ranking"], downloads) == ("dense", [])
    assert "ranking=dense+bm25 downloads its keyword model" in unasked.details["caveat"]
    asked = Mem0("mb-1", embedder=model.spec(), ranking="dense+bm25")
    assert (asked.details["ranking"], downloads) == ("dense+bm25", ["Qdrant/bm25"])
    unasked.close(), asked.close()


def test_where_spacy_is_installed_a_shared_entity_lifts_a_turn(model, monkeypatch):
    code = package().memory.main
    monkeypatch.setattr(code, "extract_entities", lambda text: [("PROPER", "Lisbon")] * ("Lisbon" in text))
    monkeypatch.setattr(code, "lemmatize_for_bm25", str)
    first = {}
    for spacy in (False, True):
        monkeypatch.setattr(options, "_installed", lambda modules, spacy=spacy: spacy and "spacy" in modules)
        provider = filled(Mem0("mb-1", embedder=model.spec()))
        first[provider.details["ranking"]] = ask(provider, "violin broke Lisbon")[0].sources
        provider.close()
    assert first == {"dense": ("c",), "dense+spacy": ("e",)}


def test_a_released_baseline_is_incomparable_until_all_of_it_is_updated(keyless, system):
    keyless({"threshold": 0}, update_snapshots=True)
    as_released(system)
    result = keyless()
    said = " ".join(str(result).split())
    assert result.verdict == "incomparable"
    assert "mem0's own threshold and ranking" in said
    assert "--update-snapshots" in said or "update_snapshots" in said
    assert keyless(update_snapshots=True, histories=1).verdict == "incomparable"
    keyless(update_snapshots=True)
    assert keyless().verdict == "pass"
    assert keyless({"threshold": 0.9}).verdict == "regression"


@pytest.mark.parametrize("chosen", [{"threshold": 0}, {"threshold": "default"}, {"config": {}, "infer": False}])
def test_a_mode_whose_scores_did_not_move_keeps_its_released_baseline(keyless, system, chosen):
    keyless(chosen, update_snapshots=True)
    as_released(system)
    assert keyless(chosen).verdict == "pass"


def test_its_name_says_that_it_extracted_nothing(keyless, run, system, capsys):
    def printed(*arguments):
        capsys.readouterr()
        assert main(list(arguments)) == 0
        return capsys.readouterr().out

    assert f"{SHOWN} on locomo" in str(keyless(out="mem0", update_snapshots=True))
    for name in ("bm25", "recent"):
        run(name, recordings=None, k=3, out=name)
    (baseline,) = system.root.glob("snapshots/*/mem0.json")
    for source in ("mem0", str(baseline)):
        assert SHOWN in printed("compare", "bm25", source)
    assert SHOWN in printed("compare", "bm25", "recent", "mem0").partition("Ranking on")[2]
    # The last line is for scripts.
    assert printed("compare", "mem0", "--within", "context_tokens<=5000").splitlines()[-1] == "mem0"
    assert f"{SHOWN} on locomo" in printed("report", "bm25", "recent", "mem0", "--out", "report.html")
    for name in ("mem0", "bm25"):
        printed("publish", name, "--out", f"bundles/{name}.zip")
    assert SHOWN in printed("leaderboard", "bundles")


def test_with_extraction_its_name_is_bare(run, model):
    model.reply = restate
    assert "mem0 on locomo" in str(run("mem0", {"config": {}}, sample=1))
