"""Memories, within the scopes that the run's profile may read and write."""

from dataclasses import replace
from typing import Any

from django.db.models import QuerySet

from agentsettings.common.masks import mask
from agentsettings.common.text import SLUG_LENGTH, derive_slug
from agentsettings.workspaces.access import Right
from capabilities.memories import services
from capabilities.models.memory import MAX_MEMORY_LENGTH, Memory, MemoryKind, MemoryScope
from capabilities.tools import Tier, Tool
from governor.gateway.builtins.registry import builtin, text
from governor.gateway.sessions import Session
from governor.inbox.memory_proposals import propose
from governor.runs.models import Purpose
from profiles.access.resolution import DIRECT_WRITES, memories_for, scopes_of
from profiles.models import Profile

EXCERPT_LENGTH = 500
NEW_MEMORY = {
    "name": text("A short handle, such as release-day.", SLUG_LENGTH),
    "content": text("One thing, written so that it stands alone.", MAX_MEMORY_LENGTH),
    "kind": {
        "type": "string",
        "description": "A fact (the default), a past event or a how-to.",
        "enum": MemoryKind.values,
    },
    "scope": {
        "type": "string",
        "description": "Everyone, this run's project (the default), or only its person.",
        "enum": MemoryScope.values,
    },
}


def _as_read(session: Session, tool: Tool, arguments: dict[str, Any]) -> Tool:
    """Even a query can reveal a personal memory, so it is withheld if the run can read any."""
    return replace(tool, is_personal=MemoryScope.PERSONAL in scopes_of(_profile(session), "read"))


def _as_write(session: Session, tool: Tool, arguments: dict[str, Any]) -> Tool:
    """An unknown scope counts as personal, in case it is a misspelling of that."""
    shared = (None, MemoryScope.WORKSPACE, MemoryScope.PROJECT)
    return replace(tool, is_personal=arguments.get("scope") not in shared)


@builtin(
    "memory.search",
    Tier.READ,
    {
        "query": text("Words to look for. Leave it out for the newest memories.", 1_000),
        "limit": {"type": "integer", "minimum": 1, "maximum": 50, "default": 10},
    },
    classify=_as_read,
)
def search(session: Session, query: str = "", limit: int = 10) -> dict[str, Any]:
    """Find what the team has learned, best match first. Long memories are cut short."""
    found = services.most_relevant(_readable(session), query, int(limit), only_matches=True)
    return {"memories": [_shown(memory, EXCERPT_LENGTH) for memory in found]}


@builtin(
    "memory.read",
    Tier.READ,
    {"name": text("The memory's name.", SLUG_LENGTH)},
    required=["name"],
    classify=_as_read,
)
def read(session: Session, name: str) -> dict[str, Any]:
    """Read one memory in full."""
    return _shown(services.named(_readable(session), name))


@builtin("memory.propose", Tier.BASELINE, NEW_MEMORY, required=["content"], classify=_as_write)
def propose_memory(session: Session, **given: str) -> dict[str, Any]:
    """Suggest something for later runs to remember. A person reviews it; do not wait for them."""
    decision = propose(session.run, services.memory_draft(session.actor, **_filled(session, given)))
    return {"decision_id": decision.pk, "status": decision.status}


@builtin(
    "memory.create",
    Tier.OPS,
    NEW_MEMORY,
    required=["content"],
    needs=DIRECT_WRITES,
    classify=_as_write,
)
def create(session: Session, **given: str) -> dict[str, Any]:
    """Store something for later runs to remember, without review. It never replaces a memory."""
    values = _filled(session, given)
    values["name"] = services.free_name(session.actor, values["name"])
    return _shown(services.memory_create(session.actor, right=Right.RUN, **values))


def _profile(session: Session) -> Profile:
    return session.run.profile or Profile(workspace=session.run.workspace)


def _readable(session: Session) -> QuerySet[Memory]:
    if session.run.purpose == Purpose.JUDGE:
        return Memory.objects.none()
    return memories_for(_profile(session), "read", session.run.project, session.run.person)


def _filled(session: Session, given: dict[str, str]) -> dict[str, Any]:
    given = mask(given, session.secrets, by_name=False)
    scope = given.get("scope", MemoryScope.PROJECT.value)
    opening = " ".join(given["content"].split()[:5])
    return given | {
        "name": derive_slug(given.get("name", opening), fallback="memory"),
        "scope": scope,
        "project": str(session.run.project) if scope == MemoryScope.PROJECT else "",
    }


def _shown(memory: Memory, longest: int = MAX_MEMORY_LENGTH) -> dict[str, Any]:
    return {
        "name": memory.name,
        "scope": memory.scope,
        "kind": memory.kind,
        "content": memory.content[:longest],
        "truncated": len(memory.content) > longest,
    }
