import os
import shutil

import pytest

from tests.report.building import report
from tests.support import Project

_ANSWERING = """
from stores import Store

class Notes(Store):
    def answer(self, query):
        found = self.search(query, 1)
        return found[0].text.split()[4] if found else "I do not know."
"""
_OFFLINE = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


@pytest.fixture(scope="session")
def red_gate(tmp_path_factory):
    """Two real runs and their page. The second has lost the four temporal questions of twelve."""
    project = Project(tmp_path_factory.mktemp("report") / "my project")
    project.write("notes.py", _ANSWERING)
    flags = ("--provider=notes.py:Notes", "--mb-answerer=provider", "--mb-similarity=off")
    env = {"MEMORYBENCH_CACHE": str(project.root / "cache")}
    before = project.pytest(*flags, "--update-snapshots", env=env)
    after = project.pytest(*flags, '--mb-option=miss=["box8", "box10"]', env=env)
    assert (before.code, after.verdict) == (0, "regression"), (before, after)
    return before, after, report(before.folder, after.folder)


@pytest.fixture(scope="session")
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        if os.environ.get("MEMORYBENCH_TEST_ALL"):
            pytest.fail("needs chromium on PATH", pytrace=False)
        pytest.skip("needs chromium on PATH")
    return path


# Playwright keeps an event loop running in this thread, which must be gone before other packages' tests.
@pytest.fixture(scope="package")
def browser_tab(chromium):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_OFFLINE, timeout=300_000)
        tab = browser.new_page(offline=True)
        tab.set_default_timeout(120_000)
        yield tab
        browser.close()


@pytest.fixture
def visit(browser_tab):
    """Open a page. The test fails if that logs anything, raises, or asks for any other file."""
    faults, opened = [], set()
    listeners = {
        "console": lambda message: faults.append(message.text),
        "pageerror": lambda error: faults.append(str(error)),
        "request": lambda request: request.url.partition("#")[0] in opened or faults.append(request.url),
    }

    def open_page(path, fragment="", width=1280, scheme="light"):
        opened.add(path.as_uri())
        browser_tab.set_viewport_size({"width": width, "height": 800})
        browser_tab.emulate_media(color_scheme=scheme)
        # A reload would return to the place that an earlier test left.
        browser_tab.goto("about:blank")
        browser_tab.goto(f"{path.as_uri()}#{fragment}")
        return browser_tab

    for event, listener in listeners.items():
        browser_tab.on(event, listener)
    yield open_page
    for event, listener in listeners.items():
        browser_tab.remove_listener(event, listener)
    assert faults == []
