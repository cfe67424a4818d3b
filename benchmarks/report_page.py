"""Size of the HTML report for all of LoCoMo, and the time until it is usable.

    python benchmarks/report_page.py

It needs the `playwright` package, and `chromium` on PATH. "usable" is the time from opening the file until the overview
has been painted; "CPU" is what the page's thread worked until then, which a busy machine hardly changes. Each is the
median of five loads. The last column holds "usable" against a page of the smoke suite, loaded in turn with it.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright
from tabulate import tabulate

from pytest_memorybench.reports.html.columns import open_boards
from pytest_memorybench.reports.html.page import render

SUITES = Path(__file__).resolve().parents[1] / "suites"
LOADS = 5
RUNS = {
    "smoke": ("smoke",),
    "turns": ("locomo", "--update-snapshots"),
    "sessions": ("locomo", "--mb-option=unit=session"),
    "full": ("locomo", "--provider=full-context"),
}
PAGES = {
    "smoke suite": ("smoke",),
    "bm25": ("turns",),
    "bm25, before and after": ("turns", "sessions"),
    "full-context, before and after": ("full", "full"),
    "both, before and after": ("turns", "full", "sessions", "full"),
}
OFFLINE = ("gpu", "quic", "background-networking", "component-update", "sync")
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now() / 1000))))"


def run_suite(folder: Path, name: str) -> None:
    suite, *flags = RUNS[name]
    places = (f"--mb-out={folder / name}", f"--mb-snapshot-dir={folder / 'snapshots'}")
    command = [sys.executable, "-m", "pytest", str(SUITES / suite), "-q", *flags, *places]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
    if not (folder / name / "summary.json").exists():
        sys.exit(done.stdout + done.stderr)


def load(browser: Browser, page: Path) -> tuple[float, float]:
    """Seconds until usable, by the clock and by the thread's CPU time."""
    tab = browser.new_page(offline=True)
    session = tab.context.new_cdp_session(tab)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    tab.goto(page.as_uri(), timeout=300_000)
    seconds = tab.evaluate(PAINTED)
    metrics = {metric["name"]: metric["value"] for metric in session.send("Performance.getMetrics")["metrics"]}
    if not tab.locator("#scores").count():
        sys.exit(f"{page} did not draw its scores.")
    tab.close()
    return seconds, metrics["TaskDuration"]


def main() -> None:
    chromium = shutil.which("chromium") or sys.exit("Put chromium on PATH.")
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = Path(scratch)
        for name in RUNS:
            run_suite(folder, name)
        pages = [folder / f"{number}.html" for number in range(len(PAGES))]
        for page, runs in zip(pages, PAGES.values(), strict=True):
            page.write_text(render(open_boards([folder / name for name in runs])), encoding="utf-8")
        flags = ["--no-first-run", *(f"--disable-{feature}" for feature in OFFLINE)]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        rounds = [[load(browser, page) for page in pages] for _ in range(LOADS)]
        sizes = [page.stat().st_size / 1e6 for page in pages]
        print(f"Chromium {browser.version}")
    times = [[statistics.median(side) for side in zip(*loads, strict=True)] for loads in zip(*rounds, strict=True)]
    rows = [
        [name, size, usable, cpu, usable / times[0][0]]
        for name, size, (usable, cpu) in zip(PAGES, sizes, times, strict=True)
    ]
    print(tabulate(rows, ["page", "MB", "usable, s", "CPU, s", "against smoke"], tablefmt="pipe", floatfmt=".2f"))


if __name__ == "__main__":
    main()
