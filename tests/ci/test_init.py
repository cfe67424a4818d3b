import json
import re
import subprocess
from importlib import metadata

import pytest
import yaml

from pytest_memorybench.cli.init import TEMPLATES
from pytest_memorybench.cli.main import main
from pytest_memorybench.config.project import read_table
from tests.ci.github import ACTION

TABLE = {"provider": "bm25", "providers": {"mine": {"use": "memory_provider.py:Store"}}}


def contents(root):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_it_names_what_it_writes_and_never_overwrites(tmp_path, capsys):
    assert main(["init", str(tmp_path)]) == 0
    said = capsys.readouterr().out
    assert {line.split()[1] for line in said.splitlines() if line.startswith("wrote")} == contents(tmp_path).keys()
    assert ".gitignore, since runs are large and hold dataset text: .memorybench/ .benchmarks/" in said
    assert read_table(tmp_path) == TABLE

    for name in contents(tmp_path):
        (tmp_path / name).write_text("[tool.memorybench]\nk = 10\n", encoding="utf-8")
    (tmp_path / ".gitignore").write_text("/.memorybench\n.benchmarks/\n", encoding="utf-8")
    edited = contents(tmp_path)
    assert main(["init", str(tmp_path)]) == 0
    said = capsys.readouterr().out
    assert contents(tmp_path) == edited
    assert said.count("skipped ") == len(edited) - 1
    assert ".gitignore" not in said


@pytest.mark.parametrize(
    "old",
    [
        b"",
        b'[project]\nname = "caf\xc3\xa9"  # no newline at the end',
        b"[tool.ruff]\r\nline-length = 99\r\n",
        b"\xef\xbb\xbf[project]\n",
        b'# [tool.memorybench]\ntext = """\n[tool.memorybench]\n"""\n',
    ],
)
def test_pyproject_keeps_every_byte(tmp_path, old):
    path = tmp_path / "pyproject.toml"
    path.write_bytes(old)
    path.chmod(0o640)
    mode = path.stat().st_mode
    assert main(["init", str(tmp_path)]) == 0
    new = path.read_bytes()
    assert new.startswith(old)
    assert new.count(b"\r\n") == (new.count(b"\n") if b"\r" in old else 0)
    assert path.stat().st_mode == mode
    assert read_table(tmp_path) == TABLE


@pytest.mark.parametrize(
    ("old", "advised"),
    [
        (b'[tool.memorybench.providers.x]\nuse = "bm25"\n', False),
        (b"[tool]\nmemorybench = { k = 5 }\n", False),
        (b"tool = { ruff = {} }\n", True),
        (b"tool = 3\n", True),
        (b"[[tool]]\n", True),
        (b"[project\n", True),
        ("[project]\n".encode("utf-16"), True),
        (b"a = " + b"[" * 5000, True),
    ],
    ids=range(8),
)
def test_a_pyproject_that_cannot_take_the_table_is_left_alone(tmp_path, capsys, old, advised):
    (tmp_path / "pyproject.toml").write_bytes(old)
    assert main(["init", str(tmp_path)]) == 0
    said = capsys.readouterr().out
    assert (tmp_path / "pyproject.toml").read_bytes() == old
    assert "skipped pyproject.toml" in said
    assert ((TEMPLATES / "settings.toml").read_text(encoding="utf-8") in said) == advised


def test_it_writes_through_no_link_and_past_no_file(tmp_path, capsys):
    root, outside = tmp_path / "project", tmp_path / "outside"
    root.mkdir()
    outside.mkdir()
    (outside / "settings").touch()
    (root / "suites").symlink_to(outside, target_is_directory=True)
    (root / "memory_provider.py").symlink_to(outside / "absent.py")
    (root / "pyproject.toml").symlink_to(outside / "settings")
    (root / ".github").touch()
    assert main(["init", str(root)]) == 0
    assert contents(outside) == {"settings": b""}
    said = capsys.readouterr().out
    assert "skipped suites/smoke/" in said and "wrote" not in said


def test_a_missing_folder_is_refused(tmp_path, capsys):
    assert main(["init", str(tmp_path / "typo")]) == 4
    assert "is no folder" in capsys.readouterr().err
    assert not (tmp_path / "typo").exists()


def test_what_it_writes_runs_at_once_with_bm25(project):
    (project.root / "pyproject.toml").unlink()
    assert main(["init", str(project.root)]) == 0
    run = project.pytest("suites/smoke")
    assert (run.code, run.result["provider"], run.result["status"]) == (0, "bm25", "complete")


