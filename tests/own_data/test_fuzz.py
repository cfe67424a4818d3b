"""Any file gives a dataset or a message, and what was written is what is read."""

import csv
import io
import json
import unicodedata

import pytest
import yaml
from hypothesis import example as also
from hypothesis import given
from hypothesis import strategies as st

from pytest_memorybench.datasets.custom.records import FIELDS
from pytest_memorybench.support.errors import UsageError
from tests.own_data.support import FORMATS, custom, example, histories, saved, turns_of

PIECES = st.sampled_from([*"{}[]\"',;:#&*!|>-?\\\n\t\0 é\x85\u2028", "<<: ", "---\n", "null", "9" * 5000, "1/2/03"])
KEYS = st.sampled_from([*FIELDS, "format", "session_1", "session_1_date_time", "speaker_b", ""])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | PIECES | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=5),
    max_leaves=12,
)
# The characters that the reader is documented to drop or replace are left out.
LETTERS = st.characters(exclude_categories=["Cs"], exclude_characters="\0\r\xa0\ufeff\u200b\x1a")
TEXTS = (
    st.lists(LETTERS | PIECES, max_size=12)
    .map(lambda pieces: unicodedata.normalize("NFC", "".join(pieces).replace("\0", "")).strip())
    .filter(bool)
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


def assert_sound_or_refused(path):
    try:
        loaded = histories(custom(path))
    except UsageError as error:
        assert str(error).startswith(str(path))
        return
    for history in loaded:
        turns = turns_of(history)
        assert all(turn.id and turn.speaker and turn.text for turn in turns.values())
        for question in history.questions:
            assert question.text and (question.answer or not question.answerable)
            assert set(question.evidence) <= set(turns)


@pytest.mark.parametrize("suffix", FORMATS)
@given(edits=st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 9), PIECES | st.just("")), min_size=1, max_size=4))
def test_a_damaged_example(suffix, edits, folder):
    text = example(suffix)
    for place, length, piece in edits:
        at = place % len(text)
        text = text[:at] + piece + text[at + length :]
    assert_sound_or_refused(saved(folder, text, f"team.{suffix}"))


@given(start=st.sampled_from([b"", b"\xff\xfe", b"\x1f\x8b", b"{", b"turns:", b"role,text\n"]), rest=st.binary())
def test_any_bytes(start, rest, folder):
    assert_sound_or_refused(saved(folder, start + rest))


@given(turn=st.dictionaries(KEYS, VALUES, max_size=2), question=st.dictionaries(KEYS, VALUES, max_size=2), top=VALUES)
def test_any_value_in_any_field(turn, question, top, folder):
    turns, questions = [{"role": "user", "text": "hi", **turn}], [{"question": "Q", "answer": "A", **question}]
    locomo = {"conversation": {"session_1": turns}, "qa": questions}
    for data in ({"turns": turns, "questions": questions}, turns + questions, locomo, top):
        assert_sound_or_refused(saved(folder, json.dumps(data)))


@also(text="hi\u200b\u200bho", question="Why \ue000", answer="caf\xc3\xa9")
@given(text=TEXTS, question=TEXTS.map("Why {}".format), answer=TEXTS)
def test_text_survives_every_format(text, question, answer, folder):
    rows = [{"role": "user", "text": text}, {"question": question, "answer": answer}]
    sheet = io.StringIO()
    writer = csv.DictWriter(sheet, ["role", "text", "question", "answer"])
    writer.writeheader()
    writer.writerows(rows)
    for content in (json.dumps(rows), "\n".join(map(json.dumps, rows)), yaml.safe_dump(rows), sheet.getvalue()):
        (history,) = histories(custom(saved(folder, content)))
        read = (history.sessions[0].turns[0].text, history.questions[0].text, history.questions[0].answer)
        assert read == (text, question, answer)
