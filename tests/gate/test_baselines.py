import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from syrupy.extensions.single_file import SingleFileSnapshotExtension

from pytest_memorybench.core.scored import Retrieved, Scored
from pytest_memorybench.gate.baseline import baseline_path, read_baseline
from pytest_memorybench.gate.decide import against, check_baseline, decide
from pytest_memorybench.gate.settings import GateSettings
from pytest_memorybench.gate.stored import decode, encode
from pytest_memorybench.gate.update import obstacles, updated
from pytest_memorybench.support.errors import UsageError
from tests.gate.results import JUDGED, RECALL, TEST, finding, hashed, result, runs, said, selection, update

ONES, ZEROS = [1] * 8, [0] * 8
OTHER_DATA = {"data": "xyz", "k": 30}
# As the first release wrote it: this must keep opening.
FORMAT_1 = Path(__file__).with_name("format-1.json")
FORMAT_2 = Path(__file__).parents[1] / "promises" / "format-2" / "baseline.json"


def column(path, metric=RECALL):
    return [question.metrics.get(metric) for question in read_baseline(path).questions]


def test_format_2_is_read_and_written_unchanged(settings, path):
    run = result([1, 1 / 3], right=[0, 1], also={TEST: [1, 1], "mrr": [0.5, 0.1]}, secondary=frozenset({"mrr"}))
    retrieved = {"q000": Retrieved((2,), 30, 4100), "q001": Retrieved((10, None, None), 12, 950)}
    update(replace(hashed(run), retrieved=retrieved, sampled=True), settings)
    assert path.read_text(encoding="utf-8") == FORMAT_2.read_text(encoding="utf-8")
    stored = read_baseline(FORMAT_2)
    assert (stored.retrieved, stored.hashes, stored.sampled) == (retrieved, hashed(run).hashes, True)


def test_format_1_is_read():
    stored = read_baseline(FORMAT_1)
    assert stored.questions[1].metrics == {RECALL: 0.333333, "accuracy": 1, TEST: 1}
    assert (stored.answers, stored.noise) == (JUDGED, {"overall": {"accuracy": 0.01}})


@given(runs, st.randoms())
def test_equal_results_give_equal_bytes_and_no_difference(values, rng):
    run = result(values, also={TEST: values, "pass_rate:test_other": values}, deterministic=True)
    with tempfile.TemporaryDirectory() as folder:
        whole, pieces = (GateSettings(Path(folder, name), thresholds={"default": 0}) for name in "ab")
        update(run, whole)
        shuffled = replace(run, questions=rng.sample(run.questions, len(values)), gated=run.gated[::-1])
        cut = rng.randrange(1, len(values))
        update(selection(shuffled, cut, None), pieces)
        update(selection(shuffled, 0, cut), pieces)
        assert len({(s.snapshot_dir / "tiny" / "store.json").read_bytes() for s in (whole, pieces)}) == 1
        verdict = decide(run, whole)
    assert verdict.verdict == "pass"
    assert {(f.delta, f.lost, f.won) for f in verdict.findings} == {(0, (), ())}


@given(st.text(), st.text())
def test_any_name_survives_on_one_line(name, category):
    question = Scored(name, name, category, name, {RECALL: 0.5}, in_overall=False, tags=(name,))
    baseline = updated(result([], questions=[question]), None, GateSettings(Path()))
    assert decode(encode(baseline), "x") == baseline
    assert json.loads("{" + encode(baseline).decode().splitlines()[-3] + "}")[name]["metrics"] == {RECALL: 0.5}


@given(st.text(), st.text())
def test_no_name_leaves_the_folder(dataset, provider):
    path = baseline_path(Path("snapshots"), dataset, provider)
    assert (len(path.parts), path.parts[0], ".." in path.parts) == (3, "snapshots", False)


def test_the_folder_holds_one_ordinary_file(settings, path, tmp_path):
    update(result(ONES), settings)
    (tmp_path / "plain").touch()
    assert list(path.parent.iterdir()) == [path]
    assert path.stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_failed_write_leaves_the_old_baseline(settings, path, monkeypatch):
    def disk_full(snapshot_collection):
        Path(snapshot_collection.location).write_bytes(b"{")
        raise OSError(28, "No space left on device")

    update(result(ONES), settings)
    monkeypatch.setattr(SingleFileSnapshotExtension, "write_snapshot_collection", disk_full)
    with pytest.raises(UsageError, match="No space left"):
        update(result(ZEROS), settings)
    assert (column(path), list(path.parent.iterdir())) == (ONES, [path])


