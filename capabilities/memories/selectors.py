"""Who sees which memories. A personal one is its owner's alone, whatever anyone's role."""

from collections.abc import Collection

from django.db.models import F, Q, QuerySet

from agentsettings.errors import NotFound
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import Project, User
from capabilities.memories import ranking
from capabilities.models import Memory, MemoryScope

MAX_RANKED = 5_000
MAX_SEARCH_LENGTH = 200


def visible_memories(actor: Actor) -> QuerySet[Memory]:
    memories = actor.workspace.memories.select_related("project")
    return memories.filter(Q(owner=None) | Q(owner=actor.user))


def browse(actor: Actor, q: str = "", scope: str = "", kind: str = "") -> QuerySet[Memory]:
    memories = visible_memories(actor)
    for term in set(ranking.terms_of(q[:MAX_SEARCH_LENGTH])):
        memories = memories.filter(terms__contains=term)
    if scope:
        memories = memories.filter(scope=scope)
    return memories.filter(kind=kind) if kind else memories


def get_memory(actor: Actor, memory_id: int) -> Memory:
    if memory := visible_memories(actor).filter(pk=memory_id).first():
        return memory
    raise NotFound("There is no such memory.")


def named(memories: QuerySet[Memory], name: str) -> Memory:
    """Where a shared memory and a personal one have the same name, it means the personal one."""
    matches = memories.filter(name=name.lower()).order_by(F("owner_id").asc(nulls_last=True))
    if memory := matches.first():
        return memory
    raise NotFound(f"There is no memory “{name}” that you can read.")


def within_reach(
    workspace_id: int,
    project: Project | None,
    person: User | None,
    scopes: Collection[str],
    kinds: Collection[str],
) -> QuerySet[Memory]:
    """What a run in that project, acting for that person, could be given."""
    theirs = Q(scope=MemoryScope.WORKSPACE)
    if project:
        theirs |= Q(project=project)
    if person:
        theirs |= Q(owner=person)
    return Memory.objects.filter(
        theirs, workspace_id=workspace_id, scope__in=scopes, kind__in=kinds
    )


def most_relevant(
    memories: QuerySet[Memory], query: str, limit: int, *, only_matches: bool = False
) -> list[Memory]:
    """Best first, and newest first among equals."""
    if not query or not limit:
        return list(memories[:limit])
    scores = ranking.scores(query, dict(memories.values_list("pk", "terms")[:MAX_RANKED]))
    candidates = [pk for pk, score in scores.items() if score or not only_matches]
    best = sorted(candidates, key=lambda pk: -scores[pk])[:limit]
    return sorted(memories.filter(pk__in=best), key=lambda memory: best.index(memory.pk))
