"""Providers, conftests and command lines that are unusual, but that someone will write."""

from tests.support import SUITE

FACTORY = "import pytest, odd\n@pytest.fixture(scope='session')\ndef provider_factory():\n    return odd.Odd\n"


def odd(project, body, *arguments):
    header = (
        "import asyncio, datetime, time, numpy, stores\nfrom pytest_memorybench import *\nclass Odd(stores.Store):\n"
    )
    project.write("odd.py", header + body)
    return project.pytest(*(arguments or ["--provider=odd:Odd"]))


def test_a_path_after_a_flag_does_not_move_the_project(project, tmp_path):
    project.store("--update-snapshots")
    (tmp_path / "elsewhere").mkdir()
    worse = ("--provider=stores.py:Store", "--mb-option=returns=nothing")

    run = project.python("pytest", *worse, "--mb-out", tmp_path / "elsewhere")

    assert run.code == 1 and run.says(": regression"), run


def test_subclasses_of_str_and_datetime_and_a_version_set_late_are_fine(project):
    run = odd(
        project,
        """
    version = "unknown"
    def __init__(self, namespace):
        super().__init__(namespace)
        self.version, self.loop = "2", asyncio.get_event_loop()
    def search(self, query, k):
        Stamp = type("Stamp", (datetime.datetime,), {})
        found = super().search(query, k)
        return [Memory(numpy.str_(m.text), list(numpy.array(m.sources)), Stamp(2023, 5, 1)) for m in found]
""",
    )

    assert run.code == 0 and run.score("recall@10") == (1, 12), run
    assert run.rows[0]["retrieved"][0]["time"] == "2023-05-01T00:00:00"


def test_an_assertion_inside_the_provider_is_an_error_also_when_a_test_calls_it(project):
    project.write("test_suite.py", f"{SUITE}\ndef test_own(provider):\n    provider.count()\n")

    run = odd(project, "    def count(self):\n        assert not self.sessions\n")

    assert (run.code, run.verdict) == (1, "incomplete"), run


def test_a_miss_with_a_message_of_its_own_leaks_no_key(project):
    project.write("test_suite.py", SUITE.replace("retrieval.explain()", "retrieval.memories[0].text"))

    run = project.store("-n", "2", "--junitxml=junit.xml", api_key="sk-planted-0123456789", returns="echo")

    assert run.code == 0 and "planted" not in (project.root / "junit.xml").read_text(encoding="utf-8"), run


def test_a_thread_that_a_timed_out_call_left_does_not_keep_the_process_alive(project):
    body = "    async def ready(self):\n        await asyncio.to_thread(time.sleep, 600)\n"

    run = odd(project, body, "--provider=odd:Odd", "--mb-timeout=2", "-k", "h0")

    assert (run.code, run.verdict) == (1, "incomplete"), run


def test_a_call_that_swallows_its_timeout_ends_the_process(project):
    project.write("conftest.py", FACTORY)
    body = "    def ready(self):\n        while True:\n            try: time.sleep(1)\n            except: pass\n"

    run = odd(project, body, "--mb-timeout=1")

    assert run.code == 1 and run.says("cannot be interrupted"), run
    assert run.read("manifest.json")["results"][0]["status"] == "incomplete"


def test_two_factories_cannot_share_one_result(project):
    for folder in ("one", "two"):
        project.write(f"{folder}/conftest.py", FACTORY)
        project.write(f"{folder}/test_{folder}.py", SUITE.replace("tiny.json", "../tiny.json"))

    assert odd(project, "    pass\n", "one", "two").refused("provider_factory fixtures differ")


def test_a_copy_of_a_suite_with_another_assertion_is_held_to_the_baseline_until_an_update(project):
    project.store("--update-snapshots")
    project.write("test_copy.py", SUITE.replace("assert retrieval.found", "assert not retrieval.found"))

    # The baseline does not say which of the two it was written from, so neither may hide the other's misses.
    assert project.store().verdict == "regression"
    project.store("--update-snapshots")
    run = project.store()

    assert run.code == 0, run
    assert [run.score(f"pass_rate:test_{name}.test_retrieval")[0] for name in ("suite", "copy")] == [1, 0]


def test_no_baseline_is_written_beside_a_skipped_provider_that_has_one(project):
    project.store("--provider=recent", "--update-snapshots")
    before = project.baselines()

    run = project.store(
        "--provider=recent", "--update-snapshots", "--mb-k=3", "--mb-option=stores.py:Store.fault=__init__ unavailable"
    )

    assert run.code == 1 and project.baselines() == before, run


def test_a_resume_of_some_tests_cannot_hide_those_that_never_ran(project):
    stopped = project.store("-x", "--mb-strict", "-k", "h0", miss=["box0"])

    run = project.store(f"--mb-resume={stopped.folder.name}", "-k", "h0-q000", miss=["box0"])

    assert (run.code, run.verdict) == (1, "incomplete") and run.says("have never run"), run


def test_a_suite_of_answer_tests_alone_says_how_to_turn_them_on(project, workers):
    project.write("test_suite.py", SUITE.replace("def test_retrieval", "def unused"))

    run = project.pytest(*workers)

    assert run.code == 1 and run.says("--mb-answerer"), run


def test_a_history_whose_results_say_nothing_scores_zero_with_a_warning(project):
    body = """
    def search(self, query, k):
        self._returns = "text"
        return super().search(query, k) if "room0" in query.text else ["They talked."]
"""
    run = odd(project, body)

    assert run.score("recall@10") == (0.5, 12) and run.says("50% of the memories say nothing that a turn says"), run


def test_the_garbage_collector_still_frees_providers_and_is_left_as_it_was(project):
    project.write(
        "conftest.py",
        """
import atexit, gc, weakref
class Ring:
    def __init__(self):
        self.me = self
EARLY, THRESHOLDS = [Ring()], gc.get_threshold()
@atexit.register
def after_pytest():
    early = weakref.ref(EARLY.pop())
    gc.collect()
    print("what was there before the run is freed:", early() is None and gc.get_threshold() == THRESHOLDS)
""",
    )
    body = """
    earlier = []
    def __init__(self, namespace):
        import gc, weakref
        super().__init__(namespace)
        gc.collect()
        assert not any(ring() for ring in self.earlier)
        self.ring = self
        self.earlier.append(weakref.ref(self))
"""
    run = odd(project, body)

    assert run.code == 0 and run.says("what was there before the run is freed: True"), run
