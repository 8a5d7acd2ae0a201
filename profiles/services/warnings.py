"""What a profile is allowed to say, but is probably not what was meant."""

from capabilities.inventory import tools_of
from capabilities.models import Script
from capabilities.skills.services import skills_of
from profiles.catalog import Catalog
from profiles.models import Profile
from profiles.policy import grants
from profiles.policy.skills import EVERY_SKILL
from profiles.prompt.composition import instructions_of
from profiles.visual_checks import VISUAL_VERIFY

CHECK_KINDS = {
    "pre_flight_checks": {"readiness_guard"},
    "post_flight_checks": {"gate_summary", VISUAL_VERIFY},
}


def warnings_for(profile: Profile, catalog: Catalog | None = None) -> list[str]:
    unmatched = grants.unmatched(profile.capability_allowlist, tools_of(profile.workspace))
    warnings = [f"No tool matches {', '.join(unmatched)} yet."] if unmatched else []
    if unknown := _unknown_skills(profile):
        warnings.append(f"No skill is named {', '.join(unknown)} yet.")
    if unknown := _unknown_scripts(profile):
        warnings.append(f"No script is named {', '.join(unknown)} yet.")
    for name, kinds in CHECK_KINDS.items():
        if unknown := sorted({check["kind"] for check in getattr(profile, name)} - kinds):
            warnings.append(f"In {name}, nothing runs for the unknown kind {', '.join(unknown)}.")
    warnings += instructions_of(profile).warnings
    catalog = catalog or Catalog(profile.workspace)
    if catalog.is_retired(profile.default_agent, profile.fixed_model):
        warnings.append(f"The fixed model {profile.fixed_model} has been retired. Choose another.")
    return warnings


def _unknown_skills(profile: Profile) -> list[str]:
    named = {*(profile.visible_skills or ()), *profile.denied_skills} - {EVERY_SKILL}
    known = skills_of(profile.workspace).filter(name__in=named).values_list("name", flat=True)
    return sorted(named.difference(known))


def _unknown_scripts(profile: Profile) -> list[str]:
    named = set(profile.script_allowlist or ())
    scripts = Script.objects.filter(workspace=profile.workspace, name__in=named)
    return sorted(named.difference(scripts.values_list("name", flat=True)))
