"""The recordings on disk."""

import codecs
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path
from urllib.error import HTTPError

import pytest
import time_machine

from pytest_memorybench.recordings.files import Recording, TapedReply, file_name, repeat_of
from pytest_memorybench.support.errors import UsageError
from tests.fake_openai import Fault
from tests.recordings.systems import ask

SAMPLE = Path(__file__).parents[1] / "promises" / "recordings-1"


def test_a_reply_is_kept_by_history_repeat_and_occurrence(history, model):
    def replies(mode):
        found = []
        for name, repeat in (("h", 1), ("h", 2), ("other", 1)):
            with history(name, repeat, record=mode) as seen:
                found.append([ask("Hi"), ask("Hi")])
            found[-1].append(seen.calls.digest)
        return found

    recorded = replies("new")
    assert len({item for row in recorded for item in row}) == 9
    assert replies("none") == replies("new") == recorded
    anew = replies("all")
    assert not {item for row in anew for item in row} & {item for row in recorded for item in row}
    assert replies("none") == anew
    assert len(model.requests) == 12
    with history(record="none") as seen, pytest.raises(HTTPError):
        [ask("Hi") for _ in range(3)]
    assert "as often as it is now made" in seen.calls.failure


def test_the_file_depends_on_neither_the_order_of_calls_nor_the_day(history, model):
    model.reply = lambda request: Fault(text=f"Got: {request.prompt}")
    written = []
    for seed in (1, 2):
        with time_machine.travel(f"203{seed}-0{seed}-11 12:00"), history():
            for number in random.Random(seed).sample(range(8), 8):
                ask(f"Note {number} at {time.strftime('%Y-%m-%d %H:%M')}")
        written.append(history.file.read_bytes())
        history.file.unlink()
    assert written[0] == written[1]
    assert written[0].startswith(b'{"format":1}\n')


def test_a_replay_writes_nothing(history):
    with history():
        ask("Hi \ud83d \u2028")
    (history.folder / ".gitignore").unlink()
    before = {path: path.stat().st_mtime_ns for path in history.folder.rglob("*")}
    with history():
        assert ask("Hi \ud83d \u2028") == "Hi \ud83d \u2028 (draw 1)"
    assert {path: path.stat().st_mtime_ns for path in history.folder.rglob("*")} == before


@pytest.mark.parametrize(
    "change",
    [
        lambda content: content.replace(b"\n", b"\r\n"),
        lambda content: codecs.BOM_UTF8 + content + b"\n\n",
        lambda content: content.rstrip(),
        lambda content: content + b'{"is":"reply","request":"ab\xc5',
    ],
    ids=["crlf", "bom", "no last newline", "killed while writing"],
)
def test_a_file_as_git_an_editor_or_a_kill_leaves_it_is_read_and_continued(history, change):
    with history():
        ask("One")
    history.file.write_bytes(change(history.file.read_bytes()))
    for mode in ("new", "none"):
        with history(record=mode):
            assert [ask("One"), ask("Two")] == ["One (draw 1)", "Two (draw 2)"]


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (b'{"format":2}\n', "Upgrade"),
        (b'{"format":1}\n<<<<<<< HEAD\n', "Line 2 of .* is damaged"),
        (b'{"format":1}\n{"is":"reply"}\n', "Line 2 of .* is damaged"),
        (b"version https://git-lfs", "Line 1 of .* is damaged"),
        (b"{}\n", "no format number"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_and_left_alone(history, content, text):
    history.file.parent.mkdir(parents=True)
    history.file.write_bytes(content)
    with pytest.raises(UsageError, match=text), history():
        pass
    assert history.file.read_bytes() == content


def test_of_two_runs_that_record_one_request_both_get_the_first_reply(tmp_path):
    one, other = (Recording(tmp_path, tmp_path / "h.jsonl") for _ in range(2))
    first, second = (TapedReply(request="r", parts="", reply={"n": n}) for n in (1, 2))
    assert one.add(first, [], replace=False) == other.add(second, [], replace=False) == first


_WRITER = """
import itertools, pathlib, sys
from pytest_memorybench.recordings.files import TapedReply, Recording
root = pathlib.Path(sys.argv[1])
recording = Recording(root, root / "h.jsonl")
for n in itertools.count():
    recording.add(TapedReply(request=f"{sys.argv[2]}{n}", parts="", reply={"text": "x" * 999}), [], replace=False)
    print(f"{sys.argv[2]}{n}", flush=True)
    if n % 7 == 0:
        recording.tidy()
    if n >= 20:
        input()
"""


def test_writers_that_are_killed_lose_nothing_that_they_had_handed_out(tmp_path):
    start = [sys.executable, "-c", _WRITER, str(tmp_path)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    writers = [subprocess.Popen([*start, name], **pipes) for name in "ab"]
    handed_out = [writer.stdout.readline().strip() for writer in writers for _ in range(21)]
    for writer in writers:
        os.write(writer.stdin.fileno(), b"\n" * 999)
    handed_out += [writer.stdout.readline().strip() for writer in writers for _ in range(20)]
    for writer in writers:
        writer.kill()
        handed_out += writer.communicate()[0].split("\n")[:-1]
    assert set(handed_out) <= set(Recording(tmp_path, tmp_path / "h.jsonl").entries)


def test_histories_have_distinct_file_names_inside_their_folder():
    units = [("a", 1), ("a", 2), ("a.repeat-2", 1), ("A", 1), ("../a", 1), ("nul", 1)]
    names = [file_name(*unit) for unit in units]
    assert len({name.lower() for name in names}) == len(units)
    assert [repeat_of(name) for name in names] == [repeat for _, repeat in units]
    assert all(Path(name).name == name for name in names)


def test_a_recording_of_format_1_still_replays(run, system):
    shutil.copytree(SAMPLE, system.root / "recordings")
    assert run(record="none", shard="1/2").score("content_hit@10").value == 1
