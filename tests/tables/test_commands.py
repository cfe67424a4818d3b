"""Every command takes a table in the same forms, and `validate` names what a spreadsheet has spoiled."""

import csv
import io
import json
from datetime import datetime

import pytest

from pytest_memorybench.cli.main import main
from pytest_memorybench.datasets.answer_files import read_answers
from pytest_memorybench.datasets.answer_files.matching import Questions
from pytest_memorybench.scoring.judges.audit.cases import read_cases
from pytest_memorybench.store_audit.reading import read_export
from pytest_memorybench.support.errors import UsageError
from tests.own_data.support import FIXTURES, custom, example, saved
from tests.tables.support import delimited, workbook

OWN = list(csv.reader(io.StringIO(example("csv"))))
EXAMPLE = FIXTURES / "example.yaml"


def titled(rows):
    return [["Export, May; final"], [], *rows, [], ["Printed on Monday"]]


def shouted(rows):
    return [[f" {name.upper().replace('_', ' ')} " for name in rows[0]], *rows[1:]]


FORMS = {
    "commas": lambda path, rows: delimited(path / "t.csv", rows),
    "semicolons, titled": lambda path, rows: delimited(path / "t.csv", titled(rows), ";"),
    "tabs, in capitals": lambda path, rows: delimited(path / "t.tsv", shouted(rows), "\t"),
    "bars, header repeated": lambda path, rows: delimited(path / "t.txt", [*rows[:2], rows[0], *rows[2:]], "|"),
    "workbook": lambda path, rows: workbook(path / "t.xlsx", rows),
    "workbook, indented": lambda path, rows: workbook(path / "t.xlsx", [["", *row] for row in titled(shouted(rows))]),
}


@pytest.fixture(params=FORMS)
def write(request, tmp_path):
    return lambda rows: FORMS[request.param](tmp_path, rows)


def test_own_data(write):
    assert custom(write(OWN)).data_hash == custom(EXAMPLE).data_hash


def test_labelled_answers(write):
    rows = [["kind", "question", "gold", "answer", "correct"], ["a", "Where?", "Oslo", "Oslo, Norway", "true"]]
    cases = read_cases(write([*rows, ["b", "Which grade?", "N/A", "-", "no"]]))
    assert [(case.question.answer, case.reply, case.correct) for case in cases] == [
        ("Oslo", "Oslo, Norway", True),
        ("N/A", "-", False),
    ]


def test_results(write):
    rows = [
        ["question_id", "answer", "memory_response", "llm_score", "memories"],
        ["rosa-q000", "Inês", "Madrid, Spain", "0", "['Rosa has a partner', 'Rosa runs a café']"],
        ["rosa-q001", "29", "N/A", "1.00E+00", '[{"memory": "It costs 29 euros"}]'],
        ["Total", "", "", "0.5"],
    ]
    answers = read_answers(write(rows), Questions(custom(EXAMPLE))).answers
    assert {name: (a.reply, a.correct, [memory.text for memory in a.memories]) for name, a in answers.items()} == {
        "rosa-q000": ("Madrid, Spain", False, ["Rosa has a partner", "Rosa runs a café"]),
        "rosa-q001": ("N/A", True, ["It costs 29 euros"]),
    }


def test_a_stores_export(write):
    export = read_export(write([["user_id", "memory"], ["ann", "Tea, no milk"], ["bo", "A cat"]]), None, bool)
    assert [(memory.user, memory.text) for memory in export.memories] == [("ann", "Tea, no milk"), ("bo", "A cat")]


def test_score_names_a_result_after_its_workbook(tmp_path, capsys):
    path = workbook(tmp_path / "acme.xlsx", [["ID", "Response"], ["rosa-q000", "Madrid"], ["rosa-q001", 29]])
    arguments = ["--dataset=custom", f"--data={EXAMPLE}", f"--out={tmp_path / 'out'}", "--similarity=off"]
    assert main(["score", str(path), *arguments]) == 0
    printed = capsys.readouterr().out
    assert "acme is a selection" in printed and "0.500" in printed


def test_turns_and_questions_on_sheets_of_their_own_with_real_dates_and_numbers(tmp_path):
    turns = [[r[0], int(r[1]), (datetime.fromisoformat(r[2]), "d/m/yy"), *r[3:6]] for r in OWN[1:] if r[5]]
    questions = [[row[0], *(29 if cell == "29" else cell for cell in row[6:])] for row in OWN if row[6]]
    path = workbook(tmp_path / "t.xlsx", Turns=[OWN[0][:6], *turns], Questions=questions)
    assert custom(path).data_hash == custom(EXAMPLE).data_hash


