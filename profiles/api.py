from typing import Any

from ninja import Query, Router, Status

from agentsettings.api import ApiRequest, Page, Token, Window
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.services.projects import project_named
from capabilities.catalogue import tools_of
from profiles.api_schemas import (
    ModelOut,
    ProfileChanges,
    ProfileIn,
    ProfileOut,
    ProfileSaved,
    ToolAccessOut,
    VersionOut,
)
from profiles.catalog import Catalog
from profiles.choices import Agent
from profiles.effective import effective_access
from profiles.formats import api as formats_api
from profiles.models import Profile
from profiles.resolution import resolve_access
from profiles.save_warnings import warnings_for
from profiles.selectors import get_profile, search_profiles
from profiles.services.editing import profile_create, profile_update
from profiles.services.lifecycle import profile_delete, profile_promote

router = Router(tags=["profiles"])
router.add_router("", formats_api.router)
manage = Token(Right.MANAGE)


@router.get("/profiles", response=Page[ProfileOut])
def list_profiles(request: ApiRequest, window: Query[Window], q: str = "") -> dict[str, Any]:
    return window.of(search_profiles(request.auth.workspace, q))


@router.post("/profiles", response={201: ProfileSaved}, auth=manage)
def create_profile(request: ApiRequest, body: ProfileIn) -> Status[dict[str, Any]]:
    profile = profile_create(request.auth, body.model_dump(exclude_unset=True))
    return Status(201, _with_warnings(profile))


@router.get("/profiles/{slug}", response=ProfileOut)
def read_profile(request: ApiRequest, slug: str) -> Profile:
    return get_profile(request.auth, slug=slug)


@router.patch("/profiles/{slug}", response=ProfileSaved, auth=manage)
def update_profile(request: ApiRequest, slug: str, body: ProfileChanges) -> dict[str, Any]:
    values = body.model_dump(exclude_unset=True, exclude={"revision"})
    profile = get_profile(request.auth, slug=slug)
    return _with_warnings(profile_update(request.auth, profile, values, revision=body.revision))


@router.delete("/profiles/{slug}", response={204: None}, auth=manage)
def delete_profile(request: ApiRequest, slug: str) -> Status[None]:
    profile_delete(request.auth, get_profile(request.auth, slug=slug))
    return Status(204, None)


@router.post("/profiles/{slug}/promote", response=ProfileOut, auth=manage)
def promote_profile(request: ApiRequest, slug: str) -> Profile:
    return profile_promote(request.auth, get_profile(request.auth, slug=slug))


@router.get("/profiles/{slug}/versions", response=Page[VersionOut])
def list_versions(request: ApiRequest, slug: str, window: Query[Window]) -> dict[str, Any]:
    return window.of(get_profile(request.auth, slug=slug).versions.all())


@router.get("/profiles/{slug}/access", response=Page[ToolAccessOut])
def list_access(
    request: ApiRequest, slug: str, window: Query[Window], project: str | None = None
) -> dict[str, Any]:
    actor = request.auth
    access = resolve_access(
        actor.workspace,
        get_profile(actor, slug=slug),
        project_named(actor, project) if project else None,
    )
    rows = [
        {"name": e.tool.name, "alias": e.tool.alias, "tier": e.tool.tier, **vars(e.verdict)}
        for e in effective_access(access, tools_of(actor.workspace))
    ]
    return window.of(rows)


@router.get("/models", response=Page[ModelOut])
def list_models(
    request: ApiRequest, window: Query[Window], agent: Agent | None = None, retired: bool = False
) -> dict[str, Any]:
    """The models that can be picked or, with `retired`, those that no longer can."""
    catalog = Catalog(request.auth.workspace)
    rows = [
        {
            "id": entry.model_id,
            "agent": entry.agent,
            "label": str(entry),
            "retired": entry.retired,
            "input_price": (price := catalog.price(entry.agent, entry.model_id)) and price.input,
            "cached_input_price": price and price.cached_input,
            "output_price": price and price.output,
        }
        for entry in catalog.entries(agent)
        if entry.retired == retired
    ]
    return window.of(rows)


def _with_warnings(profile: Profile) -> dict[str, Any]:
    return {**ProfileOut.from_orm(profile).model_dump(), "warnings": warnings_for(profile)}
