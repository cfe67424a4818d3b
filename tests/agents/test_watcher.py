"""What is read from an agent's model calls, in each API."""

import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_memorybench import ToolCall
from pytest_memorybench.core.types import NotTold
from pytest_memorybench.recordings import wire
from pytest_memorybench.recordings.held import Held
from pytest_memorybench.recordings.watcher import Watcher
from tests.recordings.model import _chat, _message, _response

ASKED, FACT, RULES = "Where do I live?", 'I live at 7 Oak Avenue,\nabove the "Café Noir".', "Be brief."
QUERY = {"query": "Elm Street"}
MAKERS = {wire.CHAT: _chat, wire.RESPONSES: _response, wire.MESSAGES: _message}


def call(watcher, route, body, text="OK", tool=None, number=1, stream=False):
    body = {"model": "m", **body}
    whole, events = MAKERS[route](body, text, tool, number)
    # The gateway joins the chunks of a chat completion.
    watcher.note(wire.ModelRequest(route, body), events if stream and route != wire.CHAT else whole)


def said(role, content):
    return {"role": role, "content": content}


def saw(*messages, message=ASKED, route=wire.CHAT):
    watcher = Watcher()
    call(watcher, route, {"input" if route == wire.RESPONSES else "messages": list(messages)})
    return watcher.take(message, "OK")[0].saw


def tool_loop(route, result):
    """The two requests of a reply with one tool call."""
    asked, arguments = said("user", ASKED), json.dumps(QUERY)
    if route == wire.CHAT:
        made = {"id": "call_1", "type": "function", "function": {"name": "find", "arguments": arguments}}
        first, field = {"messages": [said("system", RULES), asked]}, "messages"
        more = [{**said("assistant", None), "tool_calls": [made]}, {**said("tool", result), "tool_call_id": "call_1"}]
    elif route == wire.RESPONSES:
        first, field = {"instructions": RULES, "input": [asked]}, "input"
        more = [
            {"type": "function_call", "call_id": "call_1", "name": "find", "arguments": arguments},
            {"type": "function_call_output", "call_id": "call_1", "output": result},
        ]
    else:
        first, field = {"system": [{"type": "text", "text": RULES}], "messages": [asked]}, "messages"
        more = [
            said("assistant", [{"type": "tool_use", "id": "toolu_1", "name": "find", "input": QUERY}]),
            said("user", [{"type": "tool_result", "tool_use_id": "toolu_1", "content": result}]),
        ]
    first["tools"] = [{"name": "find", "description": "Finds an address such as 1 High Street."}]
    return first, {**first, field: first[field] + more}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("route", MAKERS)
@pytest.mark.parametrize(
    ("result", "shown"),
    [
        (FACT, [FACT]),
        (json.dumps([FACT, FACT]), [FACT]),
        (str([{"note": FACT, "plot": 14}]), [f"note: {FACT}\nplot: 14"]),
        (json.dumps({**QUERY, "found": []}), []),
        ("No notes match 'Elm Street'.", ["No notes match ''."]),
        ("I left Elm Street", ["I left Elm Street"]),
        ("Notes:\n     1\tI live at\n     2\tOak Avenue", ["Notes:\nI live at\nOak Avenue"]),
    ],
)
def test_a_tool_loop_gives_its_call_once_and_only_what_others_wrote(route, stream, result, shown):
    watcher, (first, second) = Watcher(), tool_loop(route, result)
    call(watcher, route, first, json.dumps(QUERY), "find", 1, stream)
    call(watcher, route, second, "On Oak Avenue.", None, 2, stream)

    reply, wrote = watcher.take(ASKED, "On Oak Avenue.")

    assert (reply.calls, reply.saw, wrote) == ([ToolCall("find", QUERY)], [RULES, *shown], [])
    assert watcher.take("", "")[0].saw == []


@pytest.mark.parametrize("route", MAKERS)
def test_an_earlier_replys_call_is_shown_and_is_no_call_of_this_reply(route):
    watcher = Watcher()
    call(watcher, route, tool_loop(route, "Done.")[1])

    reply, _ = watcher.take("Thanks.", "OK")

    assert (reply.calls, reply.saw) == ([], [RULES, ASKED, "query: Elm Street", "Done."])


