"""Skills as a zip of Agent Skills folders."""

import math
import re
from collections.abc import Container, Iterable

from django.http import HttpResponse

from agentsettings.common.text import SLUG_LENGTH
from agentsettings.web.rendering import zip_download
from capabilities.models import Skill

# Fields that the format has no key for are written to its `metadata`, with this prefix.
METADATA_PREFIX = "agentsettings-"


def download(skills: Iterable[Skill], stem: str) -> HttpResponse:
    by_folder: dict[str, Skill] = {}
    for skill in skills:
        by_folder[_folder_for(skill.name, taken=by_folder)] = skill
    files = {f"{name}/SKILL.md": _document(each, name).encode() for name, each in by_folder.items()}
    return zip_download(files, filename=f"{stem}.zip")


def _folder_for(name: str, *, taken: Container[str]) -> str:
    """The format allows no underscore, and only single hyphens between words."""
    stem = re.sub(r"[_-]+", "-", name).strip("-")
    folder, number = stem, 1
    while folder in taken:
        number += 1
        folder = f"{stem[: SLUG_LENGTH - 8].rstrip('-')}-{number}"
    return folder


def _document(skill: Skill, name: str) -> str:
    metadata = {
        "name": skill.name,
        "label": skill.label,
        "targets": " ".join(skill.agent_targets),
        "enabled": str(skill.enabled).lower(),
    }
    lines = [
        f"name: {_quoted(name)}",
        f"description: {_quoted(skill.description or skill.label)}",
        "metadata:",
        *(f"  {METADATA_PREFIX}{key}: {_quoted(value)}" for key, value in metadata.items()),
    ]
    return "\n".join(["---", *lines, "---", "", skill.instructions.strip(), ""])


def _quoted(text: str) -> str:
    import yaml  # Most workers never need it.

    scalar = yaml.safe_dump(text, default_style='"', allow_unicode=True, width=math.inf).strip()
    # Some readers end the front matter at any three hyphens, even within a line.
    return re.sub("-(?=--)", r"\\x2d", scalar)
