"""Finding skills and their files."""

from django.db.models import Model, Q, QuerySet

from agentsettings.common.characters import storable
from agentsettings.common.errors import NotFound
from agentsettings.common.skill_files import quoted
from capabilities.models import Skill, SkillFile


def skills_in_scope(
    workspace_id: int, *, project_id: int | None, profile_id: int | None, agent: str
) -> QuerySet[Skill]:
    """The enabled skills that are meant for such a run, before its profile's lists apply."""
    return Skill.objects.filter(
        Q(project=None) | Q(project=project_id),
        Q(profile=None) | Q(profile=profile_id),
        # SQLite cannot look inside a JSON list, so this looks at its text.
        Q(agent_targets=[]) | Q(agent_targets__icontains=f'"{agent}"'),
        workspace=workspace_id,
        enabled=True,
    ).defer("front_matter")


def skills_scoped_to(**scope: Model) -> list[str]:
    """They stop a project or profile from being deleted."""
    names = Skill.objects.filter(**scope).values_list("name", flat=True)
    return [f"the skill “{name}”" for name in names]


def file_of(skill: Skill, path: str) -> SkillFile:
    """Its content is read on first use."""
    if path == storable(path) and (file := skill.files.filter(path=path).first()):
        return file
    raise NotFound(f"The skill “{skill.name}” has no file {quoted(path)}.")
