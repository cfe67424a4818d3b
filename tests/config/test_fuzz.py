"""Damaged files and odd text give a clear error or a result, and never a traceback."""

import contextlib
import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_memorybench.cli.main import main
from pytest_memorybench.config.options import OPTIONS
from pytest_memorybench.config.settings import resolve
from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.gate.baseline import read_baseline
from pytest_memorybench.models.base import UnusableReply
from pytest_memorybench.scoring.judges.replies import read_verdict
from pytest_memorybench.support.dates import parse_date
from pytest_memorybench.support.errors import UsageError
from tests.support import tiny_locomo

STORED = Path(__file__).parents[1] / "promises" / "format-1"
ODD = st.sampled_from(
    [None, True, -1, 0, 2, 10**9, 10**30, 0.5, -1e308, "", "x", "../up", "\ud800", [], [[]], {}, {"a": 1}]
)
EDITS = st.lists(st.tuples(st.randoms(use_true_random=True), ODD), min_size=1, max_size=2)


def places(data):
    for key in data if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], (dict, list)):
            yield from places(data[key])


def damaged(data, edits):
    """Fields are chosen by name, so that the many metrics do not crowd out the few others."""
    for rng, value in edits:
        found = list(places(data))
        name = rng.choice(sorted({str(key).partition("@")[0] for _, key in found}))
        holder, key = rng.choice([place for place in found if str(place[1]).partition("@")[0] == name])
        if rng.random() < 0.2:
            del holder[key]
        else:
            holder[key] = json.loads(json.dumps(value))
    return data


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@settings(max_examples=120)
@given(st.sampled_from(["manifest.json", "questions.jsonl", "summary.json"]), EDITS)
def test_a_damaged_run_folder(scratch, name, edits):
    run = shutil.copytree(STORED / "run", scratch / "run", dirs_exist_ok=True)
    text = (run / name).read_text(encoding="utf-8")
    records = [json.loads(line) for line in text.splitlines()] if name.endswith("l") else [json.loads(text)]
    (run / name).write_text("".join(json.dumps(r) + "\n" for r in damaged(records, edits)), encoding="utf-8")

    for command in (
        ["score", run, f"--out={scratch}/scored", "--similarity=off"],
        ["report", run, f"--out={scratch}/report.html"],
        ["compare", STORED / "run", run],
        ["publish", run, f"--out={scratch}/run.zip"],
    ):
        assert main(list(map(str, command))) in (0, 1, 4)


@given(EDITS)
def test_a_damaged_baseline(scratch, edits):
    data = damaged(json.loads((STORED / "baseline.json").read_bytes()), edits)
    (scratch / "baseline.json").write_text(json.dumps(data), encoding="utf-8")

    with contextlib.suppress(UsageError):
        assert read_baseline(scratch / "baseline.json").status == "complete"


@settings(max_examples=150)
@given(EDITS, st.text("D:0123456789; ,-", max_size=12))
def test_a_damaged_locomo_file_has_only_real_evidence(scratch, edits, evidence):
    data = tiny_locomo(histories=1)
    data[0]["qa"][0]["evidence"] = [evidence]
    (scratch / "locomo.json").write_text(json.dumps(damaged(data, edits)), encoding="utf-8")

    with contextlib.suppress(UsageError):
        dataset = open_dataset(DatasetRequest("locomo", scratch / "locomo.json"))
        history = dataset.load(dataset.index[0].history)
        turns = {turn.id for session in history.sessions for turn in session.turns}
        assert all(turns.issuperset(question.evidence) for question in history.questions)


@settings(max_examples=200)
@given(st.sampled_from([*OPTIONS, "providers", "models"]), ODD | st.text(max_size=8), st.booleans())
def test_any_setting(name, value, typed):
    given_flags, table = ({name: str(value)}, {}) if typed and name in OPTIONS else ({}, {name: value})
    with contextlib.suppress(UsageError):
        assert resolve(given_flags, table, Path(), Path()).k >= 1


@given(
    st.lists(st.sampled_from(["May", "2023", "31", "2", " ", "/", "-", ":", "T", "pm", "+", "0000", "9" * 5000, "²"]))
)
def test_any_date(parts):
    with contextlib.suppress(ValueError):
        assert parse_date("".join(parts)).tzinfo is None


@given(
    st.lists(
        st.sampled_from(["Verdict", ":", " ", "\n", "IN", "CORRECT", "not", "**", "yes", "?"]) | st.text(max_size=3)
    )
)
def test_any_judge_reply(parts):
    with contextlib.suppress(UnusableReply):
        assert read_verdict("".join(parts)) in (True, False)
    # A judge that says both yes and no is asked again.
    with contextlib.suppress(UnusableReply):
        assert read_verdict(f"{''.join(parts)}.\nVerdict: INCORRECT") is False
