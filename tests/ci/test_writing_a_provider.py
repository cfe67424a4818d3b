"""The example of the page on writing a provider, and its commands."""

import runpy
from contextlib import closing

from pytest_memorybench import Query, Session, Turn
from tests.ci.test_tutorial import blocks

PAGE = "how-to/writing-a-provider.md"


def saved(folder):
    (folder / "store.py").write_text(blocks(PAGE, "python")[0], encoding="utf-8")
    return folder / "store.py"


def test_the_example_passes_the_check_and_the_suite_and_leaves_no_user_behind(tmp_path, shell):
    store = runpy.run_path(str(saved(tmp_path)))["Store"]
    done = shell(blocks(PAGE, "sh")[0], tmp_path)

    assert done.returncode == 0, done.stdout + done.stderr
    for name in ("memories.db", "smoke.db"):
        assert (tmp_path / name).exists() and store.namespaces(path=tmp_path / name) == []


def test_users_share_one_database_that_outlives_them(tmp_path):
    store, path = runpy.run_path(str(saved(tmp_path)))["Store"], tmp_path / "all.db"
    for user in ("user1", "user12", "User1"):
        with closing(store(user, path)) as memory:
            memory.add(Session("s", None, (Turn("t", "Ann", "user", f"I am {user}."),)))
    with closing(store("user1", path)) as first, closing(store("User1", path)) as other:
        assert sorted(store.namespaces(path=path)) == ["User1", "user1", "user12"]
        other.forget("t")
        assert [found.text for found in first.search(Query("Who am I?", None), 5)] == ["Ann: I am user1."]
        first.delete()

    assert store.namespaces(path=path) == ["user12"]
