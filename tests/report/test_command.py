"""The command, and the file that it writes."""

import gzip
import json

import pytest

from pytest_memorybench.cli.main import main
from pytest_memorybench.scoring.hits import Hit
from tests.report.building import Search, columns_of, data_of, make_run, read, report


@pytest.fixture
def run(tmp_path):
    return make_run(tmp_path / "run", [Search()] * 2)


def refusal(capsys, *arguments):
    assert main(["report", *map(str, arguments)]) == 4
    return capsys.readouterr().err


def test_a_red_gate_is_drawn_with_exit_code_0_and_the_same_bytes_each_time(red_gate, tmp_path, capsys):
    before, after, page = red_gate
    again = tmp_path / "new folder" / "again.html"
    assert main(["report", str(before.folder), str(after.folder), f"--out={again}"]) == 0
    assert f"{after.result['provider']} on {after.result['dataset']}: regression" in capsys.readouterr().out
    assert again.read_bytes() == page.read_bytes()


def test_a_text_is_stored_once(tmp_path):
    history = "The whole history, as one memory. " * 3000
    searches = [Search((Hit(history, ("s1",), evidence=("t1",)),))] * 20
    page = report(make_run(tmp_path / "before", searches), make_run(tmp_path / "after", searches))
    assert page.read_text(encoding="utf-8").count(history) == 1
    assert page.stat().st_size < 3 * len(history)


def test_the_longest_texts_are_cut_to_keep_the_page_under_10_mb(tmp_path):
    texts = [f"{number} " + "<é>" * 20_000 for number in range(60)]
    searches = [Search((Hit(text, ("t0",)), Hit("Short.", ("t1",), evidence=("t1",)))) for text in texts]
    page = report(make_run(tmp_path / "run", searches))
    data = data_of(page)
    assert 9e6 < page.stat().st_size < 1e7
    assert "Short." in data["texts"]
    assert list(data["cut"].values()) == [len(text) for text in texts]
    # The curve is of the whole texts: 15,001 tokens come before the evidence.
    reached = {point["at"]: point["value"] for point in data["boards"][0]["columns"][0]["curves"]["overall"]["tokens"]}
    assert (reached[15_000], reached[20_000]) == (0, 1)


def test_cis_artifact_opens_as_the_run_that_it_holds(tmp_path):
    run = make_run(tmp_path / "artifact" / "run", [Search()] * 2)
    assert columns_of(run.parent) == columns_of(run)


def test_a_gzipped_run_opens(run):
    plain = columns_of(run)
    for path in list(run.iterdir()):
        path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    assert columns_of(run) == plain


def test_a_wrong_output_is_refused_and_nothing_is_overwritten(run, capsys):
    summary = (run / "summary.json").read_bytes()
    assert "must end in .html" in refusal(capsys, run, "--out", run / "summary.json")
    assert "names the folder" in refusal(capsys, run, "--out", run)
    assert "Cannot write" in refusal(capsys, run, "--out", run / "summary.json" / "page.html")
    assert "--out" in refusal(capsys, run)
    assert (run / "summary.json").read_bytes() == summary


@pytest.mark.parametrize(
    ("name", "damage", "said"),
    [
        ("summary.json", lambda data: "{", "summary.json cannot be read"),
        ("summary.json", lambda data: data | {"format": 99}, "Upgrade"),
        ("summary.json", lambda data: data | {"results": []}, "other results than the manifest"),
        ("summary.json", lambda data: data | {"results": [data["results"][0] | {"gate": 1}]}, "cannot be read"),
        ("manifest.json", lambda data: [], "no format number"),
    ],
)
def test_a_damaged_run_is_refused_and_the_old_page_stays(run, capsys, name, damage, said):
    page = report(run)
    drawn = page.read_bytes()
    damaged = damage(read(run / name))
    (run / name).write_text(damaged if isinstance(damaged, str) else json.dumps(damaged), encoding="utf-8")
    assert said in refusal(capsys, run, "--out", page)
    assert page.read_bytes() == drawn


def test_a_folder_without_a_run_is_refused(tmp_path, capsys):
    assert "Name a run's folder" in refusal(capsys, tmp_path, "--out", tmp_path / "page.html")
