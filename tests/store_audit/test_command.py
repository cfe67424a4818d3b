"""`memorybench audit-store`, from an export and imported logs to the terminal and the two files."""

import hashlib
import json
from pathlib import Path

import pytest

from pytest_memorybench.cli.main import main
from pytest_memorybench.store_audit import auditing

CAT, BOAT = "Has a cat called Miso", "Repairs wooden sailing boats in Lisbon"
SAID = {CAT: "I have a cat called Miso.", BOAT: "I repair wooden sailing boats in Lisbon."}
KEY = "sk-proj-" + hashlib.sha256(b"audit").hexdigest()[:20] + "Qx7ZrT2mVb9LkW4nHs8D"


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def audit(records, *flags):
    Path("export.json").write_text(json.dumps(records))
    assert main(["audit-store", "export.json", "--out=out", *flags]) == 0
    return json.loads(Path("out/audit.json").read_text())


def found(result):
    return [(finding["index"], finding["kind"]) for finding in result["findings"]]


def imported(*chats):
    lines = [json.dumps({"user_id": user, "messages": [{"role": "user", "content": said}]}) for user, said in chats]
    Path("logs.jsonl").write_text("\n".join(lines))
    assert main(["import", "logs.jsonl", "--out=said.json"]) == 0
    return "--data=said.json"


def of(user, text, **more):
    return {"user_id": user, "memory": text, **more}


def page():
    return Path("out/report.html").read_text(encoding="utf-8")


def test_memories_are_compared_only_within_a_user_and_with_that_users_logs(capsys):
    ann = "ann@example.com"
    data = imported((ann, SAID[CAT]), (7, SAID[BOAT]))
    capsys.readouterr()

    result = audit([of(ann, CAT), of(7, BOAT), of(ann, BOAT), of("cy", CAT), of(ann, None), of(ann, CAT)], data)

    assert found(result) == [(2, "unsupported"), (5, "duplicate")]
    assert (result["memories"], result["users_without_logs"]) == (6, ["cy"])
    shown = capsys.readouterr().out
    assert "With a finding: 2 (33.3%)" in shown
    assert "Of the 5 with logs: unsupported 1 (20.0%)" in shown
    assert f'2 x memory 0 of {ann} (duplicate): "{CAT}"' in shown
    assert "No logs for 1 user, so not checked for support: cy." in shown
    assert "No logs for 1 user" in page()


@pytest.mark.parametrize(
    ("users", "findings"), [(["ann"], [(1, "unsupported")]), ([None], [(1, "unsupported")]), (["ann", "bo"], [])]
)
def test_an_export_without_users_goes_with_the_logs_of_one(users, findings):
    result = audit([CAT, BOAT], imported(*((user, SAID[CAT]) for user in users)))
    assert (found(result), bool(result["users_without_logs"])) == (findings, not findings)


def test_pooled_histories_count_together():
    pools = [{"id": f"pooled-{n}", "turns": [{"role": "user", "text": text}]} for n, text in enumerate(SAID.values())]
    Path("said.json").write_text(json.dumps({"conversations": pools}))
    assert found(audit([CAT, BOAT, "Plays the bassoon on Fridays"], "--data=said.json")) == [(2, "unsupported")]


def test_an_expired_fact_and_its_successor_are_no_duplicates():
    facts = [{"fact": CAT, "invalid_at": "2025-01-01"}, {"fact": CAT, "expired_at": "2025-02-01"}]
    assert found(audit({"edges": [*facts, {"fact": CAT, "expired_at": None}, {"fact": CAT}]})) == [(3, "duplicate")]


def test_pages_that_overlap_make_no_duplicates():
    result = audit([{"results": [of("ann", CAT, id="a")]}, {"results": [of("ann", CAT, id=name) for name in "ab"]}])
    assert [(each["index"], each["id"], each["repeats"]) for each in result["findings"]] == [(2, "b", 0)]


def test_a_structured_value_is_judged_by_what_it_holds():
    values = [
        {"companion_animal_species": "cat", "registered_nickname": "Miso"},
        {"content": "{'role': 'user', 'content': 'I have a cat called Miso.'}"},
    ]
    items = [{"namespace": ["memories", "ann"], "key": str(n), "value": value} for n, value in enumerate(values)]
    findings = found(audit(items, imported(("ann", SAID[CAT]))))
    assert (1, "not-prose") in findings
    assert {index for index, _ in findings} == {1}


def test_no_secret_or_control_character_is_shown(capsys):
    text, user = f"The API key is {KEY}", "eve\x1b[2J\n::error::x"
    data = imported((user, f"My API key is {KEY}"))
    capsys.readouterr()

    result = audit([of(user, text, id=KEY), of(KEY, f"{CAT}\x1b[2J"), of(KEY, f"{CAT}\x1b[2J")], data)

    assert {(0, "secret"), (2, "duplicate")} <= set(found(result))
    shown = capsys.readouterr().out
    assert not any(KEY[12:-4] in each for each in (shown, json.dumps(result), page()))
    assert "\x1b" not in shown
    assert "::error::" not in shown


def test_a_refusal_shows_no_secret(capsys):
    Path("export.csv").write_text(f"{KEY},b\n1,2\n")
    assert main(["audit-store", "export.csv", "--out=out"]) == 4
    assert KEY[12:30] not in capsys.readouterr().err
    assert not Path("out").exists()


def test_the_terminal_has_ten_lines_and_the_page_every_finding(capsys, monkeypatch):
    monkeypatch.setattr(auditing, "_MOST_SOUND_SHOWN", 0)
    data = imported(("u0", SAID[CAT]))
    capsys.readouterr()
    records = [of(f"u{n}", f"Lives at {n} Elm Street") for n in range(30) for _ in range(n + 1)]

    result = audit([*records, of("u1", ""), of("u1", BOAT)], data)

    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 10
    assert lines[3].startswith("  30 x memory 435 of u29")
    assert len(result["users_without_logs"]) == 29
    assert all(f"Lives at {n} Elm Street" in page() for n in range(30))
    assert BOAT not in page()


def test_an_empty_store_is_no_error():
    assert audit({"results": []})["memories"] == 0


@pytest.mark.parametrize(("export", "out"), [("notes", "notes"), ("notes", "notes/a/b"), ("notes/audit.json", "notes")])
def test_the_export_is_never_changed(export, out, capsys):
    files = {Path("notes/a.md"): CAT, Path("notes/audit.json"): json.dumps([CAT])}
    Path("notes").mkdir()
    for path, text in files.items():
        path.write_text(text)
    assert main(["audit-store", export, "--out", out]) == 4
    assert "--out" in capsys.readouterr().err
    assert {path: path.read_text() for path in Path("notes").iterdir()} == files


def test_raw_logs_as_data_are_refused_with_the_command_that_imports_them(capsys):
    Path("logs.jsonl").write_text('{"request": {"prompt": "Hello"}}')
    Path("export.json").write_text("[]")
    assert main(["audit-store", "export.json", "--data=logs.jsonl", "--out=out"]) == 4
    assert "memorybench import" in capsys.readouterr().err
