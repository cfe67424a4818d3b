"""What the default gate makes of real bugs, and of their fixes.

    python -m benchmarks.real_bugs [--runs DIR] [WORD ...]

Runs the pairs whose system, releases or bug hold one of the words, or all. Needs PyPI, the extras `dev`, `mem0` and
`langgraph`, and a Python whose SQLite loads extensions. Exits with 1 if fewer than 10 in 12 bugs are called a
regression, or a fix is.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path
from tabulate import tabulate

from benchmarks.real_bugs.pairs import PAIRS, Pair, System

ROOT = Path(__file__).parents[2]
SUITES = ("smoke", "synthetic", "behaviour", "conformance")
INSTALLS = Path(os.environ.get("MEMORYBENCH_CACHE") or user_cache_path("memorybench")) / "real-bugs"
NO_TELEMETRY = {"MEM0_TELEMETRY": "False", "ANONYMIZED_TELEMETRY": "False", "LANGSMITH_TRACING": "false"}
# The gravest first. The first two say that the system got worse, and the next two only that the run broke.
VERDICTS = (
    "regression",
    "contaminated",
    "incomplete",
    "incomparable",
    "inconclusive",
    "no-baseline",
    "improved",
    "pass",
)
CAUGHT = VERDICTS[:2]


def installed(requirement: str, *flags: str) -> Path:
    """A folder that holds this package, which is installed there on first use."""
    folder = INSTALLS / requirement
    if not folder.exists():
        partial = INSTALLS / f"{requirement}.partial"
        install = [sys.executable, "-m", "uv", "pip", "install", "-q", "--python", sys.executable]
        subprocess.run([*install, *flags, "--target", partial, requirement], check=True)
        partial.rename(folder)
    return folder


class Release(NamedTuple):
    """A project that uses one release of a system. Each step leaves a run's folder in it, and is done only once."""

    system: System
    version: str
    runs: Path

    @property
    def folder(self) -> Path:
        return self.runs / "-".join([self.system.adapter.replace(":", "."), *self.system.options, self.version])

    def _step(self, name: str, *arguments: str) -> list[dict]:
        """The results of `python -m ARGUMENTS`, which writes the run's folder `name`."""
        summary, log = self.folder / name / "summary.json", self.folder / f"{name}.log"
        if not summary.exists():
            packages = [installed(f"{self.system.package}=={self.version}", "--no-deps")]
            packages += [installed(requirement) for requirement in self.system.needs]
            path = os.pathsep.join(map(str, [*packages, ROOT]))
            environment = os.environ | NO_TELEMETRY | {"PYTHONPATH": path, "MEM0_DIR": str(self.folder / "mem0-home")}
            shutil.copytree(ROOT / "suites", self.folder / "suites", dirs_exist_ok=True)
            # What a release failed to delete must not reach its next run.
            shutil.rmtree(self.folder / "store", ignore_errors=True)
            (self.folder / "store.db").unlink(missing_ok=True)
            with log.open("w", encoding="utf-8") as output:
                command = [sys.executable, "-m", *arguments]
                subprocess.run(command, cwd=self.folder, env=environment, stdout=output, stderr=output)
        if not summary.exists():
            raise SystemExit(f"{self.system.name} {self.version} left no results:\n{log.read_text('utf-8')[-3000:]}")
        return json.loads(summary.read_text("utf-8"))["results"]

    def _pytest(self, name: str, suites: tuple[str, ...], flag: str) -> list[dict]:
        provider = f"--provider=benchmarks.real_bugs.adapters.{self.system.adapter}"
        options = [f"--mb-option={option}" for option in self.system.options]
        paths = [f"suites/{suite}" for suite in suites]
        return self._step(name, "pytest", "-q", *paths, provider, *options, f"--mb-out={name}", flag)

    def _merge(self, name: str, flag: str) -> list[dict]:
        # As the one shard of a run, a release is measured once, and serves both as a baseline and as a change.
        self._pytest("run", SUITES, "--mb-shard=1/1")
        return self._step(name, "pytest_memorybench", "merge", "run", f"--out={name}", flag)

    def write_baselines(self) -> bool:
        """Whether every suite got one."""
        return all(each["gate"]["verdict"] == "updated" for each in self._merge("baseline", "--update-snapshots"))

    def gated_against(self, base: "Release") -> list[dict]:
        base.write_baselines()
        baselines = base.folder / "snapshots"
        results = self._merge(f"against-{base.version}", f"--snapshot-dir={baselines}")
        # `merge` cannot repeat a loss to tell it from chance, as pytest does. So pytest decides where that may matter.
        unsure = tuple(each["dataset"] for each in results if each.get("lost") and not each["gate"]["failed"])
        if not unsure or verdict(results) in CAUGHT:
            return results
        sure = [each for each in results if each["dataset"] not in unsure]
        return sure + self._pytest(f"again-against-{base.version}", unsure, f"--mb-snapshot-dir={baselines}")


def verdict(results: list[dict]) -> str:
    return min((each["gate"]["verdict"] for each in results), key=VERDICTS.index)


def what_fell(results: list[dict]) -> str:
    """Each suite that failed, with its lost scenarios or the metrics that fell."""
    lines = []
    for result in results:
        gate = result["gate"]
        if gate["verdict"] != "regression":
            lines += [f"{result['dataset']}: {gate['verdict']}"] if gate["failed"] else []
            continue
        if result["dataset"] in ("behaviour", "conformance"):
            names = [each["id"].removeprefix(f"{result['dataset']}-") for each in result["lost"]]
        else:
            names = list(dict.fromkeys(each["metric"] for each in gate["findings"] if each["verdict"] == "regression"))
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        lines.append(f"{result['dataset']}: {', '.join(names[:3])}{more}")
    return "\n".join(lines)


def main(pairs: list[Pair], runs: Path) -> int:
    rows, caught, alarms = [], 0, 0
    for pair in pairs:
        good, bad = Release(pair.system, pair.good, runs), Release(pair.system, pair.bad, runs)
        if not good.write_baselines():
            # A gate that fails on both releases has told us nothing.
            raise SystemExit(
                f"{pair.system.name} {pair.good} got no baseline. With --runs, see {good.folder.name}/run.log."
            )
        bug, fix = bad.gated_against(good), good.gated_against(bad)
        caught += verdict(bug) in CAUGHT
        alarms += verdict(fix) in CAUGHT
        name = f"{pair.system.name} {pair.good}, {pair.bad}"
        rows.append([f"{name}\n{pair.bug}", verdict(bug), what_fell(bug), verdict(fix), what_fell(fix)])
        print(f"{name}: {verdict(bug)}, and its fix: {verdict(fix)}", file=sys.stderr, flush=True)
    print(tabulate(rows, ["system: good, bad", "the bug", "what fell", "the fix", "what fell"]))
    print(f"Caught {caught} of {len(pairs)} bugs. Called {alarms} of {len(pairs)} fixes a regression.")
    return int(12 * caught < 10 * len(pairs) or alarms > 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument("--runs", type=Path, metavar="DIR", help="keep the runs here, and reuse those that finished")
    given = parser.parse_args()
    chosen = [
        pair
        for pair in PAIRS
        if any(word in f"{pair.system.name} {pair.good} {pair.bad} {pair.bug}" for word in given.words or [""])
    ]
    if not chosen:
        parser.error("no pair holds any of these words; benchmarks/real_bugs/pairs.py lists them")
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(chosen, (given.runs or Path(scratch)).resolve()))
