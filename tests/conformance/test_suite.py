import shutil
import subprocess
import sys
from pathlib import Path

from pytest_memorybench.support.paths import bundled

STORES = Path(__file__).with_name("stores.py")


def run_suite(project, *flags):
    shutil.copytree(bundled("suites") / "conformance", project / "conformance")
    command = [sys.executable, "-m", "pytest", "conformance", "-q", *flags]
    return subprocess.run(command, cwd=project, capture_output=True, encoding="utf-8", errors="replace", check=False)


def test_a_lacking_property_fails_the_run_and_the_bound_comes_first(tmp_path):
    done = run_suite(tmp_path, f"--provider=recent,{STORES}:Keyless", "-n", "1")
    assert done.returncode == 1, done.stdout
    assert done.stdout.index("at most 2,760 calls") < done.stdout.index("[100%]")
    assert "1 failed, 19 passed, 26 skipped" in done.stdout
    assert "test_property[recent-early-sessions]" in done.stdout


def test_the_timeout_applies(tmp_path):
    done = run_suite(tmp_path, f"--provider={STORES}:Hangs", "--mb-timeout=1", "-k", "finds")
    assert (done.returncode, "timed out after 1 s" in done.stdout) == (1, True), done.stdout
