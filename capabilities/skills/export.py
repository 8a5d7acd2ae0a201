"""Skills as a zip of Agent Skills folders."""

import json
import math
import re
import stat
from collections.abc import Container, Iterable, Iterator
from io import RawIOBase
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from django.http import HttpRequest, StreamingHttpResponse

from agentsettings.common.text import SLUG_LENGTH
from agentsettings.web.rendering import streamed_download
from capabilities.models import Skill
from capabilities.skills.services import scope_of

# Fields that the format has no key for are written to its `metadata`, with this prefix.
METADATA_PREFIX = "agentsettings-"
WRAPPED_METADATA = f"{METADATA_PREFIX}metadata"


def download(request: HttpRequest, skills: Iterable[Skill], stem: str) -> StreamingHttpResponse:
    """Any member may ask for every skill, so the server holds only one at a time."""
    by_folder: dict[str, Skill] = {}
    for skill in skills:
        by_folder[_folder_for(skill.name, taken=by_folder)] = skill
    chunks = _zipped(by_folder)
    return streamed_download(
        request, chunks, filename=f"{stem}.zip", content_type="application/zip"
    )


class _Unsent(RawIOBase):
    """It cannot seek, so a zip never goes back over what it has written here."""

    def __init__(self) -> None:
        self.chunks: list[bytes] = []

    def write(self, chunk: Any) -> int:
        self.chunks.append(bytes(chunk))
        return len(chunk)

    def take(self) -> bytes:
        taken, self.chunks = self.chunks, []
        return b"".join(taken)


def _zipped(by_folder: dict[str, Skill]) -> Iterator[bytes]:
    unsent = _Unsent()
    with ZipFile(unsent, "w", ZIP_DEFLATED) as archive:
        for folder, skill in by_folder.items():
            archive.writestr(f"{folder}/SKILL.md", _document(skill, folder))
            for file in skill.files.defer(None):
                archive.writestr(path := f"{folder}/{file.path}", bytes(file.content))
                if file.executable:
                    archive.getinfo(path).external_attr = (stat.S_IFREG | 0o755) << 16
            yield unsent.take()
    yield unsent.take()


def _folder_for(name: str, *, taken: Container[str]) -> str:
    """The format allows no underscore, and only single hyphens between words."""
    stem = re.sub(r"[_-]+", "-", name).strip("-")
    folder, number = stem, 1
    while folder in taken:
        number += 1
        folder = f"{stem[: SLUG_LENGTH - 8].rstrip('-')}-{number}"
    return folder


def _document(skill: Skill, name: str) -> str:
    ours = {
        "name": skill.name,
        "label": skill.label,
        "targets": " ".join(skill.agent_targets),
        "enabled": str(skill.enabled).lower(),
        **{key: value for key, value in scope_of(skill).items() if value},
    }
    kept = dict(skill.front_matter)
    theirs = kept.pop("metadata", {})
    if not isinstance(theirs, dict):  # Some write it as one line of text.
        theirs = {WRAPPED_METADATA: theirs}
    metadata = theirs | {METADATA_PREFIX + key: value for key, value in ours.items()}
    lines = [
        f"name: {_quoted(name)}",
        f"description: {_quoted(skill.description or skill.label)}",
        *(f"{_key(key)}: {_value(kept[key])}" for key in sorted(kept)),
        "metadata:",
        *(
            f"  {_key(key)}: {_value(value, as_text=True)}"
            for key, value in sorted(metadata.items())
        ),
    ]
    return "\n".join(["---", *lines, "---", "", skill.instructions.strip(), ""])


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z]\w*(-\w+)*", key) else _quoted(key)


def _value(value: Any, *, as_text: bool = False) -> str:
    """An import reads every scalar as text. Switches and numbers go back without quotes."""
    if isinstance(value, dict):
        pairs = (f"{_key(key)}: {_value(each)}" for key, each in sorted(value.items()))
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    text = value if isinstance(value, str) else json.dumps(value)
    is_bare = not as_text and re.fullmatch(r"true|false|0|[1-9][0-9]*", text)
    return text if is_bare else _quoted(text)


def _quoted(text: str) -> str:
    import yaml  # Most workers never need it.

    scalar = yaml.safe_dump(text, default_style='"', allow_unicode=True, width=math.inf).strip()
    # Some readers end the front matter at any three hyphens, even within a line.
    return re.sub("-(?=--)", r"\\x2d", scalar)
