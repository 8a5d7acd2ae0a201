"""A profile's effective access: every tool with its verdict, and the warnings that go with it."""

from dataclasses import dataclass

from agentsettings.autonomy import Effect
from capabilities.catalogue import tools_of
from capabilities.skills.selectors import skills_of
from capabilities.tools import Tool
from profiles.catalog import Catalog
from profiles.choices import NativeTool
from profiles.models import Profile
from profiles.policy import Access, Verdict, decide, decide_native, grants
from profiles.policy.skills import EVERY_SKILL
from profiles.prompt import instructions_of

STATES = ("allowed", "unattended", "asked", "denied")


@dataclass(frozen=True)
class Entry:
    tool: Tool
    verdict: Verdict


@dataclass(frozen=True)
class Row:
    """One of the gateway's tools or of the CLI's own, as the Access view lists it."""

    name: str
    tier: str
    verdict: Verdict
    destructive: bool = False

    @property
    def state(self) -> str:
        if self.verdict.effect is Effect.ALLOW:
            return "unattended" if self.verdict.unattended else "allowed"
        return "asked" if self.verdict.effect is Effect.ASK else "denied"

    def matches(self, query: str) -> bool:
        text = f"{self.name} {self.tier}".casefold()
        return all(word in text for word in query.casefold().split())


def access_rows(access: Access, tools: list[Tool]) -> list[Row]:
    return [
        *(Row(name, "native", decide_native(access, name)) for name in NativeTool.values),
        *(Row(tool.name, tool.tier, decide(access, tool), tool.destructive) for tool in tools),
    ]


def effective_access(access: Access, tools: list[Tool]) -> list[Entry]:
    return [Entry(tool, decide(access, tool)) for tool in tools]


def warnings_for(profile: Profile, catalog: Catalog | None = None) -> list[str]:
    """What is allowed to be saved, but is probably not what was meant."""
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
