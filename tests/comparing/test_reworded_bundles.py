"""Bundles of a provider that rewords what it is told, and returns more than k."""

import json

import pytest

from tests.comparing.edits import copy_of, edit_rows, members, setting
from tests.support import Project

_REWORDING = """
from pytest_memorybench import Memory

class Facts:
    def __init__(self, namespace):
        self.facts = []

    def add(self, session):
        for turn in session.turns:
            _, room, _, _, thing, _, box, *_ = turn.text.split()
            text = f"{turn.speaker} keeps {thing} inside {box}. Well, so it is."
            self.facts.append(Memory(text, (session.id,), session.time))

    def search(self, query, k):
        return [Memory("Bo sailed a catamaran around Madagascar."), *self.facts]
"""


@pytest.fixture(scope="module")
def reworded(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("reworded") / "my project")
    project.write("facts.py", _REWORDING)
    run = project.pytest("--provider=facts.py:Facts", "--mb-k=10")
    assert run.code == 0 and run.rows[0]["retrieved"][1]["words"] and len(run.rows[0]["surplus"]) == 3, run
    return run, f"--data={project.root / 'tiny.json'}"


@pytest.fixture
def bundle(reworded, cli, tmp_path):
    def make(with_text):
        folder = copy_of(reworded[0], tmp_path / "run", manifest=setting("results.0.data.shareable", with_text))
        run = cli("publish", folder, "--out=bundle.zip")
        assert run.code == 0, run
        return run.folder

    return make


def test_without_text_no_matched_word_is_published_and_the_lengths_are_recomputed(cli, reworded, bundle):
    packed = bundle(False)
    content = b"".join(members(packed).values()).decode()
    assert [word for word in ("amber", "kelp", "box0", "box10", "catamaran") if word in content] == []
    run = cli("verify", packed, reworded[1])
    assert run.code == 0 and run.says("what each memory says (12)"), run
    assert not run.says("context_chars (") and not run.says("recall@1k_tokens (")
    run = cli("verify", edit_rows(packed, setting("5.metrics.recall@1k_tokens", 0)))
    assert run.code == 1 and run.says("recall@1k_tokens is stored as 0.0, and recomputes to 1.0"), run


def test_with_text_each_memory_is_traced_again(cli, reworded, bundle):
    packed = bundle(True)
    assert json.loads(members(packed)["questions.jsonl"].splitlines()[0])["surplus"][0]["text"]
    run = cli("verify", packed, reworded[1])
    assert run.code == 0 and not run.says("what each memory says"), run


def hide_the_invention(rows):
    rows[0]["retrieved"][0]["unsupported"], rows[0]["metrics"]["unsupported"] = False, 0


def pass_for_scorer_1(rows):
    rows[0]["tracing"]["by_content"] = False


@pytest.mark.parametrize(
    ("with_text", "change", "said"),
    [
        (True, hide_the_invention, "memory 1 has unsupported False, and its text gives True"),
        (True, setting("0.retrieved.1.ends", [1]), "memory 2 has ends (1,)"),
        (True, setting("5.surplus.1.ends", [1]), "memory 12 has ends (1,)"),
        (False, setting("0.retrieved.1.ends", [1, 2]), "the ends of memory 2 do not fit"),
        (False, setting("0.metrics.unsupported", 0), "unsupported is stored as 0.0, and recomputes to 0.1"),
        (False, pass_for_scorer_1, "not traced as its scorer traces"),
    ],
)
def test_an_edited_tracing_does_not_verify(cli, reworded, bundle, with_text, change, said):
    run = cli("verify", edit_rows(bundle(with_text), change), reworded[1])
    assert run.code == 1 and run.says(said), run


def test_what_only_shared_texts_support_is_taken_as_stored(cli, project, tmp_path):
    declared = 'class Facts:\n    shared_texts = ["Bo sailed a catamaran around Madagascar. Ask the helpdesk."]\n'
    project.write("facts.py", _REWORDING.replace("class Facts:\n", declared))
    run = project.pytest("--provider=facts.py:Facts")
    assert run.score("unsupported")[0] == 0, run
    folder = copy_of(run, tmp_path / "run", manifest=setting("results.0.data.shareable", True))
    packed = cli("publish", folder, "--out=bundle.zip").folder
    checked = cli("verify", packed, f"--data={project.root / 'tiny.json'}")
    assert checked.code == 0 and checked.says("a memory's support (12)"), checked
    assert b"helpdesk" not in b"".join(members(packed).values())