@pytest.mark.parametrize(
    ("message", "prompt", "left"),
    [
        (ASKED, f"Known: I ski.\nQ: {ASKED}\nAgain: {ASKED}", "Known: I ski.\nQ: \nAgain:"),
        ("my home", "Q: my home\n- my home is Oak Avenue", "Q: \n- my home is Oak Avenue"),
        ("I ski.", "- I ski.\n<user>I ski.</user>", "- I ski.\n<user></user>"),
        ("Oak", "Oak, please. I am from Oakland", ", please. I am from Oakland"),
        ("Which?\nA. Café", json.dumps({"ask": "Which?\nA. Café", "known": "I ski."}), "known: I ski."),
        (ASKED, f"Known: {json.dumps([FACT])} {ASKED}", f'Known: [ "{FACT}"]'),
    ],
)
def test_just_the_message_is_cut_from_a_template(message, prompt, left):
    assert saw(said("user", prompt), message=message) == [left]


def test_a_memory_with_the_words_of_the_message_is_still_shown():
    assert saw(said("system", "I ski."), said("user", "I ski."), message="I ski.") == ["I ski."]


def test_an_extraction_is_written_and_the_reply_that_it_reads_is_not_shown():
    watcher = Watcher()
    call(watcher, wire.CHAT, {"messages": [said("user", ASKED)]}, "Oak Avenue")
    extract = said("user", f"Extract.\nUser: {ASKED}\nAssistant: Oak Avenue")
    call(watcher, wire.CHAT, {"messages": [extract]}, json.dumps(["Asks about home", "Is forgetful"]))

    reply, wrote = watcher.take(ASKED, "Oak Avenue")

    assert (reply.saw, wrote) == (["Extract.\nUser: \nAssistant:"], ["Asks about home", "Is forgetful"])


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("route", "first", "then"),
    [
        (wire.RESPONSES, {"instructions": "Not kept."}, {"previous_response_id": "resp_1"}),
        (wire.RESPONSES, {"conversation": "conv_1"}, {"conversation": {"id": "conv_1"}}),
        (
            wire.MESSAGES,
            {"thread": {"type": "create"}},
            {"thread": {"type": "continue", "previous_message_id": "msg_1"}},
        ),
    ],
)
def test_messages_that_the_server_holds_are_shown_also_to_another_user_who_names_them(route, first, then, stream):
    held, field = Held(), "input" if route == wire.RESPONSES else "messages"
    ana, bo, cy = Watcher(held), Watcher(held), Watcher(held)
    call(ana, route, {**first, field: [said("user", FACT)]}, "Noted.", stream=stream)
    ana.take(FACT, "Noted.")

    for watcher, named, shown in ((bo, {}, []), (cy, then, [FACT, "Noted."]), (ana, then, [FACT, "Noted."])):
        call(watcher, route, {**named, field: [said("user", ASKED)]}, number=2, stream=stream)
        assert watcher.take(ASKED, "OK")[0].saw == shown


def test_a_conversation_holds_what_was_put_into_it_and_not_deleted():
    watcher, old = Watcher(), said("user", "I live on Elm Street.")
    for route, body, reply in (
        ("", {"items": [said("system", RULES)]}, {"id": "conv_1", "object": "conversation"}),
        ("/conv_1/items", {"items": [old, said("user", FACT)]}, {"data": [{"id": "msg_1", **old}]}),
        ("/conv_1/items/msg_1", {}, {"id": "conv_1", "object": "conversation"}),
    ):
        watcher.note(wire.ModelRequest(f"/conversations{route}", body), reply)
    call(watcher, wire.RESPONSES, {"conversation": "conv_1", "input": ASKED})

    assert watcher.take(ASKED, "OK")[0].saw == [RULES, FACT]


def test_anthropics_thread_keeps_its_system_prompt():
    watcher = Watcher()
    call(watcher, wire.MESSAGES, {"thread": {"type": "create"}, "system": FACT, "messages": [said("user", "Hi")]})
    watcher.take("Hi", "OK")
    thread = {"type": "continue", "previous_message_id": "msg_1"}
    call(watcher, wire.MESSAGES, {"thread": thread, "messages": [said("user", ASKED)]}, number=2)

    assert watcher.take(ASKED, "OK")[0].saw == [FACT, "Hi", "OK"]


