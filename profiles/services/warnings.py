"""What a profile is allowed to say, but is probably not what was meant."""

from collections.abc import Iterable
from typing import Any

from django.db.models import QuerySet

from capabilities.inventory import builtin_tools, inventory_of
from capabilities.skills.services import skills_of
from profiles.catalog import Catalog
from profiles.models import Profile
from profiles.policy import grants
from profiles.policy.skills import EVERY_SKILL
from profiles.prompt.templates import instructions_of
from profiles.visual_checks import VISUAL_VERIFY

CHECK_KINDS = {
    "pre_flight_checks": {"readiness_guard"},
    "post_flight_checks": {"gate_summary", VISUAL_VERIFY},
}


def warnings_for(
    profile: Profile, catalog: Catalog | None = None, *, coming_skills: Iterable[str] = ()
) -> list[str]:
    """`coming_skills` are those that an import has yet to save."""
    workspace, warnings = profile.workspace, []
    # Most grants are for built-in tools, which take no query.
    unmatched = grants.unmatched(profile.capability_allowlist, builtin_tools.values())
    if unmatched and (unmatched := grants.unmatched(unmatched, inventory_of(workspace))):
        warnings.append(f"No tool matches {', '.join(unmatched)} yet.")
    skills = {*(profile.visible_skills or ()), *profile.denied_skills} - {EVERY_SKILL}
    skills = skills and skills.difference(coming_skills)
    if skills and (unknown := _unknown(skills, skills_of(workspace))):
        warnings.append(f"No skill is named {', '.join(unknown)} yet.")
    scripts = set(profile.script_allowlist or ())
    if scripts and (unknown := _unknown(scripts, workspace.scripts.all())):
        warnings.append(f"No script is named {', '.join(unknown)} yet.")
    for name, kinds in CHECK_KINDS.items():
        if unknown := sorted({check["kind"] for check in getattr(profile, name)} - kinds):
            warnings.append(f"In {name}, nothing runs for the unknown kind {', '.join(unknown)}.")
    warnings += instructions_of(profile).warnings
    catalog = catalog or Catalog(workspace)
    if catalog.is_retired(profile.default_agent, profile.fixed_model):
        warnings.append(f"The fixed model {profile.fixed_model} has been retired. Choose another.")
    return warnings


def _unknown(names: set[str], rows: QuerySet[Any]) -> list[str]:
    return sorted(names.difference(rows.filter(name__in=names).values_list("name", flat=True)))
