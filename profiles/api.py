"""The API for profiles and models. A profile's schemas are derived from the field table."""

from datetime import datetime
from typing import Annotated, Any, Literal

from django.core.exceptions import ValidationError
from django.db import models
from ninja import Field, Query, Router, Schema, Status
from pydantic import AllowInfNan, StrictBool, StrictFloat, StrictInt, WithJsonSchema, create_model

from agentsettings.common.validation import SchemaField
from agentsettings.web.api import Input, Page, Window
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.endpoints import ApiRequest, Token
from agentsettings.workspaces.models.teams import MAX_TEAM_NAME
from agentsettings.workspaces.services.teams import MOST_TEAMS, find_team
from agentsettings.workspaces.services.workspaces import project_named
from capabilities.agents import Agent
from capabilities.inventory import inventory_of
from capabilities.tools import Kind
from profiles.access.resolution import resolve_access
from profiles.catalog import Catalog
from profiles.formats import api as formats_api
from profiles.models import SETTINGS, Profile
from profiles.policy import decide
from profiles.prompt.definitions import tool_set
from profiles.rules import api as rules_api
from profiles.selectors import chosen_team_names, get_profile, search_profiles
from profiles.services.editing import Attachments, profile_create, profile_update
from profiles.services.lifecycle import profile_delete, profile_promote
from profiles.services.warnings import warnings_for

router = Router(tags=["profiles"])
router.add_router("", formats_api.router)
router.add_router("", rules_api.router)
manage = Token(Right.MANAGE)


def _type_of(field: models.Field) -> Any:
    kind: Any = str
    if isinstance(field, SchemaField):
        return Annotated[Any, WithJsonSchema(dict(field.schema))]  # The service applies it.
    if field.choices:
        kind = Literal[tuple(value for value, _ in field.flatchoices)]
    elif isinstance(field, models.BooleanField):
        kind = StrictBool
    elif isinstance(field, models.IntegerField):
        kind = StrictInt
    elif isinstance(field, models.FloatField):
        kind = Annotated[StrictFloat, AllowInfNan(False)]
    return kind | None if field.null else kind


_REQUIRED: dict[str, Any] = {name: (_type_of(s.field), ...) for name, s in SETTINGS.items()}
_OPTIONAL: dict[str, Any] = {
    name: (_type_of(s.field), Field(s.field.get_default(), description=str(s.field.help_text)))
    for name, s in SETTINGS.items()
}

ProfileIn: Any = create_model(
    "ProfileIn", __base__=Input, **(_OPTIONAL | {"name": _REQUIRED["name"]})
)
_REVISION = Field(None, description="As you read it. If it has moved on since, the reply is 409.")
ProfileChanges: Any = create_model(
    "ProfileChanges", __base__=Input, revision=(StrictInt | None, _REVISION), **_OPTIONAL
)
ProfileOut: Any = create_model(
    "ProfileOut",
    __base__=Schema,
    id=int,
    version=int,
    revision=int,
    is_workspace_default=bool,
    built_in=bool,
    **_REQUIRED,
)
ProfileSaved: Any = create_model("ProfileSaved", __base__=ProfileOut, warnings=list[str])


class ChosenTeams(Input):
    teams: list[str] = Field(max_length=MOST_TEAMS)


class VersionOut(Schema):
    version: int
    snapshot: dict[str, Any]
    changed: list[str]
    note: str
    author: str
    created_at: datetime

    @staticmethod
    def resolve_version(version: Any) -> int:
        return int(version.number)


class ToolAccessOut(Schema):
    name: str
    kind: Kind
    alias: str = Field(
        description="The name that clients see. Empty for resources and instructions."
    )
    tier: str
    effect: str = Field(description="`allow`, `ask` or `deny`: the best that a call to it can get.")
    rule: str = Field(description="What decides that, in words.")
    pauses: bool = Field(
        True, description="Whether an ask waits. If not, the call is refused until it is approved."
    )


class AccessOut(Page[ToolAccessOut]):
    tool_tokens: int = Field(
        description="What the definitions of its tools cost the model, as an estimate."
    )


class ModelOut(Schema):
    id: str
    agent: str
    label: str
    retired: bool
    input_price: float | None
    cached_input_price: float | None
    output_price: float | None