def test_an_encrypted_summary_stands_for_its_input_and_a_readable_one_replaces_it():
    watcher, item = Watcher(), {"type": "compaction", "id": "cmp_1", "encrypted_content": "gAAA"}
    watcher.note(wire.ModelRequest("/responses/compact", {"input": [said("user", FACT)]}), {"output": [item]})
    watcher.take("", "")
    call(watcher, wire.RESPONSES, {"input": [item, said("user", ASKED)]})
    summary = said("assistant", [{"type": "compaction", "content": "They moved."}])

    assert watcher.take(ASKED, "OK")[0].saw == [FACT]
    assert saw(said("user", FACT), summary, said("user", ASKED), route=wire.MESSAGES) == ["They moved."]


def test_messages_that_are_no_longer_kept_make_what_was_shown_unknown():
    watcher = Watcher(Held(most_chars=50_000))
    for number in range(10):
        call(watcher, wire.RESPONSES, {"input": f"{number} " * 5_000}, number=number)
    watcher.take("", "")

    for previous, is_known in (("resp_9", True), ("resp_0", False)):
        call(watcher, wire.RESPONSES, {"input": ASKED, "previous_response_id": previous}, number=99)
        assert isinstance(watcher.take(ASKED, "OK")[0].saw, NotTold) != is_known


def test_documents_and_the_results_of_a_servers_tools_are_shown():
    watcher, packed = Watcher(), base64.b64encode(b"A file.").decode()
    blocks = [
        {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "A document."}},
        {"type": "image", "source": {"type": "base64", "data": packed}},
        {"type": "input_file", "file_data": f"data:text/plain;base64,{packed}"},
    ]
    output = [
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "A guess."}]},
        {"type": "mcp_list_tools", "tools": [{"name": "recall", "description": "A schema."}]},
        {"type": "file_search_call", "id": "fs_1", "queries": ["home"], "results": [{"text": "A chunk."}]},
        {"type": "mcp_call", "id": "mcp_1", "name": "recall", "arguments": "{}", "output": '["A memory."]'},
        {"type": "custom_tool_call", "call_id": "c", "name": "sql", "input": "select 1"},
    ]
    watcher.note(wire.ModelRequest(wire.RESPONSES, {"input": [said("user", blocks)]}), {"output": output})

    reply, _ = watcher.take(ASKED, "OK")

    assert reply.saw == ["A document.", "A file.", "A chunk.", "A memory."]
    assert [(each.name, each.arguments) for each in reply.calls] == [
        ("file_search", {"queries": ["home"]}),
        ("recall", {}),
        ("sql", {"input": "select 1"}),
    ]


def test_an_embedding_shows_nothing_and_is_no_sign_that_the_model_is_seen():
    watcher = Watcher()
    watcher.note(wire.ModelRequest(wire.EMBEDDINGS, {"input": FACT}), {"data": []})

    assert watcher.take(ASKED, "OK") is None


WORDS = st.sampled_from(
    "type role content text id input output messages choices message tool_calls function arguments name compaction "  # noqa: SIM905
    "tool_use tool_result function_call tool items conversation thread previous_response_id delta index response "
    "content_block content_block_start {'a':{1}} [\\x ".split()
)
JSON = st.recursive(
    st.none() | st.integers() | WORDS | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=12,
)


@given(st.sampled_from([*MAKERS, "/conversations"]), JSON, st.dictionaries(WORDS, JSON, max_size=3), WORDS)
def test_no_body_raises(route, value, fields, message):
    watcher, deep = Watcher(), "[" * 900 + "]" * 900
    for reply in ({"output": [value, fields]}, fields, [value, fields]):
        watcher.note(wire.ModelRequest(route, {"input": [value, fields, deep], **fields}), reply)

    seen = watcher.take(message, message)

    assert seen is None or all(isinstance(text, str) for text in (*seen[0].saw, *seen[1]))
