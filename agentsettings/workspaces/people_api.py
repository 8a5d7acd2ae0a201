"""The API's routes for members and teams."""

from typing import Any, Literal

from django.db.models import Prefetch, QuerySet, prefetch_related_objects
from ninja import Field, Query, Router, Schema, Status

from agentsettings.common.errors import Conflict, NotFound
from agentsettings.web.api import Input, Page, Window
from agentsettings.workspaces.access import Actor, Right, memberships
from agentsettings.workspaces.endpoints import ApiRequest, Token
from agentsettings.workspaces.models import Membership, Role, Team
from agentsettings.workspaces.services import members, teams

router = Router(tags=["people"])
manage = Token(Right.MANAGE)


class MemberChanges(Input):
    role: Role


class MemberOut(Schema):
    email: str = Field(alias="user.email")
    name: str = Field(alias="user.name")
    verified: bool = Field(
        alias="user.email_verified",
        description="Whether anything, such as mail or single sign-on, proved the address.",
    )
    role: Role
    teams: list[str]

    @staticmethod
    def resolve_teams(membership: Membership) -> list[str]:
        return [team.name for team in membership.user.teams.all()]


class TeamChanges(Input):
    name: str = ""
    group: str = Field("", description="The single sign-on group that it follows.")
    members: list[str] = Field(
        [],
        description="Addresses. They replace those added by hand. Whoever the identity provider "
        "lists stays, whether you send them or not.",
    )


class TeamIn(TeamChanges):
    name: str


class TeamOut(Schema):
    name: str
    source: Literal["manual", "sso", "scim"]
    group: str
    members: list[str]
    added_by_hand: list[str]

    @staticmethod
    def resolve_members(team: Team) -> list[str]:
        return [place.user.email for place in team.places.all()]

    @staticmethod
    def resolve_added_by_hand(team: Team) -> list[str]:
        return [place.user.email for place in team.places.all() if place.by_hand]


@router.get("/members", response=Page[MemberOut])
def list_members(request: ApiRequest, window: Query[Window]) -> dict[str, Any]:
    return window.of(_members(request.auth))


@router.get("/members/{email}", response=MemberOut)
def read_member(request: ApiRequest, email: str) -> Membership:
    return _member_at(request.auth, email)


@router.patch("/members/{email}", response=MemberOut, auth=manage)
def update_member(request: ApiRequest, email: str, body: MemberChanges) -> Membership:
    """Changes a role. Only an owner can make or unmake an owner, and the last one stays.

    Demoting someone ends whatever their new role could not have made, such as invitations and
    runner tokens.
    """
    members.member_set_role(request.auth, _member_at(request.auth, email).user_id, body.role)
    return _member_at(request.auth, email)


@router.delete("/members/{email}", response={204: None}, auth=manage)
def remove_member(request: ApiRequest, email: str) -> Status[None]:
    """Ends the person's tokens, machines, runs and invitations, and pauses their schedules.

    Their personal secrets and profiles are deleted. To take over their schedules, use the Members
    page instead. A token cannot remove its own person.
    """
    person = _member_at(request.auth, email).user
    if person == request.auth.user:
        raise Conflict("A token cannot remove its own person. Leave under People → Members.")
    members.member_remove(request.auth, person.pk)
    return Status(204, None)


@router.get("/teams", response=Page[TeamOut])
def list_teams(request: ApiRequest, window: Query[Window]) -> dict[str, Any]:
    return window.of(teams.teams_in(request.auth.workspace))


@router.post("/teams", response={201: TeamOut}, auth=manage)
def create_team(request: ApiRequest, body: TeamIn) -> Status[Team]:
    team = teams.team_create(request.auth, **body.model_dump())
    return Status(201, _team_named(request.auth, team.name))


@router.get("/teams/{path:name}", response=TeamOut)
def read_team(request: ApiRequest, name: str) -> Team:
    return _team_named(request.auth, name)


@router.patch("/teams/{path:name}", response=TeamOut, auth=manage)
def update_team(request: ApiRequest, name: str, body: TeamChanges) -> Team:
    """Rules that name the team follow a new name."""
    team, changes = _team_named(request.auth, name), body.model_dump(exclude_unset=True)
    if "members" in changes:
        # Sending back the list that was read must not keep the provider's people for good.
        provided = {place.user.email for place in team.places.all() if not place.by_hand}
        changes["members"] = [each for each in body.members if each.lower() not in provided]
    return _team_named(request.auth, teams.team_update(request.auth, team.pk, **changes).name)


@router.delete("/teams/{path:name}", response={204: None}, auth=manage)
def delete_team(request: ApiRequest, name: str) -> Status[None]:
    """Refused while a profile, a rule or a cap relies on the team."""
    teams.team_delete(request.auth, _team_named(request.auth, name).pk)
    return Status(204, None)


def _members(actor: Actor) -> QuerySet[Membership]:
    rows = memberships().filter(content_object=actor.workspace).order_by("user__email")
    return rows.prefetch_related(Prefetch("user__teams", actor.workspace.teams.all()))


def _member_at(actor: Actor, email: str) -> Membership:
    if found := _members(actor).filter(user__email=email.lower()).first():
        return found
    raise NotFound("There is no such member.")


def _team_named(actor: Actor, name: str) -> Team:
    if found := teams.find_team(actor.workspace, name):
        prefetch_related_objects([found], "places__user")
        return found
    raise NotFound(f"There is no team “{name}”.")
