"""Users and groups as SCIM words them. Only what a workspace has a use for is kept."""

import uuid
from contextlib import suppress
from typing import Annotated, Any, ClassVar

import scim2_models as scim
from django.db.models import Prefetch, QuerySet
from pydantic import Field

from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import ScimUser, Team
from agentsettings.workspaces.scim import services

CORE = "urn:ietf:params:scim:schemas:core:2.0"
MOST_EMAILS = 20

Text = Annotated[str, Field(max_length=256)]


class Name(scim.ComplexAttribute):
    formatted: Text | None = None
    given_name: Text | None = None
    family_name: Text | None = None


class Email(scim.ComplexAttribute):
    value: Text | None = None
    type: Text | None = None
    primary: bool | None = None


class User(scim.Resource[Any]):
    """Someone who may join the workspace as a member."""

    __schema__ = scim.URN(f"{CORE}:User")

    user_name: Annotated[str | None, scim.Required.true, scim.Uniqueness.server] = None
    name: Name | None = None
    display_name: Text | None = None
    emails: list[Email] | None = Field(None, max_length=MOST_EMAILS)
    active: bool | None = None


class Member(scim.ComplexAttribute):
    value: Annotated[str | None, scim.Mutability.immutable, scim.CaseExact.true] = None
    ref: Annotated[scim.Reference[User] | None, scim.Mutability.immutable] = Field(
        None, serialization_alias="$ref", validation_alias="$ref"
    )


class Group(scim.Resource[Any]):
    """A team."""

    __schema__ = scim.URN(f"{CORE}:Group")

    display_name: Annotated[str | None, scim.Required.true, scim.Uniqueness.server] = None
    members: list[Member] | None = None


class Users:
    model = User
    lookups: ClassVar = {"username": "user_name", "externalid": "external_id"}

    def __init__(self, provider: Actor, base_url: str) -> None:
        self.provider, self.base_url = provider, base_url

    def rows(self) -> QuerySet[ScimUser]:
        return self.provider.workspace.scim_users.all()

    def read(self, row: ScimUser) -> User:
        meta = scim.Meta(
            resource_type="User",
            location=f"{self.base_url}/Users/{row.scim_id}",
            created=row.created_at,
            last_modified=row.updated_at,
        )
        return User.model_validate(row.attributes | {"id": str(row.scim_id), "meta": meta})

    def save(self, row: ScimUser | None, user: User) -> ScimUser:
        """A request that leaves out `active` never brings a leaver back."""
        if row is None:
            row, user.active = ScimUser(workspace=self.provider.workspace), user.active is not False
        emails = sorted(user.emails or (), key=lambda email: not email.primary)
        services.user_save(
            self.provider,
            row,
            user.model_dump(exclude={"id", "meta"}),
            user_name=str(user.user_name).lower(),
            email=next((email.value for email in emails if email.value), "").strip().lower(),
            external_id=user.external_id or "",
            active=row.active if user.active is None else user.active,
        )
        return row

    def delete(self, row: ScimUser) -> None:
        services.user_delete(self.provider, row)


class Groups:
    model = Group
    lookups: ClassVar = {"displayname": "name__iexact", "externalid": "external_id"}

    def __init__(self, provider: Actor, base_url: str) -> None:
        self.provider, self.base_url = provider, base_url

    def rows(self) -> QuerySet[Team]:
        teams = self.provider.workspace.teams.exclude(scim_id=None).order_by("pk")
        return teams.prefetch_related(Prefetch("scim_users", ScimUser.objects.only("scim_id")))

    def read(self, team: Team) -> Group:
        """It lists only the provider's own people, so it never tries to remove the others."""
        ids = [str(each.scim_id) for each in team.scim_users.all()]
        members = [{"value": each, "$ref": f"{self.base_url}/Users/{each}"} for each in ids]
        location = f"{self.base_url}/Groups/{team.scim_id}"
        return Group.model_validate(
            {
                "id": str(team.scim_id),
                "externalId": team.external_id or None,
                "displayName": team.name,
                "members": members or None,
                "meta": {"resourceType": "Group", "location": location, "created": team.created_at},
            }
        )

    def save(self, team: Team | None, group: Group) -> Team:
        ids = (as_id(member.value) for member in group.members or ())
        return services.group_save(
            self.provider,
            team,
            name=str(group.display_name),
            external_id=group.external_id or "",
            users=[each for each in ids if each],
        )

    def delete(self, team: Team) -> None:
        services.group_delete(self.provider, team)


def as_id(text: object) -> uuid.UUID | None:
    with suppress(ValueError):
        return uuid.UUID(str(text))
    return None
