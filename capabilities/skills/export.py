"""Skills as a zip of Agent Skills folders."""

import io
import math
import re
import zipfile
from collections.abc import Iterable

import yaml
from django.http import HttpResponse
from django.utils.http import content_disposition_header

from agentsettings.common.text import SLUG_LENGTH
from capabilities.models import Skill

# What the format has no key for travels in its `metadata`, under this prefix.
METADATA_PREFIX = "agentsettings-"


def download(skills: Iterable[Skill], stem: str) -> HttpResponse:
    content = io.BytesIO()
    folders: set[str] = set()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for skill in skills:
            folder = _folder_for(skill.name, taken=folders)
            folders.add(folder)
            archive.writestr(f"{folder}/SKILL.md", _document(skill, folder))
    headers = {"Content-Disposition": content_disposition_header(True, f"{stem}.zip")}
    return HttpResponse(content.getvalue(), content_type="application/zip", headers=headers)


def _folder_for(name: str, *, taken: set[str]) -> str:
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
    scalar = yaml.safe_dump(text, default_style='"', allow_unicode=True, width=math.inf).strip()
    # Some readers end the front matter at any three hyphens, even within a line.
    return re.sub("-(?=--)", r"\\x2d", scalar)
