import json
import re
import sys
from dataclasses import replace

import pytest

from pytest_memorybench.cli.main import main
from pytest_memorybench.datasets import beam, locomo
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.paths import data_dir
from tests.datasets import samples
from tests.datasets.samples import opened, questions, served, write

PACKAGE = '''
from pytest_memorybench import Session, Turn
from pytest_memorybench.datasets import History, Question, ScoringRules


def load(data, colour="red"):
    """One question about a door."""
    session = Session("s1", None, (Turn("t1", "Ana", "user", f"The door is {colour}."),))
    yield History("h", (session,), (Question("q", "h", "facts", "Which colour?", colour, evidence=("t1",)),))


load.licence = "CC0"
load.rules = ScoringRules(found="recall_any@5")


def wrong(data):
    return [{"id": "h"}]
'''


@pytest.fixture
def installed(tmp_path, monkeypatch):
    (tmp_path / "doors.py").write_text(PACKAGE, encoding="utf-8")
    info = tmp_path / "doors-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: doors\nVersion: 1.0\n", encoding="utf-8")
    entries = "[pytest_memorybench.datasets]\ndoors = doors:load\nwrong = doors:wrong\nbroken = doors:gone\n"
    (info / "entry_points.txt").write_text(entries, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("doors", None)


@pytest.mark.parametrize(
    ("name", "asked", "message"),
    [
        ("locomoo", {}, "Unknown dataset 'locomoo'. Did you mean 'locomo'"),
        ("locomo", {"variant": "audit"}, "Unknown locomo variant 'audit'. Did you mean 'audited'"),
        ("convomem", {"options": {"context_size": 1}}, "Did you mean 'context_sizes'"),
        ("convomem", {"options": {"categories": "prefs"}}, "Unknown convomem category"),
        ("locomo", {"sample": 0}, "at least one question"),
    ],
)
def test_a_wrong_request_is_refused_before_any_download(name, asked, message):
    with pytest.raises(UsageError, match=message):
        opened(name, **asked)


def test_wrong_paths(tmp_path):
    for data, message in [
        (tmp_path / "no", "does not exist"),
        (tmp_path, "is a folder"),
        (write(tmp_path / "e", []), "no questions"),
    ]:
        with pytest.raises(UsageError, match=message):
            opened("locomo", data)


@pytest.mark.parametrize("name", ["locomo", "longmemeval", "hotpotqa", "beam", "convomem"])
def test_another_datasets_file_is_a_usage_error(tmp_path, name):
    for other, data in samples.five_of_each(tmp_path).items():
        if other != name:
            with pytest.raises(UsageError, match=re.escape(data.name)):
                opened(name, data)


def test_labels_and_sharing(tmp_path):
    dataset = opened("longmemeval", write(tmp_path / "oracle.json", [samples.longmemeval()]), variant="S")
    assert (dataset.label, dataset.variant, dataset.shareable) == ("longmemeval-oracle.data", None, False)


def test_a_third_partys_dataset(installed):
    red, blue = opened("doors"), opened("doors", options={"colour": "blue"})
    assert (red.label, red.licence, red.rules.found) == ("doors", "CC0", "recall_any@5")
    assert (blue.label, questions(blue)[0].answer) == ("doors-colour-blue", "blue")
    assert blue.data_hash != red.data_hash
    for name, message in [("wrong", "gave a dict, not a History"), ("broken", "cannot be loaded: AttributeError")]:
        with pytest.raises(UsageError, match=message):
            opened(name)


def test_the_listing(installed, capsys):
    write(data_dir() / "locomo/locomo10.json", [])
    assert main(["datasets"]) == 0
    listing = capsys.readouterr().out
    for row in [
        r"locomo +1,986 +2\.8 MB +CC BY-NC 4\.0 +yes",
        r"locomo --variant audited .* partly",
        r"longmemeval --variant m +2\.7 GB +no",
        r"doors +none +CC0 +- +One question about a door",
        r"The dataset 'broken' .* cannot be loaded",
    ]:
        assert re.search(f"^{row}", listing, re.MULTILINE), row


def test_fetch_names_the_file_that_failed_and_finishes_on_the_next_run(server, monkeypatch, capsys):
    def serve(module, files):
        pins = tuple(served(server, name, json.dumps(data).encode()) for name, data in files.items())
        monkeypatch.setattr(module, "ABOUT", replace(module.ABOUT, files={None: pins}))

    probes = "beam/100K/1/probing_questions/probing_questions.json"
    serve(beam, {"beam/100K/1/chat.json": samples.beam_chat(), probes: samples.beam_questions()})
    serve(locomo, {"locomo/locomo10.json": [samples.locomo()]})
    assert (main(["fetch", "beam", "locomoo"]), server.requests) == (4, [])
    withheld = server.files.pop(probes)
    assert main(["fetch", "beam", "locomo"]) == 1
    output = capsys.readouterr()
    assert f"Could not download {probes}: the server answered HTTP 404" in output.err
    assert "locomo: 3 questions, ready" in output.out
    server.files[probes] = withheld
    server.requests.clear()
    assert (main(["fetch", "beam", "locomo"]), server.requests) == (0, [(probes, None)])
