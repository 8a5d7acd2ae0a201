"""Skills, as the run's profile allows them now. Only `skill.read` gives out instructions."""

from collections.abc import Iterable
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import QuerySet

from agentsettings.common.errors import NotFound
from agentsettings.common.text import SLUG_LENGTH
from capabilities.models import Skill
from capabilities.skills.services import matching
from capabilities.tools import Tier
from governor.gateway.budgets import take_skill_characters
from governor.gateway.builtins.registry import builtin, text
from governor.gateway.sessions import Session
from profiles.access.resolution import readable_skills

MAX_FOUND = 20


@builtin("skill.list", Tier.BASELINE)
def list_skills(session: Session) -> dict[str, Any]:
    """List the skills that this run can read: instructions for particular kinds of work."""
    return _summaries(_readable(session).defer("instructions"))


@builtin(
    "skill.search",
    Tier.BASELINE,
    {"query": text("A few words, all of which must occur.", 200)},
    required=["query"],
)
def search_skills(session: Session, query: str) -> dict[str, Any]:
    """Find skills by the words in their names, descriptions and instructions."""
    return _summaries(matching(_readable(session), query)[:MAX_FOUND])


@builtin(
    "skill.read",
    Tier.BASELINE,
    {
        "name": text("The skill's name.", SLUG_LENGTH),
        "offset": {"type": "integer", "minimum": 0, "description": "A reply's next_offset."},
    },
    required=["name"],
)
def read_skill(session: Session, name: str, offset: int = 0) -> dict[str, Any]:
    """Read a skill's instructions. A long one comes in parts, until next_offset is null."""
    found = _readable(session).filter(name=name)
    if not found:
        raise NotFound(f"This run has no skill “{name}”. skill.list names those it has.")
    body, start = found[0].instructions, int(offset)
    if start > len(body):
        raise ValidationError({"offset": f"The skill has only {len(body):,} characters."})
    wanted = min(len(body) - start, session.access.skills.chars_per_call)
    end = start + take_skill_characters(session, wanted)
    return {
        "name": name,
        "instructions": body[start:end],
        "next_offset": end if end < len(body) else None,
    }


def _readable(session: Session) -> QuerySet[Skill]:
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
