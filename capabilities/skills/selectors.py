from collections.abc import Iterable

from django.db.models import QuerySet

from agentsettings.errors import NotFound
from agentsettings.workspaces.models import Workspace
from capabilities.models import Skill


def skills_of(workspace: Workspace) -> QuerySet[Skill]:
    return Skill.objects.filter(workspace=workspace)


def skill_named(workspace: Workspace, name: str) -> Skill:
    if skill := skills_of(workspace).filter(name=name).first():
        return skill
    raise NotFound(f"There is no skill “{name}”.")


def matching(skills: Iterable[Skill], query: str) -> list[Skill]:
    """Those that hold every word. One that is about the words precedes one that mentions them."""
    words = query.casefold().split()
    about, mentioning = [], []
    for skill in skills:
        summary = f"{skill.name} {skill.label} {skill.description}".casefold()
        missing = [word for word in words if word not in summary]
        body = skill.instructions.casefold() if missing else ""
        if not missing:
            about.append(skill)
        elif all(word in body for word in missing):
            mentioning.append(skill)
    return about + mentioning