@router.get("/profiles", response=Page[ProfileOut])
def list_profiles(request: ApiRequest, window: Query[Window], q: str = "") -> dict[str, Any]:
    return window.of(search_profiles(request.auth.workspace, q))


@router.post("/profiles", response={201: ProfileSaved}, auth=manage)
def create_profile(request: ApiRequest, body: ProfileIn) -> Status[dict[str, Any]]:
    """A profile with a built-in's slug replaces that one, and keeps its pins and history.

    `warnings` names what was saved but does nothing, such as a grant that matches no tool.
    """
    profile = profile_create(request.auth, body.model_dump(exclude_unset=True))
    return Status(201, _with_warnings(profile))


@router.get("/profiles/{slug}", response=ProfileOut)
def read_profile(request: ApiRequest, slug: str) -> Profile:
    return get_profile(request.auth, slug=slug)


@router.patch("/profiles/{slug}", response=ProfileSaved, auth=manage)
def update_profile(request: ApiRequest, slug: str, body: ProfileChanges) -> dict[str, Any]:
    """Unlike the editor, this does not ask before it widens access.

    A `memory_policy` changes only the keys that it names.
    """
    values = body.model_dump(exclude_unset=True, exclude={"revision"})
    profile = get_profile(request.auth, slug=slug)
    return _with_warnings(profile_update(request.auth, profile, values, revision=body.revision))


@router.delete("/profiles/{slug}", response={204: None}, auth=manage)
def delete_profile(request: ApiRequest, slug: str) -> Status[None]:
    """Deletes its versions, rules and overlays, and the personal profiles made from it.

    If it replaced a built-in, that comes back instead. While something needs it, a 409 lists the
    `blockers`.
    """
    profile_delete(request.auth, get_profile(request.auth, slug=slug))
    return Status(204, None)


@router.post("/profiles/{slug}/promote", response=ProfileOut, auth=manage)
def promote_profile(request: ApiRequest, slug: str) -> Profile:
    """Makes it the workspace default."""
    return profile_promote(request.auth, get_profile(request.auth, slug=slug))


@router.get("/profiles/{slug}/teams", response=ChosenTeams)
def read_teams(request: ApiRequest, slug: str) -> dict[str, Any]:
    """The teams that may run it while its `runnable_by` is `chosen`."""
    return {"teams": chosen_team_names(get_profile(request.auth, slug=slug))}


@router.patch("/profiles/{slug}/teams", response=ChosenTeams, auth=manage)
def choose_teams(request: ApiRequest, slug: str, body: ChosenTeams) -> dict[str, Any]:
    """Replaces the teams that may run it while its `runnable_by` is `chosen`."""
    actor = request.auth
    profile = get_profile(actor, slug=slug)
    teams = {name: find_team(actor.workspace, name) for name in body.teams}
    if unknown := [name for name, team in teams.items() if team is None]:
        raise ValidationError({"teams": f"There is no team “{unknown[0][:MAX_TEAM_NAME]}”."})
    chosen = Attachments(chosen_teams={team.pk for team in teams.values() if team})
    return {"teams": chosen_team_names(profile_update(actor, profile, {}, attachments=chosen))}


@router.get("/profiles/{slug}/versions", response=Page[VersionOut])
def list_versions(request: ApiRequest, slug: str, window: Query[Window]) -> dict[str, Any]:
    """A snapshot for each change to how its runs behave."""
    return window.of(get_profile(request.auth, slug=slug).versions.all())


@router.get("/profiles/{slug}/access", response=AccessOut)
def list_access(
    request: ApiRequest, slug: str, window: Query[Window], project: str | None = None
) -> dict[str, Any]:
    """Its verdict on each tool, prompt and resource list. `project` applies that one's settings."""
    actor = request.auth
    access = resolve_access(
        actor.workspace,
        get_profile(actor, slug=slug),
        project_named(actor, project) if project else None,
    )
    inventory = inventory_of(actor.workspace)
    rows = [
        {
            "name": tool.name,
            "kind": tool.kind,
            "alias": tool.alias if tool.kind in {Kind.TOOL, Kind.PROMPT} else "",
            "tier": tool.tier,
            **vars(decide(access, tool)),
        }
        for tool in inventory
    ]
    return window.of(rows) | {"tool_tokens": tool_set(access, inventory).tokens}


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
