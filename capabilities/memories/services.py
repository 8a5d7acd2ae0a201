from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.errors import NotFound
from agentsettings.text import derive_slug
from agentsettings.validation import require_storable
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.models import Project
from agentsettings.workspaces.services.projects import project_named
from capabilities.memories.selectors import get_memory, visible_memories
from capabilities.models import Memory, MemoryScope


class MemoryAction(audit.Action):
    CREATED = "memory.created", "created memory"
    UPDATED = "memory.updated", "updated memory"
    DELETED = "memory.deleted", "deleted memory"


def right_to_change(memory: Memory) -> Right:
    return Right.RUN if memory.is_personal else Right.MANAGE


def free_name(actor: Actor, wanted: str) -> str:
    def is_taken(name: str) -> bool:
        return visible_memories(actor).filter(name=name).exists()

    return derive_slug(wanted, fallback="memory", taken=is_taken)


def memory_draft(actor: Actor, **values: Any) -> Memory:
    """Valid, apart from whether its name is free, and not saved."""
    memory = Memory(workspace=actor.workspace)
    _fill(actor, memory, values)
    return memory


def memory_create(actor: Actor, *, right: Right | None = None, **values: Any) -> Memory:
    """The gateway lowers `right`, because there the profile is the authority."""
    with writing(actor, Right.RUN):
        memory = Memory(workspace=actor.workspace)
        _save(actor, memory, values, right)
        audit.record(actor, MemoryAction.CREATED, _label(memory))
    return memory


def memory_update(actor: Actor, memory_id: int, **values: Any) -> Memory:
    with writing(actor, Right.RUN):
        memory = get_memory(actor, memory_id)
        actor.require(right_to_change(memory))
        before = _auditable(memory)
        _save(actor, memory, values)
        changed = audit.changes(before, _auditable(memory))
        if changed or memory.is_personal:
            audit.record(actor, MemoryAction.UPDATED, _label(memory), changed)
    return memory


def memory_delete(actor: Actor, memory_id: int) -> None:
    with writing(actor, Right.RUN):
        memory = get_memory(actor, memory_id)
        actor.require(right_to_change(memory))
        audit.record(actor, MemoryAction.DELETED, _label(memory))
        memory.delete()


def memories_in_project(project: Project) -> list[str]:
    return [f"the memory “{memory}”" for memory in project.memories.all()]


def _save(actor: Actor, memory: Memory, values: dict[str, Any], right: Right | None = None) -> None:
    old_place = (memory.name, memory.is_personal)
    _fill(actor, memory, values)
    actor.require(right or right_to_change(memory))
    has_moved = old_place != (memory.name, memory.is_personal)
    if has_moved and visible_memories(actor).filter(name=memory.name).exclude(pk=memory.pk):
        raise ValidationError({"name": f"There is already a memory “{memory}”."})
    memory.save()


def _fill(actor: Actor, memory: Memory, values: dict[str, Any]) -> None:
    """`project` is a name. Leaving the project scope leaves the project."""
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


def _label(memory: Memory) -> str:
    return "(personal)" if memory.is_personal else memory.name


def _auditable(memory: Memory) -> dict[str, Any]:
    """Admins read the log, so it learns nothing of a personal memory."""
    shared = {
        "name": memory.name,
        "project": memory.project and memory.project.name,
        "kind": memory.kind,
        "content": memory.content,
    }
    return {"scope": memory.scope} | (dict.fromkeys(shared) if memory.is_personal else shared)