def test_updates_at_once_lose_nothing(settings, path):
    update(result(ZEROS), settings)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda i: update(selection(result(ONES), i, i + 1), settings), range(8)))
    assert column(path) == ONES


@pytest.mark.parametrize("run", [result(ZEROS, status="incomplete"), result([]), result([None] * 8)])
def test_an_incomplete_or_empty_run_never_writes(settings, path, run):
    assert update(run, settings).verdict == "incomplete"
    assert not path.exists()
    update(result(ONES), settings)
    assert update(run, settings).failed
    assert column(path) == ONES


def test_an_update_says_what_moved(settings):
    update(result(ONES), settings)
    verdict = update(result([0, 0, *ONES[2:]]), settings, thresholds={"default": 0.1})
    assert (verdict.verdict, verdict.failed, finding(verdict).lost) == ("updated", False, ("q000", "q001"))
    assert "In overall: recall@10 1.000 to 0.750 (won 0, lost 2)." in verdict.messages
    assert "default from 0.004 to 0.1" in said(verdict)


def test_a_selection_updates_only_its_questions_and_tests(settings, path):
    update(result(ONES, also={TEST: ONES}, noise={"overall": {RECALL: 0.01}}), settings)
    update(selection(result(ZEROS, deterministic=True, noise={"overall": {RECALL: 0.5}}), 0, 2), settings)
    assert (column(path), column(path, TEST)) == ([0, 0, *ONES[2:]], ONES)
    assert (read_baseline(path).noise, read_baseline(path).deterministic) == ({"overall": {RECALL: 0.01}}, False)


@pytest.mark.parametrize("other", [{"retrieval": OTHER_DATA}, {"answers": JUDGED | {"judge": "other"}}])
def test_a_selection_is_not_merged_under_another_fingerprint(settings, path, other):
    update(result(ONES, right=ONES), settings)
    before, changed = path.read_bytes(), result(ZEROS, right=ZEROS, **other)
    verdict = update(selection(changed, 0, 4), settings)
    assert (verdict.verdict, verdict.failed, path.read_bytes()) == ("incomparable", True, before)
    assert update(selection(changed, 0, 8), settings).verdict == "updated"
    assert decide(changed, settings).verdict == "pass"


def test_a_run_without_answers_leaves_them(settings, path):
    update(result(ONES, right=ONES, noise={"overall": {"accuracy": 0.02, RECALL: 0.01}}), settings)
    assert "answers were left as they are" in said(update(result(ZEROS), settings))
    assert (column(path), column(path, "accuracy"), read_baseline(path).answers) == (ZEROS, ONES, JUDGED)
    assert read_baseline(path).noise == {"overall": {"accuracy": 0.02}}


def test_answers_never_outlive_their_data(settings, path):
    update(result(ONES, right=ONES), settings)
    assert "answers were dropped" in said(update(result(ONES, retrieval=OTHER_DATA), settings))
    assert decide(result(ONES, right=ZEROS, retrieval=OTHER_DATA), settings).verdict == "no-baseline"


def test_another_judge_keeps_no_outcome_of_the_old_one(settings, path):
    test = "pass_rate:test_answer"
    update(result(ONES, right=ONES, also={test: ONES}, answer_metrics=frozenset({"accuracy", test})), settings)
    update(result(ONES, right=ZEROS, answers={"judge": "other"}), settings)
    assert read_baseline(path).gated == (RECALL, "accuracy")


def test_answers_for_a_sample_are_no_baseline_for_the_rest(settings):
    update(result(ONES), settings)
    update(selection(result(ONES, right=ONES), 0, 2), settings)
    verdict = decide(result(ONES, right=ONES), settings)
    assert (verdict.verdict, finding(verdict, metric="accuracy").n) == ("no-baseline", 2)


def swap(old, new):
    return lambda text: text.replace(old, new, 1)


