"""The skills that every workspace starts with, from the folders in `built_in/`."""

from functools import cache
from pathlib import Path

import yaml

from agentsettings.workspaces.models import Workspace
from capabilities.models import Skill

FOLDER = Path(__file__).with_name("built_in")


def add_built_in_skills(workspace: Workspace) -> None:
    """Adds those that are missing. A name that is taken keeps its skill, as its admins left it."""
    skills = [Skill(workspace=workspace, built_in=True, **values) for values in shipped_skills()]
    Skill.objects.bulk_create(skills, ignore_conflicts=True)


@cache
def shipped_skills() -> list[dict[str, str]]:
    return [_read(file) for file in sorted(FOLDER.glob("*/SKILL.md"))]


def _read(file: Path) -> dict[str, str]:
    _, front_matter, body = file.read_text(encoding="utf-8").split("---\n", 2)
    keys = yaml.safe_load(front_matter)
    label = keys["name"].replace("-", " ").capitalize()
    return {**keys, "label": label, "instructions": body.strip()}
