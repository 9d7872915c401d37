"""The manual builds as a site, and reads the same there as on a git host."""

import os
import re
import subprocess
import sys
from collections import Counter
from functools import cache
from urllib.parse import unquote, urlsplit

import pytest
from manual.blocks import PAGES
from markdown_it import MarkdownIt
from places import ROOT

DOCS = ROOT / "docs"
GIT_HOST = MarkdownIt().enable("table")


@cache
def tokens(page):
    return GIT_HOST.parse(page.read_text())


def anchors(page):
    """As a git host names them: a heading that comes again gets a number."""
    seen = Counter()
    for opening, inline in zip(tokens(page), tokens(page)[1:], strict=False):
        if opening.type == "heading_open":
            text = "".join(part.content for part in inline.children)
            slug = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            yield f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1


def broken_links(page):
    parts = (part for token in tokens(page) for part in token.children or ())
    for address in filter(None, (part.attrGet("href") or part.attrGet("src") for part in parts)):
        link = urlsplit(unquote(address))
        target = (page.parent / link.path).resolve() if link.path else page
        if not link.scheme and not (
            target.exists() and (not link.fragment or link.fragment in anchors(target))
        ):
            yield address


def test_a_link_to_no_page_or_no_heading_is_found(tmp_path):
    (tmp_path / "b.md").write_text("# The `run's` folder\n")
    links = ["b.md#the-runs-folder", "b.md#the-run", "c.md", "#here", "#there", "https://example.org/c.md"]
    (tmp_path / "a.md").write_text("# Here\n" + " ".join(f"[it]({link})" for link in links))
    assert list(broken_links(tmp_path / "a.md")) == ["b.md#the-run", "c.md", "#there"]


def test_every_link_works_on_a_git_host():
    pages = [*PAGES, ROOT / "CONTRIBUTING.md"]
    assert [f"{page.relative_to(ROOT)}: {link}" for page in pages for link in broken_links(page)] == []


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    words = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", site]
    environment = os.environ | {"NO_MKDOCS_2_WARNING": "1"}
    return site, subprocess.run(words, cwd=ROOT, env=environment, capture_output=True, text=True)


def html_of(page, site):
    return (
        site / str(page.relative_to(DOCS).with_suffix("")).removesuffix("index") / "index.html"
    ).read_text()


@pytest.mark.slow
def test_the_site_builds_with_no_warning(built):
    _, done = built
    assert (done.returncode, re.findall(".*warning.*", done.stderr, re.IGNORECASE)) == (0, []), done.stderr


@pytest.mark.slow
def test_the_site_has_the_lists_tables_and_blocks_that_a_git_host_shows(built):
    def shape(html):
        return re.findall(r"<(/?[ou]l|li|tr|pre|h\d)\b", html)

    def differs(page):
        article = re.search("<article.*</article>", html_of(page, built[0]), re.DOTALL)[0]
        return shape(article) != shape(GIT_HOST.render(page.read_text()))

    assert [str(page.relative_to(DOCS)) for page in DOCS.rglob("*.md") if differs(page)] == []


@pytest.mark.slow
def test_a_bar_in_a_table_has_no_backslash_on_the_site(built):
    page = DOCS / "reference/commands.md"
    assert r"matrix\|complaint" in page.read_text()
    assert "matrix|complaint" in html_of(page, built[0])


@pytest.mark.slow
def test_no_page_loads_anything_from_another_server(built):
    loads = re.compile(r'<(?:link|script|img|iframe)\b[^>]*?\b(?:href|src)="([^"]*)"')
    addresses = {address for page in DOCS.rglob("*.md") for address in loads.findall(html_of(page, built[0]))}
    assert "site.css" in addresses
    assert [address for address in addresses if urlsplit(address).netloc] == []
