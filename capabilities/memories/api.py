from datetime import datetime
from typing import Any

from ninja import Field, Query, Router, Schema, Status

from agentsettings.web.api import Input, Page, Window
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.endpoints import ApiRequest, Token
from capabilities.memories import services
from capabilities.memories.services import browse, named
from capabilities.models import Memory, MemoryKind, MemoryScope

router = Router(tags=["memories"])
write = Token(Right.RUN)  # Enough for a personal memory. The services ask more for a shared one.


class MemoryChanges(Input):
    name: str = ""
    content: str = ""
    scope: MemoryScope = MemoryScope.WORKSPACE
    project: str | None = Field(None, description="A project's name, for the scope `project`.")
    kind: MemoryKind = Field(
        MemoryKind.SEMANTIC,
        description="Semantic is a fact, episodic a past event, and procedural a how-to.",
    )


class MemoryIn(MemoryChanges):
    name: str
    content: str


class MemoryOut(Schema):
    name: str
    content: str
    scope: MemoryScope
    project: str | None = Field(None, alias="project.name")
    kind: MemoryKind
    updated_at: datetime


@router.get("/memories", response=Page[MemoryOut])
def list_memories(
    request: ApiRequest,
    window: Query[Window],
    q: str = "",
    scope: MemoryScope | None = None,
    kind: MemoryKind | None = None,
) -> dict[str, Any]:
    """The shared memories, and your own personal ones. Nobody else can list those."""
    return window.of(browse(request.auth, q, scope or "", kind or ""))


@router.post("/memories", response={201: MemoryOut}, auth=write)
def create_memory(request: ApiRequest, body: MemoryIn) -> Status[Memory]:
    """Anyone may add a personal memory. A shared one needs an admin, with `admin` scope."""
    return Status(201, services.memory_create(request.auth, **body.model_dump()))


@router.get("/memories/{name}", response=MemoryOut)
def read_memory(request: ApiRequest, name: str, scope: MemoryScope | None = None) -> Memory:
    """If one of yours and a shared one have this name, it is yours, unless `scope` says not."""
    return named(browse(request.auth, scope=scope or ""), name)


@router.patch("/memories/{name}", response=MemoryOut, auth=write)
def update_memory(
    request: ApiRequest, name: str, body: MemoryChanges, scope: MemoryScope | None = None
) -> Memory:
    """Anyone may change their own memories. A shared one needs an admin, with `admin` scope."""
    memory = read_memory(request, name, scope)
    return services.memory_update(request.auth, memory.pk, **body.model_dump(exclude_unset=True))


@router.delete("/memories/{name}", response={204: None}, auth=write)
def delete_memory(request: ApiRequest, name: str, scope: MemoryScope | None = None) -> Status[None]:
    """Anyone may delete their own memories. A shared one needs an admin, with `admin` scope."""
    services.memory_delete(request.auth, read_memory(request, name, scope).pk)
    return Status(204, None)
