"""The manual's links, and the pages that the source and the messages name."""
import re

from support import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
SOURCE_FOLDERS = ["bpf", "include", "packaging", "preload", "src", "tests", "tools"]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    outside_code = re.sub(r"`[^`]*`", "", prose(page))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", outside_code) if "://" not in link]


def anchors(page):
    """As GitHub makes them from the headings."""
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.+)", prose(page), re.M)}


def resolves(link, origin):
    path, _, anchor = link.partition("#")
    target = origin.parent / path if path else origin
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_and_anchor_leads_somewhere():
    found = [(link, page) for page in PAGES for link in links(page)]
    assert any("#" in link for link, _ in found)
    assert [f"{page.name}: {link}" for link, page in found if not resolves(link, page)] == []


def test_the_index_has_every_page():
    index = DOCS / "README.md"
    assert {page.name for page in DOCS.glob("*.md")} - {index.name, *links(index)} == set()


def test_the_source_names_only_pages_that_exist():
    found = [(link, path) for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*")
             if path.is_file() and path.suffix != ".pyc"
             for link in re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", path.read_text("latin-1"))]
    assert found
    assert [f"{path}: {link}" for link, path in found if not resolves(link, PAGES[0])] == []
