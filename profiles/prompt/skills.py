"""The prompt only lists skills. A run reads the ones it needs through `skill.read`."""

from capabilities.models import Skill
from capabilities.skills.selectors import skills_of
from profiles.prompt.parts import Occasion, Part
from profiles.skills import readable, skill_access

MAX_LISTED = 100
LEAD = "Before work that one of these skills covers, read it with the skill.read tool."


def skills_for(occasion: Occasion) -> list[Skill]:
    skills = skills_of(occasion.profile.workspace).defer("instructions")
    return readable(skills, skill_access(occasion.profile), occasion.agent)


def skills_part(occasion: Occasion) -> Part:
    skills = skills_for(occasion)
    lines = [f"- {skill.name}: {skill.description or skill.label}" for skill in skills[:MAX_LISTED]]
    if unlisted := len(skills[MAX_LISTED:]):
        lines.append(f"Find the other {unlisted} with skill.search.")
    return Part("Skills", "\n".join([LEAD, *lines]) if lines else "")
