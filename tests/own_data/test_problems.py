"""A broken or ambiguous file gets its place and its cause, from a run and from `memorybench validate`."""

import gzip
import json

import pytest

from pytest_memorybench.cli.main import main
from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.custom import decoding
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.support.errors import UsageError
from tests.own_data.support import FIXTURES, custom, example, saved

CSV, JSON, JSONL, YAML = (example(suffix) for suffix in ("csv", "json", "jsonl", "yaml"))
BOMB = "turns: &a0 [x, x]\n" + "".join(f"k{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))

BROKEN = {
    "ambiguous-date": (CSV.replace("2024-03-04", "03/04/2024"), "line 2: the date '03/04/2024 09:30' is ambiguous"),
    "both-orders": (
        CSV.replace("2024-03-04", "03/04/2024").replace("2024-04-18", "18/04/2024").replace("2024-05-02", "05/22/2024"),
        "line 2: .* date_order=dmy",
    ),
    "short-year": (CSV.replace("2024-04-18", "18/04/24"), "line 5: .* ambiguous"),
    "no-such-day": (YAML.replace("2024-03-04", "2024-02-30"), "line 4: cannot read the date"),
    "unknown-id": (CSV.replace("r1 r4", "r1 r9"), "line 9: the evidence 'r9' is not the id"),
    "id-that-is-in-a-text": (CSV.replace(",r3,billing", ",29,billing"), "line 7: the evidence '29' is not the id"),
    "id-of-another-conversation": (JSON.replace('"evidence": "r3"', '"evidence": "o1"'), r"questions\[0\]: .*'o1'"),
    "unknown-excerpt": (CSV.replace(",It costs 29", ",It costs 2"), "line 8: .* nor part of a turn"),
    "excerpt-twice": (CSV.replace("r1 r4", "works offline"), r"line 9: .* several turns \('r1', 'r2'\)"),
    "turn-id-twice": (CSV.replace(",r5,", ",r2,"), r"line 6: the turn id 'r2' is already used \(line 3\)"),
    "conversation-twice": (YAML.replace("id: omar", "id: rosa"), "line 26: the conversation id 'rosa' is already"),
    "misspelt-field": (YAML.replace("evidence: r3", "evidance: r3"), "line 14: 'evidance' .* Did you mean 'evidence'"),
    "key-twice": (JSON.replace('"answer": 29', '"answer": 29, "Answer": 30'), "'answer' is given again as 'Answer'"),
    "no-answer": (CSV.replace(",by text,", ",,"), "line 13: the question has no answer"),
    "no-speaker": (CSV.replace(",Omar,My", ",,My"), "line 10: the turn does not say who speaks"),
    "no-session": (CSV.replace("omar,1,", "omar,,", 1), "line 10: it does not say which session"),
    "no-conversation": (CSV.replace("omar,,", ",,", 1), "line 13: it does not say which conversation"),
    "misspelt-conversation": (CSV.replace("omar,,", "omra,,", 1), "line 13: .*'omra' has questions but no turns"),
    "system-role": (JSONL.replace('"speaker": "Rosa"', '"role": "system"', 1), "line 1: the role 'system'"),
    "maybe": (YAML.replace("answerable: no", "answerable: maybe"), "must be yes or no"),
    "overall": (CSV.replace("account", "Overall"), "line 9: 'overall' is the name of the total"),
    "formula-error": (CSV.replace("by text", "#REF!"), "line 13: 'answer' holds the spreadsheet error #REF!"),
    "comma-in-cell": (CSV.replace("stopped working", "stopped, working"), "line 10: it has both"),
    "extra-cell": (CSV.replace("billing,no", "billing,no,x"), "line 14: 'x' is beyond the last named column"),
    "open-quote": (CSV.replace('Inês."', "Inês."), "line 4: the quotes in this row"),
    "cut-json": (JSON[:300], r"line \d+, column \d+: this is not valid JSON"),
    "cut-json-line": (JSONL.replace('"r4"', '"r4', 1), r"line 4, column \d+: this is not valid JSON"),
    "yaml-tab": (YAML.replace("    sessions", "\tsessions", 1), "line 3, column 1: this is not valid YAML"),
    "yaml-comma": (YAML.replace('"Good. Please', "Good. Please").replace('Inês."', "Inês."), "line 8: a comma cuts"),
    "yaml-hash": (YAML.replace("answer: by text", "answer: order #12"), "line 35: YAML drops what follows 'order'"),
    "yaml-tag": (YAML.replace("by text", "!!python/object/apply:print [x]"), "line 35: the tag .* is not read"),
    "yaml-bomb": (BOMB, "aliases make the content over 10 times"),
    "yaml-cycle": ("turns: &a [*a]", "no earlier anchor"),
    "deep-json": ("[" * 100_000, "nested more than 32"),
    "deep-yaml": ("turns: " + "[" * 100 + "]" * 100, "nested more than 32"),
    "very-deep-yaml": ("turns: " + "[" * 100_000, "nest"),
    "wrong-shape": ('{"turns": ["hello"], "questions": []}', r"turns\[0\]: expected an object"),
    "misplaced-questions": (
        YAML.replace("    questions", "        questions", 1),
        "line 14: 'question' does not belong",
    ),
    "newer-format": ("format: 2\n" + YAML, "Upgrade pytest-memorybench"),
    "header-only": (CSV.splitlines()[0], "it holds no questions"),
    "prose": ("Dear team,\nhere is the data.", "this is not JSON, YAML"),
    "empty": (" \n", "it is empty"),
    "workbook": (b"PK\x03\x04...", "Save it as .xlsx or CSV"),
    "no-known-encoding": (CSV.encode("utf-8") + b"\x81\x8d\x90", "is not UTF-8: .* --mb-data-option encoding="),
    "cut-gzip": (gzip.compress(CSV.encode("utf-8"))[:90], "cannot be unpacked"),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_fault_is_named_with_its_file_and_place(fault, tmp_path):
    content, expected = BROKEN[fault]
    with pytest.raises(UsageError, match=rf"team\.txt.*{expected}"):
        custom(saved(tmp_path, content))


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_BYTES", 2**20)
    with pytest.raises(UsageError, match="more than 1 MiB, the limit"):
        custom(saved(tmp_path, gzip.compress(b" " * 2**21)))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"date_order": "uk"}, "Known: dmy, mdy, ymd"),
        ({"encoding": "klingon"}, "no encoding 'klingon'"),
        ({"date_order": "mdy"}, "line 5: '18/04/2024 16:05' is no date in the order mdy"),
    ],
)
def test_a_wrong_option(options, expected, tmp_path):
    with pytest.raises(UsageError, match=expected):
        custom(saved(tmp_path, CSV.replace("2024-04-18", "18/04/2024")), **options)


