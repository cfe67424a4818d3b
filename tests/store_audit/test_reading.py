"""Each layout of an export gives its memories in order, with their users."""

import gzip
import json
from datetime import datetime

import pytest

from pytest_memorybench.store_audit.reading import read_export
from pytest_memorybench.support.errors import UsageError

TEA, CAT, OSLO = "Drinks green tea, never coffee", "Has a cat called Miso", "Moved to Oslo in May"
ROWS = [("ann", TEA), ("ann", CAT), ("bo", OSLO)]
MEM0 = [{"id": f"m{n}", "memory": text, "metadata": None, "user_id": user} for n, (user, text) in enumerate(ROWS)]


def read(tmp_path, content, name="export.json", logged=()):
    text = content if isinstance(content, str) else json.dumps(content)
    (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return read_export(tmp_path / name, None, logged.__contains__)


def rows(export):
    return [(memory.user, memory.text) for memory in export.memories]


def item(namespace, value):
    return {"namespace": namespace, "key": "k", "value": value}


LAYOUTS = {
    "mem0.json": {"results": MEM0},
    "list.json.gz": MEM0,
    "pages.json": [
        {"count": 3, "next": "page 2", "results": MEM0[:2]},
        {"count": 3, "next": None, "results": MEM0[2:]},
    ],
    "lists.json": [MEM0[:2], [], MEM0[2:]],
    "by-user.json": {"ann": {"results": [{"memory": TEA}, {"memory": CAT}]}, "bo": [OSLO]},
    "zep.json": [
        {"user_id": "ann", "edges": [{"name": "DRINKS", "fact": TEA}, {"fact": CAT, "content": CAT}]},
        {"user_id": "cy", "edges": None},
        {"user_id": "bo", "items": [{"fact": OSLO}]},
    ],
    "langgraph.json": [
        item(["memories", "ann"], {"content": TEA}),
        item(["ann", "memories"], {"kind": "Memory", "content": {"content": CAT}}),
        item(["users", "bo", "travel"], {"data": OSLO}),
    ],
    "lines.jsonl": "\n".join(json.dumps({"Text": text, "metadata": {"userId": user}}) for user, text in ROWS),
    "table.csv": f'id,User ID,Memory\n1,ann,"{TEA}"\n\n2,ann,{CAT}\n,,\n3,bo,{OSLO}\n',
    "titled.csv": f"Memory\r\n\r\nuser;note\r\nann;{TEA}\r\nann;{CAT}\r\nuser;note\r\nbo;{OSLO}\r\n",
    "postgres.csv": "prefix\tkey\tvalue\n" + "".join(f'memories.{u}\tk\t{{"text": "{t}"}}\n' for u, t in ROWS),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_gives_its_memories_and_their_users(name, tmp_path):
    export = read(tmp_path, LAYOUTS[name], name)
    assert (rows(export), export.notes) == (ROWS, [])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", [TEA, CAT]),
        ("a.jsonl", f'"{TEA}"\n"{CAT}"\n'),
        ("a.csv", f"memory\n{TEA}\n  \n{CAT}\n"),
        ("a.csv", f'"{TEA}"\n{CAT}\n'),
    ],
)
def test_a_list_of_texts_has_no_user(name, content, tmp_path):
    assert rows(read(tmp_path, content, name)) == [("", TEA), ("", CAT)]


def test_a_record_without_text_keeps_its_index(tmp_path):
    export = read(tmp_path, [{"memory": None}, {"id": 1}, None, {}, {"memory": CAT}])
    assert [memory.text for memory in export.memories] == ["", "", "", "", CAT]
    assert rows(read(tmp_path, f'memory\n""\n{CAT}\n', "a.csv")) == [("", ""), ("", CAT)]


def test_an_agent_is_not_the_user_of_the_same_name(tmp_path):
    records = [{"user_id": 7, "agent_id": "x"}, {"user_id": None, "agent_id": "7"}, {"run_id": "7"}]
    export = read(tmp_path, [{"memory": CAT, **record} for record in records])
    assert [memory.user for memory in export.memories] == ["7", "agent 7", "run 7"]


def test_times_are_in_utc_and_never_guessed(tmp_path):
    times = ["2025-03-01T01:00:00-08:00", 1740819600000, "03/01/2025"]
    export = read(tmp_path, [{"memory": CAT, "created_at": time} for time in times])
    assert [memory.time for memory in export.memories] == [datetime(2025, 3, 1, 9), datetime(2025, 3, 1, 9), None]