def test_sheets_that_may_each_be_a_conversation_are_not_joined(tmp_path):
    rows = [["speaker", "text", "question", "answer"], ["Al", "Hi"], ["", "", "Q", "A"]]
    with pytest.raises(UsageError, match="'Al' and 'Bo' hold turns, and may be one conversation or two"):
        custom(workbook(tmp_path / "t.xlsx", Al=rows, Bo=rows))


def validated(tmp_path, capsys, said, question, key):
    rows = [["speaker", "text", "question", "answer"], ["Kim", said], ["", "", question, key]]
    return main(["validate", str(delimited(tmp_path / "t.csv", rows))]), capsys.readouterr().out


@pytest.mark.parametrize(
    ("said", "question", "key", "code", "named"),
    [
        ("I move next Sunday.", "When does Kim move?", "45424", 4, "the date 2024-05-12"),
        ("Ich ziehe am 12.05.2024 um.", "Der Tag des Umzugs?", "45424", 4, "the date 2024-05-12"),
        ("My card is 1234 5678 9012 3456.", "Which card?", "1.23457E+15", 4, "1234567890123456, as a"),
        ("See the photo.", "Which card?", "1,23457E+15", 4, "a long number"),
        ("My card is 1234567890123456.", "Which card?", "1234567890123450", 4, "keeps 15 digits"),
        ("We won 3-1.", "What was the score?", "03-Jan", 4, "3-1, which a spreadsheet takes for a date"),
        ("At half past nine.", "What time is the call?", "0.395833333", 4, "the time 9:30"),
        ("I live in 02134.", "Which zip code?", "2134", 0, "02134, whose leading zero"),
        ("I got 15% off.", "Which discount?", "0.15", 0, "15%, as a spreadsheet stores it"),
    ],
)
def test_a_spoiled_key_is_named(said, question, key, code, named, tmp_path, capsys):
    result, printed = validated(tmp_path, capsys, said, question, key)
    assert result == code and f"line 3: the answer '{key}' looks like" in printed and named in printed


@pytest.mark.parametrize(
    ("said", "question", "key"),
    [
        ("I live in Dayton, 45424.", "When Kim moved, where to?", "45424"),
        ("On 12 May I paid $45,424.", "What did Kim pay?", "45424"),
        ("I walked 45000 steps on 12 May, then 424.", "How many steps by that date?", "45424"),
        ("I earn 45k.", "What did Kim earn when she moved?", "45000"),
        ("The constant is 6.02214E+23.", "Which constant?", "6.02214E+23"),
        ("We won 3-1 on the third of January.", "When did they win?", "3 Jan"),
        ("It was in 2019, on 07 May.", "When?", "2019"),
        ("Half a litre.", "How much?", "0.5"),
    ],
)
def test_a_key_that_only_resembles_one_passes(said, question, key, tmp_path, capsys):
    code, printed = validated(tmp_path, capsys, said, question, key)
    assert code == 0 and "looks like" not in printed


def test_a_spoiled_key_among_labelled_answers_is_refused(tmp_path):
    rows = [["question", "gold", "answer", "correct"], ["When?", "45424", "12 May 2024", "true"]]
    with pytest.raises(UsageError, match=r"line 2: .* the date 2024-05-12"):
        read_cases(delimited(tmp_path / "t.csv", rows))


TURN = {"speaker": "Pat", "clean_text": "I grow leeks.", "dia_id": "D1:1"}
QA = [{"question": "What?", "answer": "leeks", "evidence": ["D1:1"]}] * 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([{"session_1": [TURN], "session_1_date_time": "21.06.2024", "qa": QA}] * 2, "numbered sessions stand beside"),
        ({"conversation": {"session_1": [TURN] * 3}, "qa": QA}, "only fields such as 'speaker', 'clean_text'"),
        ([{"title": "Leeks", "mapping": {}}] * 30, "only fields such as 'title', 'mapping'"),
    ],
)
def test_an_unknown_layout_gets_one_message(content, cause, tmp_path, capsys):
    assert main(["validate", str(saved(tmp_path, json.dumps(content)))]) == 4
    message, total = capsys.readouterr().out.splitlines()
    assert "it is in no known layout" in message and cause in message and total == "Found 1 problem."
