from typing import Any

from ninja import Body, Field, Query, Router, Schema, Status

from agentsettings.web.api import Page, Window
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.endpoints import ApiRequest, Token
from agentsettings.workspaces.services.workspaces import project_named
from profiles.models import Overlay
from profiles.overlays.rules import Resolved, resolved_fields
from profiles.overlays.services import overlay_delete, overlay_update, overlays_of
from profiles.selectors import get_profile

router = Router(tags=["overlays"])
own, manage = Token(Right.RUN), Token(Right.MANAGE)
OVERLAYS = "/profiles/{slug}/overlays"


class OverlayOut(Schema):
    project: str | None = Field(None, alias="project.name", description="Null for your own.")
    fields: dict[str, Any] = Field(alias="values")


class ResolvedOut(Schema):
    value: Any
    origin: str


@router.get(OVERLAYS, response=Page[OverlayOut])
def list_overlays(request: ApiRequest, slug: str, window: Query[Window]) -> dict[str, Any]:
    """The projects' overlays on this profile, and your own."""
    return window.of(overlays_of(request.auth, get_profile(request.auth, slug=slug)))


@router.get(f"{OVERLAYS}/resolved", response=dict[str, ResolvedOut])
def resolve_overlays(request: ApiRequest, slug: str, project: str = "") -> dict[str, Resolved]:
    """The value that your runs get for each field, and the layer that it comes from."""
    actor = request.auth
    place = project_named(actor, project) if project else None
    return resolved_fields(get_profile(actor, slug=slug), place, actor.user)


@router.patch(f"{OVERLAYS}/personal", response=OverlayOut, auth=own)
def update_personal_overlay(request: ApiRequest, slug: str, body: Body[dict[str, Any]]) -> Overlay:
    """Changes the profile for your own runs. Null unsets a field.

    The fields are `model`, `reasoning_effort`, `theme`, `instructions`, `capability_allowlist` and
    `native_tools`. The two lists can only narrow the profile's.
    """
    return overlay_update(request.auth, get_profile(request.auth, slug=slug), None, body)


@router.delete(f"{OVERLAYS}/personal", response={204: None}, auth=own)
def delete_personal_overlay(request: ApiRequest, slug: str) -> Status[None]:
    overlay_delete(request.auth, get_profile(request.auth, slug=slug), None)
    return Status(204, None)


@router.patch(OVERLAYS + "/projects/{name}", response=OverlayOut, auth=manage)
def update_project_overlay(
    request: ApiRequest, slug: str, name: str, body: Body[dict[str, Any]]
) -> Overlay:
    """Changes the profile for one project's runs. The fields are those of a personal overlay."""
    actor = request.auth
    return overlay_update(actor, get_profile(actor, slug=slug), project_named(actor, name), body)


@router.delete(OVERLAYS + "/projects/{name}", response={204: None}, auth=manage)
def delete_project_overlay(request: ApiRequest, slug: str, name: str) -> Status[None]:
    actor = request.auth
    overlay_delete(actor, get_profile(actor, slug=slug), project_named(actor, name))
    return Status(204, None)
