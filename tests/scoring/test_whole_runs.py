"""Depths, contamination and notes, as a run shows them."""

import json
import random
import re
import shutil
from pathlib import Path

import pytest

import pytest_memorybench as mb
from benchmarks.mutations import BUGS, HARMLESS, Change, planted
from benchmarks.mutations.planting import each_turn
from benchmarks.mutations.rewriting import paraphrasing, sentences
from pytest_memorybench.cli.main import main
from pytest_memorybench.core.question import Question, ScoringRules
from pytest_memorybench.providers.keywords import KeywordIndex
from pytest_memorybench.scoring.answers import overlap_metrics
from tests.engine.conftest import here  # noqa: F401

pytestmark = pytest.mark.usefixtures("here")
CHANGES = {change.name: change for change in (*BUGS, *HARMLESS)}
# Like a server that an earlier run has filled: whatever is asked, a turn of another history comes last.
LEAKY = """
from pytest_memorybench import Memory
from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.providers.bm25 import Bm25

SMOKE = open_dataset(DatasetRequest("smoke"))
LONGEST = [
    max((turn.text for session in SMOKE.load(name).sessions for turn in session.turns), key=len) for name in SMOKE.sizes
]

class Leaky(Bm25):
    def search(self, query, k):
        return [*super().search(query, 5), *map(Memory, LONGEST)]
"""


def run(provider="bm25", dataset="smoke", **settings):
    return mb.run(dataset, provider, progress=False, **settings)


def summary(done):
    return json.loads((done.folder / "summary.json").read_bytes())["results"][0]


def ranked_rows(folder):
    rows = map(json.loads, (folder / "questions.jsonl").read_bytes().splitlines())
    return [row for row in rows if row["in_overall"] and row["evidence"]]


def mean_recall(rows, depth_of):
    found = [{turn for hit in row["retrieved"][: depth_of(row)] for turn in hit.get("evidence", ())} for row in rows]
    return sum(len(turns) / len(row["evidence"]) for turns, row in zip(found, rows, strict=True)) / len(rows)


def test_any_depth_or_budget_of_a_stored_run(capsys):
    done = mb.open_run(run(k=8).folder)
    rows = ranked_rows(done.folder)

    def fitting(row):
        return sum(sum(len(hit["text"]) for hit in row["retrieved"][:n]) <= 200 for n in range(1, 9))

    assert done.score("recall@2").value == pytest.approx(mean_recall(rows, lambda row: 2))
    assert done.score("recall@50_tokens").value == pytest.approx(mean_recall(rows, fitting))
    assert done.score("recall@2").value < done.score("recall@8").value
    with pytest.raises(mb.UsageError, match="recall@9 needs 9 results, and k is 8"):
        done.score("recall@9")

    assert main(["publish", str(done.folder), "--out", "bundles/run.zip"]) == 0
    assert main(["leaderboard", "bundles", "--metric", "recall@2"]) == 0
    assert re.search(rf"bm25 +{done.score('recall@2').value:.3f}", capsys.readouterr().out)


def test_a_run_of_the_first_release_gets_the_later_metrics():
    released = next((Path(__file__).parents[1] / "promises" / "format-1").rglob("questions.jsonl*")).parent
    done = mb.open_run(shutil.copytree(released, "released"))

    # Its store kept each turn's words, without the speaker.
    assert (done.score("text_intact").value, done.score("speaker_intact").value) == (1, 0)
    assert 0 < done.score("recall@1").value <= done.score("recall@5").value


@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("dates are lost", "date_intact"),
        ("results lose their speaker", "speaker_intact"),
        ("stop words are dropped, negations too", "text_intact"),
        ("the first two are swapped", "mrr"),
        ("results are whole JSON records", "context_chars"),
        ("each result drags its neighbour along", "context_chars"),
        ("a paraphraser without sources loses its dates", "date_intact"),
        ("times are given in another zone", None),
        ("results name no sources, and lose case and punctuation", None),
        ("a paraphraser words its results anew", None),
    ],
)
def test_the_default_gate_names_what_a_change_harmed(name, metric):
    run(planted(CHANGES[name].unchanged), update_snapshots=True)
    gate = summary(run(planted(CHANGES[name])))["gate"]

    fallen = {finding["metric"] for finding in gate["findings"] if finding["verdict"] == "regression"}
    assert gate["failed"] == bool(metric), gate["messages"]
    assert metric in fallen or not metric


