"""The skills that a profile's runs can read."""

from collections.abc import Iterable

from capabilities.models import Skill
from profiles.models import Profile
from profiles.policy.skills import SkillAccess

DEFAULT = SkillAccess()


def skill_access(profile: Profile) -> SkillAccess:
    return SkillAccess(
        None if profile.visible_skills is None else frozenset(profile.visible_skills),
        frozenset(profile.denied_skills),
        profile.skill_chars_per_call or DEFAULT.chars_per_call,
        profile.skill_chars_per_run or DEFAULT.chars_per_run,
    )


def readable(skills: Iterable[Skill], access: SkillAccess, agent: str) -> list[Skill]:
    return [
        skill
        for skill in skills
        if skill.enabled
        and access.allows(skill.name)
        and (not skill.agent_targets or agent in skill.agent_targets)
    ]
