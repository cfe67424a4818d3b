"""Each layout gives the same conversation. Where an SDK is installed, the records are made by its own types."""

import csv
import gzip
import json
import uuid
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from tests.chat_logs.support import START, hashed, messages, request

SAID = ["My boat is called Kestrel.", "A fine name.", "Where can I moor it?", "Try the east basin."]
Q1, A1, Q2, A2 = SAID
WHEN = datetime(2025, 2, 19, 21, 20)
TOOL_CALL = {"id": "c1", "type": "function", "function": {"name": "moorings", "arguments": "{}"}}


def assert_is_anas(result):
    assert result.texts == {hashed("ana"): [SAID]}, result.output
    (session,) = result.histories[0].sessions
    assert [turn.role for turn in session.turns] == ["user", "assistant"] * 2
    assert session.time == WHEN


def test_openai_requests_with_a_tool_loop(imported):
    from openai.types.chat import ChatCompletion

    def logged(second, sent, **message):
        choices = [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **message}}]
        response = ChatCompletion(id="c", object="chat.completion", created=START + second, model="m", choices=choices)
        return {"request": {"user": "ana", "messages": sent}, "response": response.model_dump()}

    parts = [{"type": "text", "text": Q1}, {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]
    first = [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": parts}]
    second = [*first, *messages(Q1, A1, Q2)[1:]]
    tools = [{"role": "assistant", "tool_calls": [TOOL_CALL]}, {"role": "tool", "tool_call_id": "c1", "content": "3"}]

    result = imported(
        [logged(0, first, content=A1), logged(9, second, tool_calls=[TOOL_CALL]), logged(9, second + tools, content=A2)]
    )

    assert_is_anas(result)
    for line in ("system messages: 3", "tool calls and results: 3", "parts without text: 3", "request repeated: 5"):
        assert line in result.output


def test_openai_responses_that_name_the_one_before(imported):
    def logged(n, asked, reply):
        message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
        output = [{"type": "reasoning", "id": "r", "summary": []}, message]
        return {
            "request": {"input": asked, "user": "ana", "previous_response_id": "resp_0" if n else None},
            "response": {"id": f"resp_{n}", "object": "response", "created_at": START + 7200 * n, "output": output},
        }

    parts = [{"role": "user", "content": [{"type": "input_text", "text": Q2}]}]
    assert_is_anas(imported([logged(1, parts, A2), logged(0, Q1, A1)]))


@pytest.mark.needs("anthropic")
def test_anthropic_blocks(imported):
    from anthropic.types import Message

    blocks = [{"type": "thinking", "thinking": "Hm.", "signature": "s"}, {"type": "text", "text": A2}]
    usage = {"input_tokens": 1, "output_tokens": 1}
    response = Message(id="m", type="message", role="assistant", model="m", content=blocks, usage=usage)
    sent = [
        *messages(Q1, A1, Q2),
        {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "moorings", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": "three are free"}]},
    ]
    body = {"system": [{"type": "text", "text": "Be brief."}], "metadata": {"user_id": "ana"}, "messages": sent}

    result = imported([{"timestamp": "2025-02-19T22:20:00+01:00", "request": body, "response": response.model_dump()}])

    assert_is_anas(result)
    assert "reasoning blocks: 1" in result.output


@pytest.mark.parametrize(
    "records",
    [
        [
            {
                "id": "x",
                "conversations": [
                    {"from": f, "value": v} for f, v in zip(["human", "gpt", " Human ", "GPT"], SAID, strict=True)
                ],
            }
        ],
        [{"messages": [{"role": "system", "content": "Be brief."}, *messages(*SAID)], "data": {"plan": "free"}}],
        messages(*SAID),
        [{"conversations": [{"messages": messages(*SAID)}]}],
        [
            {"custom_id": "1", "response": {"body": {"choices": [{"message": {"role": "assistant", "content": A2}}]}}},
            {"custom_id": "1", "method": "POST", "body": {"messages": messages(Q1, A1, Q2)}},
        ],
        [
            {"custom_id": "1", "params": {"messages": messages(Q1, A1, Q2)}},
            {"custom_id": "1", "result": {"type": "succeeded", "message": {"role": "assistant", "content": A2}}},
        ],
        [{**request(Q1, A1, Q2), "response": [{"choices": [{"delta": {"content": c}}]} for c in (A2[:5], A2[5:])]}],
    ],
    ids=["sharegpt", "fine-tuning", "a message each", "wrapped", "openai batch", "anthropic batch", "streamed"],
)
def test_layouts_without_users_or_dates(imported, records):
    assert imported(records).texts == {"pooled-1": [SAID]}


def langfuse_traces():
    """As the public API gives them: the root has the user's words, and a generation wraps them in a prompt."""
    for n, (asked, reply) in enumerate([(Q1, A1), (Q2, A2)]):
        trace = {"id": f"t{n}", "timestamp": f"2025-02-19T21:2{n}:00.000Z", "userId": "ana", "sessionId": "s"}
        call = {"id": f"g{n}", "traceId": f"t{n}", "type": "GENERATION", "startTime": trace["timestamp"]}
        wrapped = {
            "input": messages(f"Context: none. Question: {asked}"),
            "output": {"role": "assistant", "content": reply},
        }
        yield {**trace, "input": {"args": [asked], "kwargs": {}}, "output": reply, "observations": [call | wrapped]}


def langfuse_observations(**ids):
    """As the export to blob storage gives them, with JSON as text. Each trace also classifies and searches."""
    for n in (0, 1):
        row = {"trace_id": f"t{n}", "type": "GENERATION", "start_time": f"2025-02-19 21:2{n}:00.000000", **ids}
        sent, reply = messages(*SAID[: 2 * n + 1]), {"role": "assistant", "content": SAID[2 * n + 1]}
        yield {**row, "id": f"g{n}", "input": json.dumps(sent), "output": json.dumps(reply)}
        yield {**row, "id": f"c{n}", "input": json.dumps(sent[-1:]), "output": "boats"}
        yield {**row, "id": f"r{n}", "type": "SPAN", "input": "boat mooring", "output": "two pages"}


def test_langfuse_pages_and_downloads(imported):
    traces = list(langfuse_traces())

    assert_is_anas(imported([{"data": traces[::-1], "meta": {"page": 1}}]))
    assert_is_anas(imported([{"id": "s", "createdAt": "2025-02-19T21:20:00Z", "traces": traces}]))
    assert_is_anas(imported([{"observations": trace.pop("observations"), "trace": trace} for trace in traces]))


def test_a_trace_that_spans_a_conversation(imported):
    calls = [row | {"trace_id": "t"} for row in langfuse_observations() if row["id"].startswith("g")]
    trace = {"id": "t", "timestamp": "2025-02-19T21:20:00Z", "userId": "ana", "input": Q1, "output": A2}

    assert_is_anas(imported([trace, *calls]))


def test_langfuse_folder_of_traces_observations_and_scores(imported):
    traces = [{"id": f"t{n}", "timestamp": "2025-02-19 21:20:00", "user_id": "ana", "input": None} for n in (0, 1)]
    tables = {"observations": langfuse_observations(), "traces": traces, "scores": [{"trace_id": "t0", "value": 1}]}
    for name, rows in tables.items():
        Path("export", name).mkdir(parents=True)
        Path("export", name, "0.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))

    result = imported("export")

    assert_is_anas(result)
    assert "records in no known layout: 1 (the first: export/scores/0.jsonl.gz, record 1, with the" in result.output


def test_langfuse_csv(imported):
    rows = list(langfuse_observations(user_id="ana", session_id="s"))
    with Path("export.csv").open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)

    assert_is_anas(imported("export.csv"))


def langsmith_runs(metadata):
    """A graph's run and its model's for each exchange, with LangChain's messages in both of their forms."""
    from langchain_core.load import dumpd
    from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
    from langsmith.schemas import Run

    state = [(HumanMessage, AIMessage)[n % 2](text) for n, text in enumerate(SAID)]
    project = uuid.uuid4()
    for n in (1, 3):
        root, time = uuid.uuid4(), WHEN.replace(tzinfo=timezone.utc) + timedelta(minutes=n - 1)
        common = {"name": "x", "start_time": time, "trace_id": root, "session_id": project}
        graph = {
            "inputs": {"messages": [["user", SAID[n - 1]]]},
            "outputs": {"messages": [message.model_dump() for message in state[: n + 1]]},
            "extra": {"metadata": metadata},
        }
        model = {
            "inputs": {"messages": [dumpd([SystemMessage("Be brief."), *state[:n]])]},
            "outputs": {"generations": [[{"text": SAID[n], "message": dumpd(state[n]), "type": "ChatGeneration"}]]},
            "extra": {"metadata": metadata},
        }
        yield json.loads(Run(id=uuid.uuid4(), run_type="llm", parent_run_id=root, **common, **model).model_dump_json())
        yield json.loads(Run(id=root, run_type="chain", **common, **graph).model_dump_json())


@pytest.mark.needs("langsmith", "langchain_core")
def test_langsmith_runs(imported):
    runs = list(langsmith_runs({"user_id": "ana", "thread_id": "t"}))

    assert_is_anas(imported(runs))
    assert_is_anas(imported([{"runs": runs[::2], "cursors": {}}]))
    assert_is_anas(imported(runs[1::2]))


def test_langsmiths_session_id_is_a_project_and_no_conversation(imported):
    def run(n, asked, reply):
        content = {"inputs": {"question": asked}, "outputs": {"answer": reply}}
        return {"id": f"r{n}", "run_type": "chain", "session_id": "project", **content}

    assert imported([run(0, Q1, A1), run(1, Q2, A2)]).sessions == [[Q1, A1], [Q2, A2]]


@pytest.mark.needs("langsmith", "langchain_core", "pyarrow")
def test_langsmith_bulk_export(imported):
    import pyarrow.parquet

    rows = [
        {**{key: json.dumps(run[key]) for key in ("inputs", "outputs", "extra")}, "start_time": WHEN}
        | {key: run[key] for key in ("id", "trace_id", "run_type", "parent_run_id")}
        for run in langsmith_runs({"user_id": "ana", "conversation_id": "t"})
    ]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), "runs.parquet")

    assert_is_anas(imported("runs.parquet"))
