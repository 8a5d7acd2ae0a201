"""What a profile is allowed to say, but is probably not what was meant."""

from capabilities.catalogue import tools_of
from capabilities.skills.selectors import skills_of
from profiles.catalog import Catalog
from profiles.models import Profile
from profiles.policy import grants
from profiles.policy.skills import EVERY_SKILL
from profiles.prompt import instructions_of


def warnings_for(profile: Profile, catalog: Catalog | None = None) -> list[str]:
    unmatched = grants.unmatched(profile.capability_allowlist, tools_of(profile.workspace))
    warnings = [f"No tool matches {', '.join(unmatched)} yet."] if unmatched else []
    if unknown := _unknown_skills(profile):
        warnings.append(f"No skill is named {', '.join(unknown)} yet.")
    warnings += instructions_of(profile).warnings
    catalog = catalog or Catalog(profile.workspace)
    if catalog.is_retired(profile.default_agent, profile.fixed_model):
        warnings.append(f"The fixed model {profile.fixed_model} has been retired. Choose another.")
    return warnings


def _unknown_skills(profile: Profile) -> list[str]:
    named = {*(profile.visible_skills or ()), *profile.denied_skills} - {EVERY_SKILL}
    known = skills_of(profile.workspace).filter(name__in=named).values_list("name", flat=True)
    return sorted(named.difference(known))
