"""The files that `memorybench import` reads and writes, and its refusals."""

import gzip
import json
import random
from pathlib import Path

import pytest

from pytest_memorybench.chat_logs import output
from pytest_memorybench.datasets.custom import decoding
from tests.chat_logs.support import chats, messages


def test_every_way_of_saving_gives_the_same_file(imported):
    records = chats(2, 2, 1)
    expected = imported(records, "--plant=4").path.read_bytes()
    lines = [json.dumps(record) for record in records]
    saved = [
        json.dumps(records, indent=2).encode("utf-16"),
        gzip.compress(json.dumps(records).encode()),
        "".join(f"\ufeff{line}\r\n\r\n" for line in lines).encode(),
    ]
    for content in saved:
        Path("saved.log").write_bytes(content)
        assert imported("saved.log", "--plant=4").path.read_bytes() == expected


@pytest.mark.parametrize("name", ["out.json", "out.jsonl", "new/out.yaml"])
def test_awkward_text_arrives_as_it_was_said(imported, name, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "sk-0123456789")
    said = ['a,"b"\n```\n// c', "\U0001f600 \u2028 \x85 \x1b[0m \x7f 東京", "id,text,question", "null"]

    result = imported([{"messages": messages(*said, "cut \ud83d sk-0123456789", " \u200b\0")}], out=name)

    texts = result.sessions[0]
    assert texts == [*said, "cut ? ***"]
    assert f"Warning: {name} holds your users' own text" in result.output


def test_damaged_lines_are_counted_and_the_rest_is_read(imported):
    good = [json.dumps(record) for record in chats(1, 3, 1)]
    Path("cut.jsonl").write_text("\n".join([good[0], '{"messages": [', good[1], "INFO started", good[2], good[0][:50]]))

    result = imported("cut.jsonl")

    assert len(result.sessions) == 3
    assert "damaged lines: 3 (the first: cut.jsonl, line " in result.output


def test_an_existing_file_is_kept(imported):
    Path("mine.json").write_text("mine")

    result = imported(chats(), out="mine.json")

    assert (result.code, result.path.read_text()) == (4, "mine")
    with pytest.raises(FileExistsError):
        output.write(result.path, [])
    assert result.path.read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "out", "cause"),
    [
        (["missing.json"], None, "missing.json is not a file"),
        ([[{"sku": 1}]], None, "records in no known layout: 1 (the first: logs.jsonl, record 1, with the fields sku)"),
        ([chats(1, 1), "--plant=500"], None, "These logs have room for"),
        ([chats(1, 1), "--plant=-1"], None, "--plant must be from 0 to 5,000"),
        ([chats(1, 1), "--draft-with=openai:gpt-4o-mini"], None, "OPENAI_API_KEY"),
        ([chats(1, 1)], "out.csv", "--out must end in"),
        ([chats(1, 1)], "logs.jsonl/out.json", "is not a writable folder"),
    ],
)
def test_refusals(imported, arguments, out, cause):
    result = imported(*arguments, out=out)

    assert (result.code, result.path.exists()) == (4, False)
    assert cause in result.output


@pytest.mark.parametrize(("text", "limit"), [("word ", "bytes"), ("[{", "[{"), (",;\n", ",;\t|\n")])
def test_the_file_stays_within_each_limit_of_the_loader(imported, monkeypatch, text, limit):
    if limit == "bytes":
        monkeypatch.setattr(output, "MAX_BYTES", 60_000)
        monkeypatch.setattr(decoding, "MAX_BYTES", 60_000)
    else:
        monkeypatch.setitem(decoding.MOST_OF, limit, (5_000, "characters"))
    records = [{"user": f"u{n}", "messages": messages(f"{n} {text * 100}.", "ok")} for n in range(200)]

    result = imported(records, "--plant=5")

    kept = len(result.histories)
    assert 10 < kept < 200
    assert f"sessions past the size limit of a dataset's file: {200 - kept}" in result.output


def test_records_of_any_shape_never_crash_it(imported):
    dice = random.Random(0)
    keys = (
        "messages role content type id timestamp input inputs outputs run_type trace_id request response choices data "
        "lc kwargs args user metadata custom_id observations message text delta from conversations session_id "
        "mapping current_node parent author parts contents candidates isSidechain attributes spanId traceId events "
        "batches scopeSpans spans key value has_more body name gen_ai.input.messages"
    )
    leaves = [None, True, 0, 1e400, 10**400, "", "user", "assistant", "llm", "GENERATION", "text", "[", "\ud83d", "²"]

    def junk(depth):
        kind = dice.random() * depth
        if kind < 0.6:
            return dice.choice([*leaves, *[messages("a", "b", "c")[: dice.randrange(4)]] * 5])
        if kind < 1.2:
            return [junk(depth - 1) for _ in range(dice.randrange(3))]
        return {key: junk(depth - 1) for key in dice.sample(keys.split(), 9)}

    result = imported([{}, *(junk(3) for _ in range(1500))], "--plant=3")

    assert sum(len(history.questions) for history in result.histories) == 3
