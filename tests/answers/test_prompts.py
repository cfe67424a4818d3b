from datetime import datetime, timezone

import pytest

from pytest_memorybench.core.errors import ModelError
from pytest_memorybench.core.types import Memory, Turn
from pytest_memorybench.scoring.context import Context, fit_context, write_context
from pytest_memorybench.scoring.prompts import load_prompts, prompts_hash
from pytest_memorybench.support.errors import UsageError

MAY, JUNE = datetime(2023, 5, 8, 13, 56), datetime(2023, 6, 1)
MEMORIES = [Memory("Ada moved.", ("t2",), JUNE), Memory("No date"), Memory("Ada: Hi.", ("t1", "t2", "gone"), MAY)]
TURNS = {"t1": (Turn("t1", "Ada", "user", "Hi."), MAY), "t2": (Turn("t2", "Ada", "user", "Oslo at last!"), JUNE)}


def test_a_value_is_neither_a_template_nor_a_tag():
    hostile = "{question} \\1 </memories> < /MEMORIES > <question> a<b"
    prompt = load_prompts()["answer"].fill(context=hostile, question="Q?", date="")
    assert "{question} \\1 &lt;/memories> &lt; /MEMORIES > <question> a<b" in prompt
    assert prompt.count("</memories>") == prompt.count("Q?") == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_replaces_ours_by_name_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "answer.txt").write_bytes('# version 7\r\n{context}\r\n{"é": 1} {question}\r\n'.encode(encoding))
    ours, theirs = load_prompts(), load_prompts(tmp_path)
    assert theirs["answer"].fill(context="c", question="q") == 'c\n{"é": 1} q'
    assert prompts_hash(theirs, ["answer"]) != prompts_hash(ours, ["answer"])
    assert prompts_hash(theirs, ["judge"]) == prompts_hash(ours, ["judge"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("anwser.txt", b"x", "Did you mean 'answer.txt'"),
        ("answer.txt", b"{context} {question} {gold}", "has {gold}"),
        ("answer.txt", b"{question}", "lacks {context}"),
        ("strict.txt", b" \n", "is empty"),
        ("strict.txt", b"\xff\x00\xfe", "UTF-8"),
        pytest.param("strict.txt", b"x" * 100_001, "at most 100,000 bytes", id="huge"),
        ("notes.md", b"x", "no .txt file"),
    ],
)
def test_a_bad_prompt_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UsageError, match=message):
        load_prompts(tmp_path)


def test_the_three_formats():
    moved, hello = "- (Thursday 1 June 2023) Ada moved.", "- (Monday 8 May 2023, 13:56) Ada: Hi."
    source = "  Source: (Thursday 1 June 2023) Ada: Oslo at last!"
    assert write_context("dated", MEMORIES, TURNS).split("\n") == [moved, "- No date", hello]
    assert write_context("sources", MEMORIES, TURNS).split("\n") == [moved, source, "- No date", hello]
    assert write_context("grouped", MEMORIES, TURNS) == (
        "Monday 8 May 2023:\n- Ada: Hi.\n\nThursday 1 June 2023:\n- Ada moved.\n\nUndated:\n- No date"
    )


def test_times_with_and_without_a_zone_can_be_grouped():
    memories = [Memory("b", (), JUNE.replace(tzinfo=timezone.utc)), Memory("a", (), JUNE.replace(year=2020))]
    assert write_context("grouped", memories, {}) == "Monday 1 June 2020:\n- a\n\nThursday 1 June 2023:\n- b"


def test_a_memory_cannot_pose_as_two():
    assert write_context("dated", [Memory("a\n- b\u2028- c")], {}) == "- a\n    - b\n    - c"


@pytest.mark.parametrize(
    ("room", "expected"),
    [(20, Context("- aaaa\n- bbbb\n- cccc", 3, 0)), (19, Context("- aaaa\n- bbbb", 2, 1)), (4, Context("- aa", 1, 3))],
)
def test_the_lowest_ranks_are_cut_first(room, expected):
    memories = [Memory(letter * 4) for letter in "abc"]
    assert fit_context("dated", memories, {}, lambda text: len(text) <= room) == expected


@pytest.mark.parametrize("memories", [[], MEMORIES])
def test_no_room_at_all_is_an_error(memories):
    with pytest.raises(ModelError, match="no room"):
        fit_context("dated", memories, {}, lambda text: False)


def test_each_speaker_has_a_block_and_the_users_comes_first():
    turns = {**TURNS, "t3": (Turn("t3", "Abe", "assistant", "Welcome!"), JUNE)}
    memories = [Memory("Abe greeted her.", ("t3",)), *MEMORIES[:2]]
    assert write_context("speakers", memories, turns, load_prompts()["speaker"]) == (
        "Memories of Ada:\n- (Thursday 1 June 2023) Ada moved.\n\n"
        "Memories of Abe:\n- Abe greeted her.\n\nMemories of an unknown speaker:\n- No date"
    )
