"""Every entrance and kind of run, as a user types it. A new kind of run gets a row in `KINDS`."""

from dataclasses import dataclass

KEY = "planted-0123456789abcdef"
SYSTEM = f"--mb-provider=paying.py:Paying --mb-option api_key={KEY}"
SCENARIOS = """
import pytest

pytestmark = pytest.mark.memorybench("habits", ability="recall")
{}
""".format(
    "".join(
        f"\ndef test_{number}(agent_memory):\n"
        f"    agent_memory.say('Locker {number} holds my skates.')\n"
        f"    assert agent_memory.recall('What is in locker {number}?').has('skates')\n"
        for number in range(12)
    )
)
# `run()`, with the flags of the other entrances as its keywords.
SCRIPT = f"""
import sys
import pytest_memorybench as mb

flags = [argument.removeprefix("--").partition("=") for argument in sys.argv[1:]]
keywords = {{name.replace("-", "_"): value or True for name, _, value in flags}}
run = mb.run("locomo", "paying.py:Paying", options={{"api_key": "{KEY[:8]}" "{KEY[8:]}"}}, data="tiny.json", **keywords)
print(run)
sys.exit(run.failed)
"""


@dataclass(frozen=True)
class Kind:
    # A shell command. `{flags}` are the test's, and `{gate}` those for the gate where another command takes them.
    command: str
    # Fewer calls than it needs, and at least half of them.
    limit: int
    # The beginning of its flags.
    prefix: str = "--mb-"
    answers: bool = False
    # It has a baseline and a verdict.
    gated: bool = True
    resumes: bool = True
    records: bool = True
    # It has `{workers}`, for which these are tried.
    workers: tuple[str, ...] = ()


_LOCAL = ("", "-n 2")
_PYTEST = f"pytest {{workers}} {SYSTEM} {{flags}} {{gate}}"
_SHARD = f"pytest test_suite.py {SYSTEM} {{flags}}"
KINDS = {
    "questions": Kind(f"{_PYTEST} test_suite.py", 12, answers=True, workers=(*_LOCAL, "ssh")),
    # Two workers may leave three histories of three calls each to the resume.
    "sweep": Kind(f"{_PYTEST} test_suite.py --mb-sweep bonus=1,2", 9, workers=_LOCAL),
    "agent": Kind(f"{_PYTEST.replace(':Paying', ':Agent')} test_suite.py", 5),
    "scenarios": Kind(f"{_PYTEST} test_habits.py", 8, workers=_LOCAL),
    "run()": Kind("python script.py {flags} {gate}", 12, prefix="--", answers=True),
    "shards": Kind(
        f"{_SHARD} --mb-shard=1/2 --mb-out=one && {_SHARD} --mb-shard=2/2 --mb-out=two && "
        "memorybench merge one two --out=merged {merge_gate}",
        2,
        resumes=False,
    ),
    "questions and a study": Kind(
        f"{_PYTEST} test_suite.py efficiency --mb-sample=6", 10, gated=False, resumes=False, workers=_LOCAL
    ),
    "conformance": Kind(f"{_PYTEST} conformance -k 'finds or speakers'", 2, gated=False, resumes=False, workers=_LOCAL),
    "check": Kind(
        f"memorybench check {SYSTEM.replace('--mb-', '--')} --property=finds {{flags}}",
        2,
        prefix="--",
        gated=False,
        resumes=False,
    ),
    "score": Kind(
        "memorybench score answers.jsonl --data=tiny.json --out=scored --judge=openai:judge --no-cache {flags}",
        7,
        prefix="--",
        gated=False,
        resumes=False,
        records=False,
    ),
}
