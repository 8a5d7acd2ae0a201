"""Skills, as the run's profile allows them now. Only `skill.read` gives out instructions."""

import posixpath
from collections.abc import Iterable
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import QuerySet

from agentsettings.common.errors import NotFound
from agentsettings.common.skill_files import MAX_PATH_BYTES, quoted
from agentsettings.common.text import SLUG_LENGTH
from capabilities.models import Skill, SkillFile
from capabilities.skills.services import matching
from capabilities.tools import Tier
from governor.gateway.budgets import take_skill_characters
from governor.gateway.builtins.registry import builtin, text
from governor.gateway.sessions import Session
from governor.protocol.skills import DOCUMENT
from profiles.access.resolution import readable_skills

MAX_FOUND, FILES_PER_CALL = 20, 50
NOT_TEXT = "It is not text. If this run has the skill's folder, use the file that is there."


@builtin("skill.list", Tier.BASELINE)
def list_skills(session: Session) -> dict[str, Any]:
    """List the skills that this run can read: instructions for particular kinds of work."""
    return _summaries(readable(session).defer("instructions"))


@builtin(
    "skill.search",
    Tier.BASELINE,
    {"query": text("A few words, all of which must occur.", 200)},
    required=["query"],
)
def search_skills(session: Session, query: str) -> dict[str, Any]:
    """Find skills by the words in their names, descriptions and instructions."""
    return _summaries(matching(readable(session), query)[:MAX_FOUND])


@builtin(
    "skill.read",
    Tier.BASELINE,
    {
        "name": text("The skill's name.", SLUG_LENGTH),
        "path": text("One of its files, or a folder to list. / lists them all.", MAX_PATH_BYTES),
        "offset": {"type": "integer", "minimum": 0, "description": "A reply's next_offset."},
    },
    required=["name"],
)
def read_skill(session: Session, name: str, path: str = "", offset: int = 0) -> dict[str, Any]:
    """Read a skill's instructions or files. Long ones come in parts, until next_offset is null."""
    skill = readable(session).filter(name=name).first()
    if skill is None:
        raise NotFound(f"This run has no skill “{name}”. skill.list names those it has.")
    # As the instructions may spell it: ./scripts/run.sh, say.
    wanted, start = posixpath.normpath(f"/{path or DOCUMENT}").lstrip("/"), int(offset)
    if wanted == DOCUMENT:
        part = _part(session, "instructions", skill.instructions, start)
        files = _listing(list(skill.files.all()), 0) if start == 0 else {}
        if files.pop("next_offset", None):
            files["more_files"] = "Give the path / to list them all."
        return {"name": name, **part, **(files if files.get("files") else {})}
    reply = {"name": name, "path": wanted}
    if file := skill.files.filter(path=wanted).first():
        if (content := file.text) is None:
            return reply | {"size": file.size, "text": None, "note": NOT_TEXT}
        return reply | _part(session, "text", content, start)
    inside = [each for each in skill.files.all() if f"/{each.path}".startswith(f"/{wanted}/")]
    if wanted and not inside:
        raise NotFound(f"The skill “{name}” has no file {quoted(path)}. The path / lists them.")
    return reply | _listing(inside or list(skill.files.all()), start)


def _part(session: Session, key: str, body: str, start: int) -> dict[str, Any]:
    if start > len(body):
        raise ValidationError({"offset": f"It has only {len(body):,} characters."})
    end = start + take_skill_characters(session, len(body) - start)
    return {key: body[start:end], "next_offset": end if end < len(body) else None}


def _listing(files: list[SkillFile], start: int) -> dict[str, Any]:
    end = start + FILES_PER_CALL
    return {
        "files": [
            {"path": file.path, "size": file.size, "executable": file.executable}
            for file in files[start:end]
        ],
        "next_offset": end if end < len(files) else None,
    }


def readable(session: Session) -> QuerySet[Skill]:
    run = session.run
    return readable_skills(
        run.workspace_id,
        session.access.skills,
        project_id=run.project_id,
        profile_id=run.profile_id,
        agent=run.plan["agent"],
    )


def _summaries(skills: Iterable[Skill]) -> dict[str, Any]:
    return {"skills": [{"name": s.name, "description": s.description or s.label} for s in skills]}
