"""Finding and changing memories. A personal one is hidden from everyone else, admins included."""

from collections.abc import Collection
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import F, Q, QuerySet

from agentsettings.common.errors import NotFound
from agentsettings.common.text import derive_slug
from agentsettings.common.validation import require_storable
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.models import Project, User
from agentsettings.workspaces.services.workspaces import project_named
from capabilities import ranking
from capabilities.models import Memory, MemoryScope

MAX_RANKED = 5_000
MAX_SEARCH_LENGTH = 200


class MemoryAction(audit.Action):
    CREATED = "memory.created", "created memory"
    UPDATED = "memory.updated", "updated memory"
    DELETED = "memory.deleted", "deleted memory"


def browse(actor: Actor, q: str = "", scope: str = "", kind: str = "") -> QuerySet[Memory]:
    memories = _visible_memories(actor)
    for term in set(ranking.terms_of(q[:MAX_SEARCH_LENGTH])):
        memories = memories.filter(terms__contains=term)
    if scope:
        memories = memories.filter(scope=scope)
    return memories.filter(kind=kind) if kind else memories


def get_memory(actor: Actor, memory_id: int) -> Memory:
    if memory := _visible_memories(actor).filter(pk=memory_id).first():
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


def memories_in_project(project: Project) -> list[str]:
    return [f"the memory “{memory}”" for memory in project.memories.all()]


def right_to_change(memory: Memory) -> Right:
    return Right.RUN if memory.is_personal else Right.MANAGE


def free_name(actor: Actor, wanted: str) -> str:
    def is_taken(name: str) -> bool:
        return _visible_memories(actor).filter(name=name).exists()

    return derive_slug(wanted, fallback="memory", taken=is_taken)


def memory_draft(actor: Actor, **values: Any) -> Memory:
    """A validated memory that is not saved. Whether its name is free is not checked."""
    memory = Memory(workspace=actor.workspace)
    _fill(actor, memory, values)
    return memory


def memory_create(actor: Actor, *, right: Right | None = None, **values: Any) -> Memory:
    """`right` replaces the right that the scope needs, for a run whose profile allows the write."""
    with writing(actor, Right.RUN, changes_access=False):
        memory = Memory(workspace=actor.workspace)
        _fill_and_save(actor, memory, values, right)
        audit.record(actor, MemoryAction.CREATED, _audit_target(memory))
    return memory


def memory_update(actor: Actor, memory_id: int, **values: Any) -> Memory:
    with writing(actor, Right.RUN, changes_access=False):
        memory = get_memory(actor, memory_id)
        actor.require(right_to_change(memory))
        before = _audit_detail(memory)
        _fill_and_save(actor, memory, values)
        changed = audit.changes(before, _audit_detail(memory))
        if changed or memory.is_personal:
            audit.record(actor, MemoryAction.UPDATED, _audit_target(memory), changed)
    return memory


def memory_delete(actor: Actor, memory_id: int) -> None:
    with writing(actor, Right.RUN, changes_access=False):
        memory = get_memory(actor, memory_id)
        actor.require(right_to_change(memory))
        audit.record(actor, MemoryAction.DELETED, _audit_target(memory))
        memory.delete()


def _visible_memories(actor: Actor) -> QuerySet[Memory]:
    memories = actor.workspace.memories.select_related("project")
    return memories.filter(Q(owner=None) | Q(owner=actor.user))


def _fill_and_save(
    actor: Actor, memory: Memory, values: dict[str, Any], right: Right | None = None
) -> None:
    old_place = (memory.name, memory.is_personal)
    _fill(actor, memory, values)
    actor.require(right or right_to_change(memory))
    has_moved = old_place != (memory.name, memory.is_personal)
    if has_moved and _visible_memories(actor).filter(name=memory.name).exclude(pk=memory.pk):
        raise ValidationError({"name": f"There is already a memory “{memory}”."})
    memory.save()


def _fill(actor: Actor, memory: Memory, values: dict[str, Any]) -> None:
    """Sets and validates the values. `project` is a name, and is cleared outside that scope."""
    require_storable(values)
    for name, value in values.items():
        if name != "project":
            setattr(memory, name, value.strip())
    if values.get("project"):
        memory.project = _project(actor, values["project"])
    elif "project" in values or memory.scope != MemoryScope.PROJECT:
        memory.project = None
    memory.name = memory.name.lower()
    memory.owner = actor.user if memory.is_personal else None
    memory.full_clean(validate_constraints=False)


def _project(actor: Actor, name: str) -> Project:
    try:
        return project_named(actor, name)
    except NotFound as missing:
        raise ValidationError({"project": str(missing)}) from None


def _audit_target(memory: Memory) -> str:
    return "(personal)" if memory.is_personal else memory.name


def _audit_detail(memory: Memory) -> dict[str, Any]:
    """Admins read the audit log, so it gets only the scope of a personal memory."""
    shared = {
        "name": memory.name,
        "project": memory.project and memory.project.name,
        "kind": memory.kind,
        "content": memory.content,
    }
    return {"scope": memory.scope} | (dict.fromkeys(shared) if memory.is_personal else shared)
