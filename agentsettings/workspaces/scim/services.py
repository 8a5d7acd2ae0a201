"""The SCIM token, and what the provider's word does to a workspace.

Anyone can own a workspace, so the provider never creates or changes an account, and adds nobody.
Those whom it lists may join. Those whom it drops are removed.
"""

import uuid
from collections.abc import Collection
from typing import Any

from django.db.models import Q
from django.utils import timezone

from agentsettings.common import vault
from agentsettings.common.errors import Conflict, Refusal
from agentsettings.common.text import one_line
from agentsettings.common.validation import validate
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, members_of, memberships, set_role, writing
from agentsettings.workspaces.audit import WorkspaceAction
from agentsettings.workspaces.models import Role, ScimToken, ScimUser, Team, User
from agentsettings.workspaces.services import members, teams
from agentsettings.workspaces.services.tokens import LAST_USED_PRECISION

MOST_USERS = 50_000


class ScimAction(audit.Action):
    TOKEN_ISSUED = "scim.token_issued", "issued the SCIM token of"
    TURNED_OFF = "scim.turned_off", "turned off SCIM for"
    USER_CREATED = "scim.user_created", "provisioned"
    USER_UPDATED = "scim.user_updated", "updated the provisioning of"
    USER_DELETED = "scim.user_deleted", "deprovisioned"


class Taken(Refusal):
    """Another user or group has that name."""

    status = 409


def token_issue(actor: Actor) -> str:
    """Replaces any earlier token. Returns the secret, which cannot be recovered later."""
    secret = vault.new_secret("scim")
    with writing(actor, Right.OWN, changes_access=False):
        ScimToken.objects.filter(workspace=actor.workspace).delete()
        ScimToken.objects.create(
            workspace=actor.workspace, issued_by=actor.user, digest=vault.digest(secret)
        )
        audit.record(actor, ScimAction.TOKEN_ISSUED, actor.workspace)
    return secret


def token_authenticate(secret: str) -> Actor | None:
    found = ScimToken.objects.filter(digest=vault.digest(secret))
    if (token := found.select_related("workspace").first()) is None:
        return None
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at > LAST_USED_PRECISION:
        found.update(last_used_at=now)
    return teams.provider_in(token.workspace)


def turn_off(actor: Actor) -> None:
    """Nobody loses anything: the provider's teams are kept by hand from now on."""
    workspace = actor.workspace
    with writing(actor, Right.OWN):
        for team in workspace.teams.exclude(scim_id=None):
            team.places.update(by_hand=True, by_provider=False)
        workspace.teams.update(scim_id=None, external_id="")
        workspace.scim_users.all().delete()
        ScimToken.objects.filter(workspace=workspace).delete()
        audit.record(actor, ScimAction.TURNED_OFF, workspace)


def user_save(provider: Actor, row: ScimUser, attributes: dict[str, Any], **values: Any) -> None:
    """`values` are `user_name`, `email`, `external_id` and `active`."""
    workspace, is_new = provider.workspace, row.pk is None
    with writing(provider, Right.OWN, changes_access=False):
        if is_new and workspace.scim_users.count() >= MOST_USERS:
            raise Refusal(f"A workspace may have {MOST_USERS:,} provisioned people.")
        if workspace.scim_users.filter(user_name=values["user_name"]).exclude(pk=row.pk).exists():
            raise Taken(f"There is already a user “{values['user_name']}”.")
        was_active = row.active and not is_new
        # A provider may change a leaver's address in the request that deactivates them.
        people = set() if is_new else _people_named(row)
        changed = audit.assign(row, values)
        row.attributes = attributes
        people |= _people_named(row)
        row.user = row.user or _member_named(row)
        validate(row)
        row.save()
        if is_new or changed:
            action = ScimAction.USER_CREATED if is_new else ScimAction.USER_UPDATED
            audit.record(provider, action, row, values if is_new else changed)
        if not row.active:
            _shut_out(provider, row, people)
        elif not was_active:
            workspace.removals.filter(user__in=people).delete()
        _update_teams(provider, row.user)


def user_delete(provider: Actor, row: ScimUser) -> None:
    with writing(provider, Right.OWN, changes_access=False):
        audit.record(provider, ScimAction.USER_DELETED, row)
        row.delete()
        _shut_out(provider, row, _people_named(row))
        _update_teams(provider, row.user)


def group_save(
    provider: Actor, team: Team | None, *, name: str, external_id: str, users: Collection[uuid.UUID]
) -> Team:
    """A new group takes over the team of that name if it is kept by hand, and its people stay."""
    workspace, name = provider.workspace, one_line(name)
    with writing(provider, Right.OWN, changes_access=False):
        namesake = teams.find_team(workspace, name)
        if namesake and namesake != team and (team or namesake.source != "manual"):
            raise Taken(f"There is already a team “{namesake}”.")
        team = team or namesake or teams.team_create(provider, name=name)
        scim_id = team.scim_id or uuid.uuid4()
        teams.team_revise(provider, team, name=name, external_id=external_id, scim_id=scim_id)
        # Refusing an id that is gone would also refuse the removals that came with it.
        team.scim_users.set(workspace.scim_users.filter(scim_id__in=users))
        teams.team_follow_provider(team)
    return team


def group_delete(provider: Actor, team: Team) -> None:
    """The provider's people leave. The team stays if an admin has added to it or relies on it."""
    with writing(provider, Right.OWN):
        team.scim_users.clear()
        teams.team_follow_provider(team)
        if team.places.exists() or teams.team_blockers(team):
            teams.team_revise(provider, team, scim_id=None, external_id="")
        else:
            teams.team_delete(provider, team.pk)


def _at_address(row: ScimUser) -> Q:
    return Q(email__in=[row.email, row.user_name])


def _people_named(row: ScimUser) -> set[User]:
    return {row.user} if row.user else set(User.objects.filter(_at_address(row)))


def _member_named(row: ScimUser) -> User | None:
    found = members_of(row.workspace).filter(_at_address(row))
    return found.filter(email=row.email).first() or found.first()


def _update_teams(provider: Actor, person: User | None) -> None:
    if person:
        teams.teams_catch_up(person, provider.workspace)


def _shut_out(provider: Actor, row: ScimUser, people: set[User]) -> None:
    """An address may have passed to a newcomer, who stays while their own entry is active."""
    workspace = provider.workspace
    active = workspace.scim_users.filter(active=True)
    for invitation in workspace.invitations.usable().filter(_at_address(row)).exclude(email=""):
        if not active.filter(email=invitation.email).exists():
            invitation.end()
            audit.record(provider, WorkspaceAction.INVITATION_REVOKED, invitation)
    for person in (each for each in people if not active.naming(each).exists()):
        _remove(provider, person)


def _remove(provider: Actor, person: User) -> None:
    workspace = provider.workspace
    membership = memberships().filter(content_object=workspace, user=person).first()
    if membership is None:
        # A deactivated account holds nothing, but would have its role back if it were restored.
        teams.teams_leave(provider, person)
        set_role(person, workspace, None)
        workspace.removals.get_or_create(user=person)
    elif membership.role is Role.OWNER and members.has_one_owner(workspace):
        raise Conflict(f"{person} is the last owner of {workspace}. Appoint another owner first.")
    else:
        members.member_remove(provider, person.pk)
