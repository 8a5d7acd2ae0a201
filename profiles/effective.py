"""A profile's effective access: every tool with its verdict, and the warnings that go with it."""

from dataclasses import dataclass

from capabilities.catalogue import tools_of
from capabilities.tools import Tool
from profiles.catalog import Catalog
from profiles.models import Profile
from profiles.policy import Access, Verdict, decide, grants


@dataclass(frozen=True)
class Entry:
    tool: Tool
    verdict: Verdict


def effective_access(access: Access, tools: list[Tool]) -> list[Entry]:
    return [Entry(tool, decide(access, tool)) for tool in tools]


def warnings_for(profile: Profile, catalog: Catalog | None = None) -> list[str]:
    """What is allowed to be saved, but is probably not what was meant."""
    unmatched = grants.unmatched(profile.capability_allowlist, tools_of(profile.workspace))
    warnings = [f"No tool matches {', '.join(unmatched)} yet."] if unmatched else []
    catalog = catalog or Catalog(profile.workspace)
    if catalog.is_retired(profile.default_agent, profile.fixed_model):
        warnings.append(f"The fixed model {profile.fixed_model} has been retired. Choose another.")
    return warnings