def test_custom_without_a_file():
    with pytest.raises(UsageError, match="--mb-data FILE"):
        open_dataset(DatasetRequest("custom"))


def test_validate_lists_every_problem_in_order_and_a_run_the_first_ten(tmp_path, capsys):
    questions = [json.dumps({"question": "Q", "answer": "A", "evidence": f"t{n}"}) for n in range(11)]
    path = saved(tmp_path, "\n".join(['{"role": "user", "text": "hi"}', *questions, '{"question": ', '{"text": "x"}']))
    assert main(["validate", str(path)]) == 4
    *problems, total = capsys.readouterr().out.splitlines()
    assert [int(line.split(", line ")[1].replace(",", ":").split(":")[0]) for line in problems] == list(range(2, 15))
    assert total == "Found 13 problems."
    with pytest.raises(UsageError, match=r"There are 3 more\. `memorybench validate"):
        custom(path)


def test_validate_says_how_a_sound_file_was_read(capsys):
    assert main(["validate", str(FIXTURES / "example.jsonl")]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "Read as JSON Lines: conversations 2 sessions 3, from 2024-03-04 to 2024-05-02 turns 8" in printed
    assert "questions 5 (3 with evidence, 1 unanswerable) categories account 2, billing 3" in printed


def test_validate_takes_options_and_notes_what_it_assumed(tmp_path, capsys):
    text = JSONL.replace("2024-03-04", "03/04/2024").replace('"id": "r1"', '"id": "r1", "mood": "calm"')
    options = ["--data-option", "date_order=dmy", "--data-option", "encoding=cp1252"]
    assert main(["validate", str(saved(tmp_path, text.encode("cp1252"))), *options]) == 0
    printed = capsys.readouterr().out
    assert all(part in printed for part in ("'mood' is not a field", "from 2024-04-03"))


def test_validate_without_the_file(tmp_path, capsys):
    assert main(["validate", str(tmp_path / "gone.csv")]) == 4
    assert "does not exist" in capsys.readouterr().err
