import re
from pathlib import Path

import pytest

from docs.generate import PARTS, regenerated

ROOT = Path(__file__).parents[1]
README, PAGES = ROOT / "README.md", sorted((ROOT / "docs").glob("*.md"))
MOST_WORDS = 25_000


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in (README, ROOT / "CHANGELOG.md", *PAGES):
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES if f"(docs/{page.name})" not in README.read_text()] == []


def test_it_stays_short():
    assert sum(len(page.read_text().split()) for page in (README, *PAGES)) <= MOST_WORDS


@pytest.mark.parametrize("part", PARTS)
def test_a_generated_part_is_up_to_date(part):
    [page] = [page for page in PAGES if f"<!--generated:{part}-->" in page.read_text()]
    assert page.read_text() == regenerated(page.read_text()), "Run `make docs`."


def test_every_server_variable_is_listed():
    listed = (ROOT / "docs/commands.md").read_text()
    settings = "".join(file.read_text() for file in (ROOT / "agentsettings/settings").glob("*.py"))
    variables = set(re.findall(r"\"(AGENTSETTINGS_\w+|\w+_URL)\"", settings))
    assert [name for name in variables if f"`{name}" not in listed] == []


def test_the_readmes_figures_are_those_of_the_benchmarks():
    figures = README.read_text().partition("## Figures")[2].partition("\n## ")[0]
    measured = set(re.findall(r"\d[\d,.]*\d%?", (ROOT / "docs/benchmarks.md").read_text()))
    assert set(re.findall(r"\d[\d,.]*\d%?", figures)) - measured == set()
