"""What a sound file means, however it was saved."""

import csv
import gzip
import io
import json
import re
import unicodedata
from dataclasses import replace
from datetime import datetime

import pytest

from pytest_memorybench import Turn
from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from tests.own_data.support import FIXTURES, FORMATS, custom, example, histories, saved

ROWS = list(csv.reader(io.StringIO(example("csv"))))


def table(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def with_dates(*dates):
    text = table(quoting=csv.QUOTE_ALL)
    for old, new in zip(("2024-03-04 09:30", "2024-04-18 16:05", "2024-05-02 11:00"), dates, strict=True):
        text = text.replace(old, new)
    return text


def only_history(folder, content, **options):
    (history,) = histories(custom(saved(folder, content), **options))
    return history


@pytest.fixture(scope="module")
def clean():
    return custom(FIXTURES / "example.yaml")


@pytest.mark.parametrize("suffix", FORMATS)
def test_the_examples_say_the_same(suffix, clean):
    dataset = custom(FIXTURES / f"example.{suffix}")
    rosa, omar = histories(dataset)
    assert (dataset.label, dataset.data_hash, dataset.shareable) == ("custom-example", clean.data_hash, False)
    assert [session.time for session in rosa.sessions] == [datetime(2024, 3, 4, 9, 30), datetime(2024, 4, 18, 16, 5)]
    assert rosa.sessions[1].turns[0] == Turn("r4", "Rosa", "user", "We opened a second shop in Braga yesterday.")
    assert rosa.sessions[1].turns[1].role == "assistant"
    assert [(q.id, q.answer, q.evidence, q.in_overall) for q in rosa.questions + omar.questions] == [
        ("rosa-q000", "Inês", ("r3",), True),
        ("rosa-q001", "29", ("r2",), True),
        ("rosa-q002", "Porto, Braga", ("r1", "r4"), True),
        ("omar-q000", "by text", (), True),
        ("omar-q001", None, (), False),
    ]


SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "empty-lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
    "no-break-spaces": lambda text: text.replace(" ", "\xa0"),
    "gzip": lambda text: gzip.compress(text.encode("utf-8")),
    "fenced": lambda text: f"```text\n{text}```\n",
    "upper-case-names": lambda text: re.sub(
        r"\b(questions?|evidence|billing|Assistant)\b", lambda w: w[0].upper(), text
    ),
}


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("way", SAVED_AS)
def test_the_way_of_saving_and_the_file_name_do_not_matter(suffix, way, tmp_path, clean):
    assert custom(saved(tmp_path, SAVED_AS[way](example(suffix)))).data_hash == clean.data_hash


TURNS, QUESTIONS = ([row for row in ROWS if row[column]] for column in (5, 6))
SAME_CONTENT = {
    "semicolons": "sep=;\n" + table(delimiter=";"),
    "tabs": table(delimiter="\t"),
    "title-and-footer": table([["Export: support, March"], [], *ROWS, [""] * 11, ["Printed on Monday"]]),
    "empty-columns": table([["", *row, "", ""] for row in ROWS]),
    "columns-reversed": table([row[::-1] for row in ROWS]),
    "column-of-notes": table([[*row, "Reviewed by"] for row in ROWS]),
    "header-repeated": table([*ROWS[:4], ROWS[0], *ROWS[4:]]),
    "two-tables": table([row[:6] for row in TURNS] + [[]] + [row[:1] + row[6:] for row in QUESTIONS]),
    "na-for-empty": table([[cell or "NA" for cell in row] for row in ROWS[:-1]] + ROWS[-1:]),
    "sessions-by-day": table([row[:1] + row[2:] for row in ROWS]),
    "merged-cells": table([*ROWS[:2], [ROWS[2][0], "", "", *ROWS[2][3:]], *ROWS[3:]]),
    "numbers-as-floats": table().replace("rosa,1,", "rosa,1.0,", 1),
    "autocorrected-name": table().replace("rosa,1,", "Rosa.,1,", 1),
    "dates-in-words": with_dates("9:30 am on 4 March, 2024", "Thu, April 18th 2024 4:05 PM", "2-May-24 11:00"),
    "dates-day-first": with_dates("04.03.2024 09:30", "18.04.2024 16:05", "02.05.2024 11:00"),
    "dates-month-first": with_dates("3/4/2024 9:30", "4/18/2024 16:05", "5/2/2024 11:00"),
    "dates-as-numbers": with_dates("45355.3958333", "1713456300", "20240502T110000Z"),
    "dates-with-zones": with_dates("2024-03-04T10:30:00+01:00", "2024-04-18T16:05:00.000Z", "2024/05/02 11:00"),
    "json-number-as-text": example("json").replace('"answer": 29', '"answer": "29"'),
    "json-comments": "// ours\n" + example("json").replace('"billing"}', '"billing", /* "x" */}'),
    "json-bare-list": json.dumps(json.loads(example("json"))["conversations"]),
    "json-a-conversation-a-line": "\n".join(map(json.dumps, json.loads(example("json"))["conversations"])),
    "json-list-of-rows": "[" + ",".join(example("jsonl").splitlines()) + "]",
    "yaml-one-object-for-a-list": example("yaml").replace("      - date: 2024-05", "        date: 2024-05"),
    "yaml-aliases": example("yaml").replace("billing", "&b BILLING", 1).replace("billing", "*b"),
    "yaml-merge": example("yaml").replace("category: account", "<<: {category: account, answer: other}"),
}


@pytest.mark.parametrize("way", SAME_CONTENT)
def test_another_arrangement_is_the_same_dataset(way, tmp_path, clean):
    assert custom(saved(tmp_path, SAME_CONTENT[way])).data_hash == clean.data_hash


