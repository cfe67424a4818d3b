"""Installs as users make them, each in a new environment outside the checkout. Run by `make test-installs`.

They need uv, a package index, LoCoMo, and Python 3.10 and the Python of MEMORYBENCH_NEWEST_PYTHON where uv finds them.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.system, pytest.mark.needs("uv")]

CHECKOUT = Path(__file__).resolve().parents[2]
FOR_THIS_RUN = ("PYTEST_", "MEMORYBENCH_TEST_")
# The extras that need no torch, each with tests that cannot run without it.
LIGHT_EXTRAS = {
    "mem0": ["tests/models/test_mem0.py", "tests/models/test_dense.py", "tests/models/test_local_models.py"],
    "langgraph": ["tests/local_systems/test_langgraph.py"],
    "mcp": ["tests/hosted/test_mcp.py"],
    "parquet": ["tests/datasets/test_hotpotqa.py"],
}
NEIGHBOURS = ("pytest-randomly", "pytest-asyncio", "pytest-timeout", "pytest-cov")
ASYNC_SUITE = """
import pytest

@pytest.mark.asyncio
@pytest.mark.memorybench("smoke")
async def test_async(retrieval):
    assert retrieval.found_evidence
"""


def run(*command, cwd=None):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(FOR_THIS_RUN)}
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=inherited, capture_output=True, encoding="utf-8", timeout=1200
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def uv(*arguments):
    return run(sys.executable, "-m", "uv", "--no-config", "--system-certs", "--no-python-downloads", *arguments)


def install(folder, python, *arguments):
    uv("venv", "--python", python, folder / "venv")
    interpreter = folder / "venv" / ("Scripts" if os.name == "nt" else "bin") / "python"
    uv("pip", "install", "--python", interpreter, *arguments)
    return interpreter


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution, so that both are tried."""
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--out-dir", folder, CHECKOUT)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("how", ["wheel-newest-python", "git-url"])
def test_init_and_locomo_work_from_a_base_install(how, wheel, tmp_path, real_data, monkeypatch):
    monkeypatch.setenv("MEMORYBENCH_DATA", str(real_data("locomo/locomo10.json").parents[1]))
    newest = os.environ.get("MEMORYBENCH_NEWEST_PYTHON", sys.executable)
    source = (sys.executable, f"git+{CHECKOUT.as_uri()}") if how == "git-url" else (newest, wheel)
    python = install(tmp_path, *source)
    project = tmp_path / "a new project"
    project.mkdir()

    run(python, "-m", "pytest_memorybench", "init", cwd=project)
    run(python, "-m", "pytest", "suites/locomo", "--provider=bm25", "--mb-out=out", cwd=project)

    recall = json.loads((project / "out/summary.json").read_bytes())["results"][0]["scores"]["overall"]["recall@10"]
    assert (round(recall["value"], 3), recall["n"]) == (0.551, 1536)
    assert "torch" not in uv("pip", "freeze", "--python", python)
    assert list(tmp_path.glob("venv/**/pytest_memorybench/py.typed"))


def test_the_oldest_python_and_dependencies_pass_the_tests_and_the_committed_baselines(tmp_path):
    python = install(tmp_path, "3.10", "--resolution=lowest-direct", "--editable", CHECKOUT)

    run(python, "-m", "pytest", "tests", "-m", "not system", "-n", "2", "-q", "-p", "no:cacheprovider", cwd=CHECKOUT)
    suites = ("suites/smoke", "suites/synthetic", "--mb-fail-on=no-baseline,inconclusive", f"--mb-out={tmp_path}/out")
    run(python, "-m", "pytest", *suites, cwd=CHECKOUT)


@pytest.mark.parametrize("extra", LIGHT_EXTRAS)
def test_an_extra_works_alone(extra, tmp_path):
    """Alone it may get newer packages than beside the others, which hold some back."""
    python = install(tmp_path, sys.executable, "--editable", f"{CHECKOUT}[{extra}]")

    output = run(python, "-m", "pytest", *LIGHT_EXTRAS[extra], "-n", "2", "-rs", "-p", "no:cacheprovider", cwd=CHECKOUT)

    lacking = set(re.findall(r"needs the package (\w+)", output))
    assert lacking <= {"sentence_transformers", "transformers"}


def test_common_plugins_change_no_score(wheel, tmp_path):
    python = install(tmp_path, sys.executable, wheel, *NEIGHBOURS)
    project = tmp_path / "project"
    project.mkdir()
    (project / "test_async.py").write_text(ASYNC_SUITE, encoding="utf-8")
    baseline = project / "snapshots/smoke/bm25.json"
    run(python, "-m", "pytest", "-p", "no:randomly", "--update-snapshots", cwd=project)
    expected = baseline.read_bytes()

    for workers in ("0", "2"):
        baseline.unlink()
        run(python, "-m", "pytest", "-n", workers, "--timeout=120", "--cov=.", "--update-snapshots", cwd=project)
        assert baseline.read_bytes() == expected
