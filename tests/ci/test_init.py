import pytest

from pytest_memorybench.cli.init import TEMPLATES
from pytest_memorybench.cli.main import main
from pytest_memorybench.runs.settings import read_table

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
    assert said.count("skipped ") == 7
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
    assert capsys.readouterr().out.count("skipped ") == 7


def test_a_missing_folder_is_refused(tmp_path, capsys):
    assert main(["init", str(tmp_path / "typo")]) == 4
    assert "is no folder" in capsys.readouterr().err
    assert not (tmp_path / "typo").exists()


def test_what_it_writes_runs_at_once_with_bm25(project):
    (project.root / "pyproject.toml").unlink()
    assert main(["init", str(project.root)]) == 0
    run = project.pytest("suites/smoke")
    assert (run.code, run.result["provider"], run.result["status"]) == (0, "bm25", "complete")
