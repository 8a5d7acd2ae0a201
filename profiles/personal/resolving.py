"""What the runs of a personal profile get, and where each value comes from."""

import re

from agentsettings.workspaces.models import Project
from capabilities.inventory import tools_of
from profiles.access.overlays import PERSONAL_PROFILE, layer_of, layers_for, narrowed
from profiles.access.resolution import resolve_access
from profiles.models import PersonalProfile
from profiles.overlays.rules import Resolved, narrowing, resolved_under
from profiles.policy import offered
from profiles.prompt.composition import Occasion, skills_for
from profiles.prompt.templates import instructions_of


def resolved_for(personal: PersonalProfile, project: Project | None) -> dict[str, Resolved]:
    """Tools and skills are listed by name."""
    shared = personal.based_on
    layers = [*layers_for(shared, project, personal.person), layer_of(personal)]
    fields = resolved_under(shared, project, layers)
    access = narrowed(resolve_access(shared.workspace, shared, project), layers)
    tools = [tool.name for tool in offered(access, tools_of(shared.workspace))]
    skills = skills_for(Occasion(shared, shared.default_agent, project, layers=layers))
    prompts = [shared.persona, instructions_of(shared).text, personal.prompt]
    fields |= {
        "prompt": Resolved(
            "\n\n".join(filter(str.strip, prompts)),
            f"profile, then the {PERSONAL_PROFILE}" if personal.prompt.strip() else "profile",
        ),
        "capability_allowlist": Resolved(tools, fields["capability_allowlist"].origin),
        "visible_skills": Resolved(
            [skill.name for skill in skills], narrowing("profile", layers, "visible_skills")
        ),
    }
    return {
        name: Resolved(field.value, re.sub("^profile", "shared profile", field.origin))
        for name, field in fields.items()
    }
