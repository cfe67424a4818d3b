"""The manual's generated pages, and the site that is built from it."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from tests.report.conftest import chromium  # noqa: F401

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"


def test_the_generated_pages_are_current():
    pages = runpy.run_path(str(DOCS / "tools/generate.py"))["pages"]()

    assert "| `--mb-k N` |" in pages["reference/flags.md"]
    stale = [name for name, text in pages.items() if (DOCS / name).read_text(encoding="utf-8") != text]
    assert stale == [], "Run `make docs`, and commit what it writes."


def test_links_lead_to_files_in_the_repository():
    """The site's build checks its own links, but not the README's, nor the pages' as GitHub shows them."""
    links = [
        (page.relative_to(ROOT).as_posix(), target)
        for page in (*ROOT.glob("*.md"), *DOCS.rglob("*.md"))
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8"))
    ]

    assert len(links) > 100
    assert [(page, target) for page, target in links if not ((ROOT / page).parent / target).exists()] == []


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("the site")
    done = subprocess.run([sys.executable, "-m", "mkdocs", "build", "-d", folder], cwd=ROOT, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return folder


@pytest.mark.needs("mkdocs", "material")
def test_the_site_lists_every_page_and_loads_nothing_from_other_hosts(site):
    front = (site / "index.html").read_text(encoding="utf-8")
    for page in DOCS.glob("*/*.md"):
        assert f'href="{page.relative_to(DOCS).with_suffix(".html").as_posix()}"' in front
    for page in site.rglob("*.html"):
        assert not re.search(r'<(script|link|img)[^>]*="(https?:)?//', page.read_text(encoding="utf-8")), page


@pytest.mark.needs("mkdocs", "material", "playwright")
def test_search_works_in_the_site_opened_from_disk(site, chromium):  # noqa: F811
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        tab.set_default_timeout(60_000)
        tab.goto((site / "how-to/report.html").as_uri())
        tab.locator(".md-search__input").press_sequentially("leaderboard")
        tab.locator('.md-search-result__link[href*="how-to/publishing.html"]').first.click()
        tab.wait_for_url("**/how-to/publishing.html*")
        assert tab.locator("h1").inner_text().startswith("Publishing results")