def test_a_suite_comes_with_its_files_and_nothing_else(tmp_path):
    assert main(["init", str(tmp_path), "--suite=forgetting", "--suite=suites/beam/"]) == 0
    assert contents(tmp_path).keys() == {
        "suites/forgetting/conftest.py",
        "suites/forgetting/test_forgetting.py",
        "suites/beam/test_beam.py",
    }


def test_every_suite_and_fixture_that_the_manual_names_can_be_written(tmp_path):
    pages = [ACTION.parent / "README.md", *(ACTION.parent / "docs").rglob("*.md")]
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    named = set(re.findall(r"\bsuites/[a-z][a-z_-]+|\bfixtures/[a-z_-]+\.[a-z]+", text))

    assert main(["init", str(tmp_path), "--suite=all"]) == main(["init", str(tmp_path), "--agent"]) == 0
    assert {"suites/conformance", "fixtures/example.yaml"} <= named
    assert [name for name in named if not (tmp_path / name).exists()] == []


@pytest.mark.parametrize(
    ("flag", "said"),
    [("--suite=locmo", "Did you mean 'locomo'?"), ("--suite=../fixtures", "Unknown suite"), ("--sample=0", "--sample")],
)
def test_a_wrong_flag_writes_nothing(tmp_path, capsys, flag, said):
    assert main(["init", str(tmp_path), "--suite=smoke", flag]) == 4
    assert said in capsys.readouterr().err
    assert contents(tmp_path) == {}


def test_flags_become_settings_or_are_printed_for_a_table_that_exists(tmp_path, capsys):
    assert main(["init", str(tmp_path), "--histories=3", '--recordings=my "tapes"']) == 0
    assert read_table(tmp_path) == {**TABLE, "histories": 3, "recordings": 'my "tapes"'}
    assert main(["init", str(tmp_path), "--sample=50"]) == 0
    assert "Set these there:\n\nsample = 50\n" in capsys.readouterr().out


def workflow(root):
    return yaml.safe_load((root / ".github/workflows/memorybench.yml").read_text(encoding="utf-8"))


def test_the_workflow_runs_on_the_default_branch_and_in_a_merge_queue(tmp_path):
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    head = ["git", "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk"]
    subprocess.run(head, cwd=tmp_path, check=True)
    assert main(["init", str(tmp_path)]) == 0
    # YAML 1.1 reads the key `on` as true.
    triggers = workflow(tmp_path)[True]
    assert triggers["push"] == {"branches": ["main", "master", "trunk"]}
    assert "merge_group" in triggers


GIT = {"vcs_info": {"vcs": "git", "commit_id": "c0ffee"}}


@pytest.mark.parametrize(
    ("file", "content", "origin", "last_command"),
    [
        ("uv.lock", 'name = "pytest-memorybench"', {}, "uv sync --locked --all-groups --all-extras"),
        ("poetry.lock", 'name = "pytest-memorybench"', {}, "poetry install --all-groups --all-extras"),
        ("requirements.txt", "./pytest_memorybench-1.whl", {}, "python -m pip install -r requirements.txt"),
        ("uv.lock", 'name = "pytest"', {}, "exit 1"),
        ("a b.whl", "", {"url": "PROJECT/a%20b.whl"}, "python -m pip install './a b.whl'"),
        ("x", "", {"url": "PROJECT/../elsewhere.whl"}, "exit 1"),
        (
            "x",
            "",
            {"url": "https://example.com/m.git", **GIT},
            "python -m pip install 'pytest-memorybench @ git+https://example.com/m.git@c0ffee'",
        ),
        ("x", "", {"url": "https://token@example.com/m.git", **GIT}, "exit 1"),
    ],
)
def test_the_install_step_is_filled_in_where_ci_can_reach_the_package(
    tmp_path, monkeypatch, file, content, origin, last_command
):
    root, record = tmp_path / "project", tmp_path / "direct_url.json"
    root.mkdir()
    (root / file).write_text(content, encoding="utf-8")
    (tmp_path / "elsewhere.whl").touch()
    record.write_text(json.dumps(origin).replace("PROJECT", root.as_uri()), encoding="utf-8")
    monkeypatch.setattr(metadata, "distribution", lambda name: metadata.PathDistribution(tmp_path))

    assert main(["init", str(root)]) == 0
    (step,) = [step for step in workflow(root)["jobs"]["memorybench"]["steps"] if step.get("name") == "Install"]
    assert step["run"].splitlines()[-1] == last_command
