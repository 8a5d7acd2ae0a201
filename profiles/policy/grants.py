"""The entries of a capability allowlist, and the tools that each one covers."""

import re
from collections.abc import Iterable

from capabilities.tools import GRANT_NAMESPACE, RESERVED_SERVER_NAMES, Kind, Tier, Tool

BASELINE = f"{GRANT_NAMESPACE}.*"
FULL = f"{GRANT_NAMESPACE}.full"
TIER_GRANTS = {tier: f"{GRANT_NAMESPACE}.{tier}.*" for tier in Tier} | {Tier.BASELINE: BASELINE}
FLOOR = (BASELINE, TIER_GRANTS[Tier.READ])

SERVER_OR_TOOL = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}\.(\*|[^\s,*]{1,200})")


def normalise(grants: Iterable[str]) -> list[str]:
    """Case never matters. An upstream tool keeps its spelling only because it reads better."""
    unique: dict[str, str] = {}
    for grant in grants:
        server, dot, tool = grant.lower().partition(".")
        if server not in RESERVED_SERVER_NAMES:
            tool = grant.partition(".")[2]
        unique.setdefault(grant.lower(), server + dot + tool)
    return list(unique.values())


def is_well_formed(grant: str) -> bool:
    if grant.startswith(f"{GRANT_NAMESPACE}."):
        return grant == FULL or grant in TIER_GRANTS.values()
    return SERVER_OR_TOOL.fullmatch(grant) is not None


def covering(tool: Tool) -> tuple[str, ...]:
    """The grants that would cover the tool, in lower case and most specific first.

    Only a tool is granted by name: a server may have both resources and a tool called `resources`.
    """
    if _is_opt_in(tool):
        return (tool.name,)
    tiers = (TIER_GRANTS[tier] for tier in (tool.tier, *tool.also_in))
    exact = [tool.name.lower()] if tool.kind is Kind.TOOL else []
    return (*exact, f"{tool.server}.*", *(() if tool.named_only else (*tiers, FULL)))


def unmatched(grants: Iterable[str], tools: Iterable[Tool]) -> list[str]:
    matched = {BASELINE, *(grant for tool in tools for grant in covering(tool))}
    return [grant for grant in grants if grant.lower() not in matched]


def suggestions(tools: list[Tool]) -> list[str]:
    servers = sorted({f"{tool.server}.*" for tool in tools if not _is_opt_in(tool)})
    names = [tool.name for tool in tools if tool.kind is Kind.TOOL and is_well_formed(tool.name)]
    return [*TIER_GRANTS.values(), FULL, *servers, *names]


def _is_opt_in(tool: Tool) -> bool:
    """A built-in tool that only its exact name grants. `dice.*` means a server called `dice`."""
    return tool.named_only and tool.server_id is None
