"""The manual's links, and the pages that the source names, lead somewhere."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
SOURCE_FOLDERS = "adaptation benchmarks cli exporter flowgraphs grc_blocks hub rffi systemd tests"
SOURCE_SUFFIXES = {".py", ".yml", ".toml", ".grc", ".service", ".target", ".html", ".jinja", ".json", ".sh"}


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each relative link."""
    for target in re.findall(r"\]\((?!\w+:)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield ((page.parent / path).resolve() if path else page), anchor


def test_every_link_leads_to_a_file_and_a_heading():
    found = [(page.name, path, anchor) for page in PAGES for path, anchor in links(page)]
    broken = [link for link in found if not link[1].exists() or (link[2] and link[2] not in anchors(link[1]))]
    assert found and broken == []


def test_every_page_that_the_source_names_exists():
    files = [path for folder in SOURCE_FOLDERS.split() for path in (ROOT / folder).rglob("*")]
    texts = {path: path.read_text() for path in files if path.suffix in SOURCE_SUFFIXES}
    named = [(path, page) for path, text in texts.items() for page in re.findall(r"docs/[\w/-]+\.md", text)]
    assert named and [(path.name, page) for path, page in named if not (ROOT / page).exists()] == []


def test_every_page_and_picture_is_linked_to():
    linked = {path for page in PAGES for path, _ in links(page) if path != page}
    assert [path.name for path in ROOT.glob("docs/**/*.*") if path.resolve() not in linked] == []
