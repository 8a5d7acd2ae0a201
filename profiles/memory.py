"""Reading a profile's memory policy."""

from typing import Literal

from django.db.models import QuerySet

from agentsettings.workspaces.models import Project, User
from capabilities.memories.selectors import within_reach
from capabilities.models import Memory, MemoryScope
from profiles.models import Profile

Route = Literal["auto", "read"]
"""Injected into the prompt, or returned by the memory tools."""

ROUTES: tuple[Route, ...] = ("auto", "read")
DIRECT_WRITES = "Allow memory.create (MCP) turned on in the profile"


def scopes_of(profile: Profile, route: Route) -> list[str]:
    policy = profile.memory_policy
    scopes = policy[f"{route}_scopes"]
    return [scope for scope in scopes if scope != MemoryScope.PERSONAL or policy["allow_personal"]]


def memories_for(
    profile: Profile, route: Route, project: Project | None, person: User | None
) -> QuerySet[Memory]:
    kinds = profile.memory_policy[f"{route}_kinds"]
    return within_reach(profile.workspace_id, project, person, scopes_of(profile, route), kinds)