@pytest.mark.parametrize("write", [sentences, each_turn(paraphrasing(1))])
def test_a_store_that_rewrites_is_not_contaminated(write):
    assert (
        run(planted(Change("rewrites", write=write)), "synthetic", histories=2, data_option={"histories": 4}).verdict
        == "no-baseline"
    )


@pytest.mark.parametrize("selection", [{}, {"sample": 1}, {"histories": 1}, {"shard": "1/3"}])
def test_contamination_fails_without_a_baseline_and_names_both_histories(project, selection):
    project.write("leaky.py", LEAKY)
    done = run("leaky.py:Leaky", **selection)
    gate = summary(done)["gate"]

    assert (done.verdict, gate["failed"]) == ("contaminated", True)
    own, other = re.search(r"of the history (\S+), .*? of the history (\S+) \(", " ".join(gate["messages"])).groups()
    assert own != other and own in {row["history"] for row in done.rows()}


def test_contamination_is_found_across_workers_and_a_test_may_name_any_depth(project):
    project.write("leaky.py", LEAKY)
    project.write(
        "test_depths.py",
        "import pytest\n\n@pytest.mark.memorybench('smoke')\ndef test_depths(retrieval):\n"
        "    if 'mrr' in retrieval.metrics:\n"
        "        if (retrieval.metrics['recall_any@2'] == 1) != (retrieval.metrics['mrr'] >= 0.5):\n"
        "            raise ValueError\n",
    )
    done = project.pytest("test_depths.py", "--provider=leaky.py:Leaky", "-n2")

    assert done.verdict == "contaminated"
    assert done.score("pass_rate:test_depths")[0] == 1


def test_notes_on_results_past_k_and_on_a_k_that_covers_the_history():
    def warnings(provider, **settings):
        return " ".join(summary(run(provider, **settings))["warnings"])

    assert "more than the 10 results asked for (up to 30)" in warnings(planted(CHANGES["k is ignored"]), k=10)
    assert "k = 500 covers every turn of 3 of 3 histories" in warnings("recent", k=500)
    assert not re.search("asked for|covers every turn|without spaces", warnings("bm25"))


@pytest.mark.parametrize(
    ("texts", "query"),
    [
        (["今天天气很好。", "我的猫叫小白。", "下周我要去上海出差。"], "你的猫叫什么名字？"),
        (["今日はいい天気です。", "私はカメラを買いました。", "来週は大阪へ行きます。"], "どんなカメラ？"),
        (["It is sunny today.", "我的猫叫小白。", "I fly on Monday."], "猫"),
        (["今天天气很好。", "我用iPhone拍照。", "下周我要去上海出差。"], "iPhone"),
    ],
)
def test_keywords_are_found_without_spaces(texts, query):
    assert KeywordIndex(texts).best(query, 1) == [1]


def test_a_chinese_text_among_english_ones_still_counts_as_one_word():
    def scores(last):
        return KeywordIndex(["We sail on Monday.", "Monday is dull, and so is Friday.", last]).scores("Monday").tolist()

    assert scores("下周我要去上海出差") == scores("zzz")


def test_an_answer_without_spaces_is_compared_by_its_characters():
    metrics = overlap_metrics(Question("q", "h", "c", "?", "上海"), "她住在上海。", ScoringRules())

    assert metrics["token_f1"] == pytest.approx(2 * 2 / (5 + 2))


def test_a_run_says_what_stays_english(project):
    turns = [{"id": "t1", "role": "user", "text": "我的猫叫小白。"}, {"id": "t2", "role": "user", "text": "今天很冷。"}]
    question = {"id": "q", "question": "我的猫叫什么？", "answer": "小白", "evidence": ["t1"]}
    project.write("chat.jsonl", json.dumps({"id": "h", "sessions": [{"turns": turns}], "questions": [question]}))
    done = run(dataset="custom", data="chat.jsonl")

    assert done.score("mrr").value == done.score("content_hit@5").value == 1
    assert "Still made for English" in " ".join(summary(done)["warnings"])


def test_a_growing_index_gives_the_scores_of_bm25s_at_every_size():
    import bm25s

    rng = random.Random(0)
    texts = [" ".join(f"w{rng.randrange(40)}" for _ in range(rng.randrange(1, 30))) for _ in range(60)]
    ours = KeywordIndex()
    for size in (20, 40, 60):
        ours.extend(texts[len(ours) : size])
        theirs = bm25s.BM25()
        theirs.index([text.split() for text in texts[:size]], show_progress=False)
        for query in texts[:10]:
            assert ours.scores(query) == pytest.approx(theirs.get_scores(query.split()), rel=1e-6)
