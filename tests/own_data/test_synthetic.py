import hashlib
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from pytest_memorybench.datasets.base import DatasetRequest, Entry
from pytest_memorybench.datasets.outline import outline
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.datasets.synthetic import ABOUT
from pytest_memorybench.datasets.synthetic.wording import phrases
from pytest_memorybench.providers.bm25 import Bm25
from pytest_memorybench.providers.plain import Recent
from pytest_memorybench.support.errors import UsageError
from tests.own_data.support import histories, recall_at_10, synthetic, turns_of

# A change to either makes every baseline incomparable. If it is meant, raise GENERATOR_VERSION.
DATA_HASH = "529878155386c34f52c11720ba885deea302d29f5051d9bd92a96f099f07fdb2"
TEXT_HASH = "f3610e409c599724115976ed31610581f08e87c4cbeb68ebd55dfa8a689c319b"


def text_hash():
    digests = [outline(history, "").digest for history in histories(synthetic())]
    digests.append(outline(synthetic(seed=5, sessions=600).load("syn-02"), "").digest)
    return hashlib.sha256("".join(digests).encode("ascii")).hexdigest()


def test_the_same_seed_gives_the_same_bytes():
    assert (synthetic().data_hash, text_hash()) == (DATA_HASH, TEXT_HASH)


def test_the_bytes_do_not_depend_on_hash_order_locale_or_time_zone():
    hostile = {"PYTHONHASHSEED": "99", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "TZ": "NZ"}
    code = f"from {__name__} import text_hash; print(text_hash())"
    root = Path(__file__).parents[2]
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | hostile, cwd=root)
    assert printed.decode("ascii").strip() == TEXT_HASH


def test_the_index_and_sizes_agree_with_the_histories():
    dataset = synthetic()
    loaded = histories(dataset)
    questions = [question for history in loaded for question in history.questions]
    assert dataset.index == tuple(Entry(q.id, q.history, q.category) for q in questions)
    assert dict(dataset.sizes) == {h.id: sum(len(turn.text) for turn in turns_of(h).values()) for h in loaded}
    assert (len(loaded), dataset.total, sum(q.in_overall for q in questions)) == (10, ABOUT.questions, 320)


def test_options_make_another_dataset_and_a_sample_does_not():
    default = synthetic()
    others = [synthetic(seed=7), synthetic(sessions=20), synthetic(histories=3)]
    assert [other.label for other in others] == ["synthetic-seed-7", "synthetic-sessions-20", "synthetic-histories-3"]
    assert len({dataset.data_hash for dataset in (default, *others)}) == 4
    sample = open_dataset(DatasetRequest("synthetic", sample=7, seed=3))
    for same in (sample, synthetic(seed=0, sessions="100")):
        assert (same.label, same.data_hash) == ("synthetic", default.data_hash)
    assert len({entry.category for entry in sample.index}) == 7


def test_every_size_is_asked_the_same_questions():
    short, long = (synthetic(sessions=sessions).load("syn-01") for sessions in (10, 10_000))
    assert (len(short.sessions), len(long.sessions)) == (10, 10_000)
    assert [question.text for question in short.questions] == [question.text for question in long.questions]
    times = [session.time for session in long.sessions]
    assert times == sorted(set(times))
    words = Counter(re.findall(r"\w+", " ".join(turn.text for turn in turns_of(long).values()).lower()))
    assert {words[q.answer.lower()] for q in long.questions if q.answerable and q.category != "temporal"} == {1}


def test_a_history_is_generated_only_when_it_is_loaded(monkeypatch):
    from pytest_memorybench.datasets import synthetic as module

    lengths, generate = [], module.generate
    monkeypatch.setattr(module, "generate", lambda *given: lengths.append(given[2]) or generate(*given))
    assert synthetic(sessions=10_000).total == 400
    assert 10_000 not in lengths


def test_a_value_or_a_name_occurs_once_in_the_phrases():
    words = phrases()
    lists = [item["values"] for item in (*words["attributes"].values(), *words["choices"])]
    counts = Counter(re.findall(r"\w+", str(words).lower()))
    reserved = " ".join([*lists, words["first_names"], words["surnames"]]).lower().split()
    assert [word for word in reserved if counts[word] != 1] == []


def test_any_seed_has_names_and_values_enough():
    assert synthetic(histories=100, seed=2**63 - 1).total == 4000


def test_a_place_says_nothing_about_evidence():
    """Only a changed fact is bound to come late."""
    fifths, places, categories = Counter(), Counter(), set()
    for history in histories(synthetic(histories=20)):
        categories.add(history.questions[0].category)
        for question in history.questions:
            for name in question.evidence if question.category != "update" else ():
                session, turn = map(int, re.fullmatch(r"D(\d+):(\d+)", name).groups())
                fifths[(session - 1) // 20] += 1
                places[2 * ((turn - 1) // 2) + 1 < len(history.sessions[session - 1].turns) / 2] += 1
    total = sum(fifths.values())
    assert all(0.16 < fifths[fifth] / total < 0.24 for fifth in range(5))
    assert 0.4 < places[True] / total < 0.55
    assert len(categories) >= 5


def test_it_tells_providers_apart():
    assert recall_at_10(Recent, synthetic()) < 0.05
    assert 0.15 < recall_at_10(Bm25, synthetic()) < 0.7


@pytest.mark.parametrize(
    "options",
    [{"sessions": 9}, {"sessions": 10_001}, {"sessions": "many"}, {"seed": 1.5}, {"histories": True}],
    ids=str,
)
def test_a_wrong_option_gets_its_range(options):
    with pytest.raises(UsageError, match=f"option {next(iter(options))} must be a whole number from"):
        synthetic(**options)


def test_a_file_is_refused_rather_than_ignored():
    with pytest.raises(UsageError, match="use the dataset custom"):
        open_dataset(DatasetRequest("synthetic", Path(__file__)))