def test_an_edited_answer_is_another_dataset_and_a_sample_is_not(tmp_path, clean):
    assert custom(saved(tmp_path, example("csv").replace("by text", "by post"))).data_hash != clean.data_hash
    sample = open_dataset(DatasetRequest("custom", FIXTURES / "example.yaml", sample=2))
    assert (sample.label, sample.data_hash, len(sample.index)) == (clean.label, clean.data_hash, 2)


def test_locomos_layout_reads_as_its_own_loader_reads_it():
    ours, theirs = custom(FIXTURES / "smoke.json"), open_dataset(DatasetRequest("smoke"))
    assert (ours.data_hash, ours.rules) == (theirs.data_hash, theirs.rules)


def test_the_real_locomo_reads_alike_once_its_three_dangling_citations_are_gone(real_data, tmp_path):
    path = real_data("locomo/locomo10.json")
    samples = json.loads(path.read_text(encoding="utf-8"))
    for sample, question, cited in ((3, 58, "D10:19"), (3, 88, "D"), (6, 38, "D4:36")):
        samples[sample]["qa"][question]["evidence"].remove(cited)
    ours = histories(custom(saved(tmp_path, json.dumps(samples))))
    for mine, theirs in zip(ours, histories(open_dataset(DatasetRequest("locomo", path))), strict=True):
        assert mine.questions == tuple(replace(question, tags=()) for question in theirs.questions)
        assert [[t.id for t in s.turns] for s in mine.sessions] == [[t.id for t in s.turns] for s in theirs.sessions]


@pytest.mark.parametrize("typed", ["no", "1.10", "007", "2024-03-04", "12:30", "1e3", "0x1F", "on"])
def test_yaml_keeps_what_was_typed(typed, tmp_path):
    history = only_history(tmp_path, f"turns: {{role: user, text: hi}}\nquestions:\n  question: Q\n  answer: {typed}")
    assert history.questions[0].answer == typed


def test_json_keeps_a_number_as_it_was_typed(tmp_path):
    text = '{"turns": {"role": "user", "text": "hi"}, "questions": {"question": "Q", "answer": 1.10}}'
    assert only_history(tmp_path, text).questions[0].answer == "1.10"


@pytest.mark.parametrize(
    ("evidence", "expected"),
    [
        ([1, "3"], ("1", "3")),
        ("3; 1,3", ("3", "1")),
        ("['1', '2']", ("1", "2")),
        ("[]", ()),
        (3.0, ("3",)),
        ("ROOM  2", ("1",)),
        ("It’s  free", ("2",)),
        ('"free" “Paris”', ("2", "3")),
        ("['room 2', 'to Paris']", ("1", "3")),
        ("in room 2; 3", ("1", "3")),
        ("Bo: Thank you", ("4",)),
        ("Thank you", ("4",)),
        ("東京", ("5",)),
    ],
    ids=repr,
)
def test_evidence_by_id_or_excerpt(evidence, expected, tmp_path):
    texts = ["I am in room 2.", "It's free, like room 22.", "Thank you, off to Paris.", "Thank you", "私は東京にいる"]
    turns = [{"id": n, "speaker": "Bo" if n == 4 else "Al", "text": text} for n, text in enumerate(texts, 1)]
    content = json.dumps({"turns": turns, "questions": [{"question": "Q", "answer": "A", "evidence": evidence}]})
    assert only_history(tmp_path, content).questions[0].evidence == expected


def test_what_is_listed_newest_first_is_ingested_oldest_first(tmp_path):
    rows = ["Date,Time,Role,Content", "2024-02-01,9:00,user,c", "2024-01-01,10:05,AI,b", "2024-01-01,10:00,user,a"]
    history = only_history(tmp_path, "\n".join([*rows, "question,answer", "Q,A"]))
    assert [[turn.text for turn in session.turns] for session in history.sessions] == [["a", "b"], ["c"]]
    assert history.sessions[0].time == datetime(2024, 1, 1, 10, 0)


@pytest.mark.parametrize(
    ("written", "order", "day"),
    [("03/04/2024", "dmy", (2024, 4, 3)), ("03/04/2024", "MDY", (2024, 3, 4)), ("03/04/24", "ymd", (2003, 4, 24))],
)
def test_the_option_settles_a_date_and_shows_in_the_label(written, order, day, tmp_path):
    dataset = custom(saved(tmp_path, with_dates("2000-01-01", "2000-01-02", written)), date_order=order)
    assert dataset.load("omar").sessions[0].time == datetime(*day)
    assert dataset.label == f"custom-team-date_order-{order.lower()}"


def test_an_option_that_decides_nothing_leaves_the_label_alone(clean):
    assert custom(FIXTURES / "example.csv", date_order="dmy").label == clean.label


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16-be"])
def test_a_file_in_a_named_encoding_is_the_same_dataset(suffix, encoding, tmp_path, clean):
    dataset = custom(saved(tmp_path, example(suffix).encode(encoding)), encoding=encoding)
    assert (dataset.label, dataset.data_hash, dataset.warnings) == ("custom-team", clean.data_hash, ())


def test_a_named_encoding(tmp_path):
    content = "role,text,question,answer\nuser,Я живу в Киеве,,\n,,Где?,Киев".encode("cp1251")
    assert only_history(tmp_path, content, encoding="cp1251").questions[0].answer == "Киев"


def test_a_long_cell_with_line_breaks_and_quotes(tmp_path):
    text = 'He said "no",\nthen\u2028left. ' * 10_000
    limit = csv.field_size_limit()
    rows = [["role", "text", "question", "answer"], ["user", text], ["", "", "Q", "NULL"]]
    history = only_history(tmp_path, table(rows))
    assert (history.sessions[0].turns[0].text, history.questions[0].answer) == (text.strip(), "NULL")
    assert csv.field_size_limit() == limit
