import re
from pathlib import Path

from agentsettings.cli import main

ROOT = Path(__file__).parents[1]
README, PAGES = ROOT / "README.md", sorted((ROOT / "docs").glob("*.md"))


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


def test_every_command_and_server_variable_is_listed():
    listed = (ROOT / "docs/deployment.md").read_text()
    settings = "".join(file.read_text() for file in (ROOT / "agentsettings/settings").glob("*.py"))
    variables = set(re.findall(r"\"(AGENTSETTINGS_\w+|\w+_URL)\"", settings))
    wanted = [*variables, *(f"agentsettings {command}" for command in main.commands)]
    assert [name for name in wanted if f"`{name}" not in listed] == []
