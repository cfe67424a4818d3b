from datetime import datetime

import pytest

from pytest_memorybench.datasets.beam import ABOUT
from pytest_memorybench.support.errors import UsageError
from tests.datasets.samples import beam, beam_chat, beam_questions, histories, opened, questions, write


def test_a_chat(tmp_path):
    [history] = histories(opened("beam", beam(tmp_path / "100K" / "7")))
    assert [(session.time, [turn.text for turn in session.turns]) for session in history.sessions] == [
        (datetime(2024, 3, 15), ["I drew a map.", "Noted.", "Ink", "Noted."]),
        (datetime(2024, 4, 5), ["I framed it.", "Noted."]),
    ]
    assert [(q.id, q.answer, q.answerable, q.grading, q.checklist, q.evidence) for q in history.questions] == [
        ("100k-7-abstention-0", "Not said.", False, "checklist", ("declines",), ()),
        ("100k-7-event-ordering-0", "Map, frame", True, "ordering", ("map", "frame"), ("m0", "m2", "m4")),
        ("100k-7-summarization-0", "A map.", True, "checklist", ("map",), ("m4", "m0")),
    ]


def test_nothing_of_the_generators_plan_is_ingested(tmp_path):
    chat = beam_chat()
    chat[0]["turns"][0][0]["content"] = "I drew a map. ->-> 3,4) Hobby Labels: will repot the fern on 2 June\nand more"
    write(beam(tmp_path) / "chat.json", chat)
    assert histories(opened("beam", tmp_path))[0].sessions[0].turns[0].text == "I drew a map."


def test_every_file_of_the_two_smaller_tiers_has_a_pinned_hash():
    unpinned = {tier: sum(not pin.sha256 for pin in ABOUT.pins(tier)) for tier in (None, "500k", "1m", "10m")}
    assert unpinned == {None: 0, "500k": 0, "1m": 26, "10m": 10}


def test_a_tier_is_picked_from_a_folder_of_several(tmp_path):
    for folder in ("100K/10", "100K/2", "10M/1", "10M/1/plan-0"):
        beam(tmp_path / folder)
    write(tmp_path / "10M/1/chat.json", [{f"plan-{n}": [batch]} for n, batch in enumerate(beam_chat(), 1)])
    small, large = opened("beam", tmp_path), opened("beam", tmp_path, variant="10M")
    assert (list(small.sizes), list(large.sizes)) == (["100k-2", "100k-10"], ["10m-1"])
    assert large.load("10m-1").sessions == small.load("100k-2").sessions
    with pytest.raises(UsageError, match=r"no chat\.json of the 1m tier"):
        opened("beam", tmp_path, variant="1m")


def test_a_chat_without_its_questions(tmp_path):
    with pytest.raises(UsageError, match=r"has no questions.*probing_questions\.json"):
        opened("beam", write(tmp_path / "chat.json", beam_chat()))


@pytest.mark.needs("pyarrow")
def test_parquet_reads_like_json_and_runs_no_code(tmp_path):
    import pyarrow.parquet

    def parquet(literal):
        chat = [[message for exchange in batch["turns"] for message in exchange] for batch in beam_chat()]
        table = pyarrow.Table.from_pylist([{"conversation_id": "7", "chat": chat, "probing_questions": literal}])
        pyarrow.parquet.write_table(table, tmp_path / "beam.parquet")
        return opened("beam", tmp_path / "beam.parquet")

    assert parquet(repr(beam_questions())).data_hash == opened("beam", beam(tmp_path / "100K" / "7")).data_hash
    with pytest.raises(UsageError, match="probing_questions: it is not a Python literal"):
        parquet("dict(abstention=[])")


def test_the_real_chats(real_data):
    dataset = opened("beam", real_data("beam/100K"))
    chats = [dataset.load(f"100k-{number}") for number in (1, 9, 13)]
    assert [(len(chat.sessions), len(chat.questions)) for chat in chats] == [(3, 20), (5, 20), (5, 20)]
    assert not any("->->" in turn.text for chat in chats for session in chat.sessions for turn in session.turns)
    assert sum(not question.evidence for chat in chats for question in chat.questions) == 7
    assert all(question.checklist and question.answer for question in questions(dataset))