@pytest.mark.parametrize(
    ("logged", "users"),
    [((), ["acme/ann/food", "acme/ann/pets", "acme/bo/food"]), (["ann"], ["ann", "ann", "bo"])],
)
def test_the_logs_settle_which_label_is_the_user(logged, users, tmp_path):
    items = [item(["acme", *rest.split()], {"text": CAT}) for rest in ("ann food", "ann pets", "bo food")]
    assert [memory.user for memory in read(tmp_path, items, logged=logged).memories] == users


@pytest.mark.needs("langgraph")
def test_the_items_of_the_real_langgraph_are_read(tmp_path):
    from langgraph.store.memory import InMemoryStore

    store = InMemoryStore()
    store.put(("memories", "ann"), "a", {"content": TEA})
    store.put(("memories", "bo"), "b", {"city": "Oslo", "pets": ["Miso"]})
    export = read(tmp_path, [each.dict() for each in store.search(("memories",))])
    assert rows(export) == [("ann", TEA), ("bo", "city: Oslo. pets: Miso.")]


@pytest.mark.parametrize(
    ("page", "note"),
    [({"results": MEM0, "next": "page 2"}, "part of the store is missing"), ({"results": MEM0[:1] * 20}, "top_k")],
)
def test_an_export_that_stops_early_is_named(page, note, tmp_path):
    assert note in read(tmp_path, page).notes[0]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", [{"blurb": CAT, "who": "ann"}], "Its fields are: 'blurb', 'who'"),
        ("a.csv", f"blurb,who\n{CAT},ann\n", "Its fields are: 'blurb', 'who'"),
        ("a.csv", f"{CAT},ann\n{OSLO},bo\n", "no known layout"),
        ("a.json", [CAT, {"text": CAT, "content": TEA}], "memory 1 .* both 'text' and 'content'"),
        ("a.json", {"facts": [CAT], "memories": [TEA]}, "both memories and facts"),
        ("a.json", [["ann", CAT]], "is a list"),
        ("a.json", [1, 2], "is a number"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n{"text": "b"}\n', "line"),
        ("a.csv", f"user,memory\nann,{TEA}\n", "line 2: 'never coffee' is beyond the last named column"),
        ("a.csv", f"memory,Memory\n{CAT},{OSLO}\n", "two columns"),
        ("a.csv", 'user,memory\nann,"open\n', "quotes"),
        ("a.json", "", "is empty"),
    ],
)
def test_what_would_be_a_guess_is_refused(name, content, cause, tmp_path):
    with pytest.raises(UsageError, match=cause):
        read(tmp_path, content, name)


def notes(root, files, logged=()):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
    return read_export(root, None, logged.__contains__)


def test_each_bullet_paragraph_and_block_of_code_is_a_memory(tmp_path):
    note = f"---\nuser: ann\ndate: 2025-03-01\n---\n# Dislikes\n\n- olives\n* [x] Has a cat\n  called Miso\n\n{OSLO}\n"
    export = notes(tmp_path, {"b.md": "```\n# a\n- b\n```\n", "a.md": note.replace("\n", "\r\n"), ".trash/c.md": TEA})
    assert [(memory.id, memory.user, memory.text) for memory in export.memories] == [
        ("a.md:7", "ann", "Dislikes: olives"),
        ("a.md:8", "ann", CAT),
        ("a.md:11", "ann", OSLO),
        ("b.md:1", "", "# a\n- b"),
    ]
    assert export.memories[0].time == datetime(2025, 3, 1)


@pytest.mark.parametrize(
    ("files", "logged", "users"),
    [
        ("food/tea.md pets/cat.md", (), ["", ""]),
        ("ann/tea.md bo/cat.md", ["bo"], ["ann", "bo"]),
        ("ann/MEMORY.md bo/MEMORY.md", (), ["ann", "bo"]),
        ("users/ann/tea.md users/bo.md", (), ["ann", "bo"]),
        ("ann.md bo.md", ["ann"], ["ann", "bo"]),
    ],
)
def test_a_folder_is_a_user_only_where_that_is_evident(files, logged, users, tmp_path):
    export = notes(tmp_path, dict.fromkeys(files.split(), CAT), logged)
    assert [memory.user for memory in export.memories] == users
    assert bool(export.notes) == (users == ["", ""])