@pytest.mark.parametrize("updating", [False, True])
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (swap(b'  "scores"', b'<<<<<<< HEAD\n  "scores"'), "merge conflict"),
        (lambda text: text[:-30], "corrupt"),
        (lambda text: b"\xff" + text, "corrupt"),
        (lambda text: b"[" * 100_000, "nested"),
        (lambda text: b"[]", "no format number"),
        (swap(b'"format": 2', b'"format": 3'), "Upgrade"),
        (swap(b'"q001"', b'"q000"'), "'q000' stands in it twice"),
        (swap(b'"recall@10": 1}', b'"recall@10": 0}'), "disagree"),
        (swap(b'"value": 1.0', b'"value": 0.9'), "disagree"),
        (swap(b'"recall@10": 1}', b'"recall@10": NaN}'), "line of 'q000'"),
        (swap(b'"default": 0.004', b'"default": Infinity'), "gate.thresholds"),
        (swap(b'"answers": null', b'"answers": {}'), "do not belong together"),
    ],
)
def test_a_damaged_baseline_stops_the_run_and_is_kept(settings, path, damage, cause, updating):
    update(result(ONES), settings)
    path.write_bytes(damaged := damage(path.read_bytes()))
    settings = replace(settings, update=updating)
    with pytest.raises(UsageError, match=cause) as error:
        check_baseline("tiny", "store", settings)
    assert str(path) in str(error.value)
    with pytest.raises(UsageError, match=cause):
        decide(result(ONES), settings)
    assert path.read_bytes() == damaged


def places(data):
    for key in data if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from places(data[key])


@pytest.mark.parametrize("wrong", [None, [], [[]], {}, {"x": {}}, "x", -1, True, 10**400])
def test_a_wrong_value_anywhere_is_refused_or_harmless(wrong):
    data, refused = json.loads(FORMAT_2.read_bytes()), 0
    for parent, key in list(places(data)):
        right, parent[key] = parent[key], wrong
        try:
            baseline = decode(json.dumps(data).encode(), "x")
        except UsageError:
            refused += 1
        else:
            assert decode(encode(baseline), "x") == baseline
        parent[key] = right
    assert refused > 40


def test_an_update_replaces_a_blank_file(settings, path):
    path.parent.mkdir(parents=True)
    path.touch()
    with pytest.raises(UsageError, match="corrupt"):
        check_baseline("tiny", "store", settings)
    assert update(result(ONES), settings).verdict == "updated"


def test_a_checkout_on_windows_reads_the_same(settings, path):
    update(result(ONES), settings)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert column(path) == ONES


def test_a_file_in_place_of_the_folder_is_found_before_the_run(settings):
    settings.snapshot_dir.touch()
    with pytest.raises(UsageError, match="--mb-snapshot-dir"):
        check_baseline("tiny", "store", replace(settings, update=True))


@st.composite
def any_run(draw):
    values = st.lists(st.sampled_from([0, 1 / 3, 1]), min_size=4, max_size=4)
    run = result(
        draw(values),
        also=draw(st.none() | st.fixed_dictionaries({TEST: values})),
        right=draw(st.none() | values),
        retrieval=draw(st.sampled_from([{"k": 30}, {"k": 30}, {"k": 5}])),
        deterministic=draw(st.booleans()),
    )
    if run.answers is not None:
        run = replace(run, answers={"judge": draw(st.sampled_from("ab"))})
    if (run.answers is not None or TEST not in run.gated) and draw(st.booleans()):
        run = replace(run, answer_metrics=frozenset({"accuracy", TEST}))
    return selection(run, *draw(st.sampled_from([(0, 2), (1, 4), (3, 4)]))) if draw(st.booleans()) else run


@given(st.lists(any_run(), min_size=2, max_size=8))
def test_after_any_updates_the_last_run_passes_against_a_readable_baseline(history):
    settings, baseline = GateSettings(Path(), fail_on=frozenset({"no-baseline", "inconclusive"})), None
    for run in history:
        if baseline is None or not obstacles(run, baseline):
            baseline = decode(encode(updated(run, baseline, settings)), "x")
            verdict = against(run, baseline, settings)
            assert (verdict.verdict, {f.delta for f in verdict.findings}) == ("pass", {0})


def test_what_would_not_read_back_is_not_written(settings, path):
    update(result(ONES), settings)
    with pytest.raises(UsageError, match="line of 'q000'"):
        update(result([1e300] * 8), settings)
    assert column(path) == ONES
