"""Teams, and who is in them.

Admins and the identity provider each keep their own list for a team. It has whoever is on either,
so neither undoes the other's work.
"""

from collections.abc import Collection, Iterable
from typing import Literal

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q, QuerySet

from agentsettings.common.errors import Blocked, Conflict, NotFound
from agentsettings.common.text import one_line
from agentsettings.common.validation import is_storable, validate
from agentsettings.workspaces import above, audit
from agentsettings.workspaces.access import (
    Actor,
    Right,
    actors_of,
    lock_workspace,
    members_of,
    writing,
)
from agentsettings.workspaces.models import ClaimedGroup, Role, Team, TeamMember, User, Workspace
from agentsettings.workspaces.models.teams import MAX_PROVIDER_NAME, MAX_TEAM_NAME

MOST_TEAMS = 1_000


class TeamAction(audit.Action):
    CREATED = "team.created", "created team"
    UPDATED = "team.updated", "updated team"
    DELETED = "team.deleted", "deleted team"
    MEMBERS_CHANGED = "team.members_changed", "changed who is in team"


def provider_in(workspace: Workspace) -> Actor:
    """The identity provider has no account. The audit log shows this name for what it does."""
    return Actor(User(email="identity provider"), workspace, Role.OWNER, is_lent=True)


def teams_in(workspace: Workspace) -> QuerySet[Team]:
    return workspace.teams.prefetch_related("places__user")


def get_team(actor: Actor, **lookup: object) -> Team:
    if team := actor.workspace.teams.filter(**lookup).first():
        return team
    raise NotFound("There is no such team.")


def find_team(workspace: Workspace, name: str) -> Team | None:
    could_exist = len(name) <= MAX_TEAM_NAME and is_storable(name)
    return workspace.teams.filter(name__iexact=name).first() if could_exist else None


def team_create(actor: Actor, *, name: str, group: str = "", members: Collection[str] = ()) -> Team:
    """`members` are the addresses of those who are added by hand."""
    with writing(actor, Right.MANAGE):
        if actor.workspace.teams.count() >= MOST_TEAMS:
            raise Conflict(f"A workspace may have {MOST_TEAMS:,} teams.")
        team = Team(workspace=actor.workspace, name=one_line(name), group=group.strip())
        _save(team)
        audit.record(actor, TeamAction.CREATED, team, {"group": group} if group else {})
        _set_list(actor, team, "by_hand", _members_at(actor.workspace, members))
        team_follow_provider(team)
    return team


def team_update(
    actor: Actor,
    team_id: int,
    *,
    name: str | None = None,
    group: str | None = None,
    members: Collection[str] | None = None,
) -> Team:
    """None leaves a value as it is."""
    with writing(actor, Right.MANAGE):
        team = get_team(actor, pk=team_id)
        name = team.name if name is None else one_line(name)
        group = team.group if group is None else group.strip()
        if team.scim_id and (name != team.name or group):
            raise Conflict(f"“{team}” comes from SCIM. Change its group at the identity provider.")
        team_revise(actor, team, name=name, group=group)
        if members is not None:
            _set_list(actor, team, "by_hand", _members_at(actor.workspace, members))
        team_follow_provider(team)
    return team


def team_revise(actor: Actor, team: Team, **values: object) -> None:
    old_name = team.name
    if changed := audit.assign(team, values):
        with writing(actor, Right.MANAGE):
            _save(team)
            audit.record(actor, TeamAction.UPDATED, team, changed)
            if team.name != old_name:
                above.contents.follow_team_rename(actor, old_name, team.name)


def team_blockers(team: Team) -> list[str]:
    return above.contents.uses_of_teams(team.workspace).get(team.name, [])


def team_delete(actor: Actor, team_id: int) -> None:
    with writing(actor, Right.MANAGE):
        team = get_team(actor, pk=team_id)
        if blockers := team_blockers(team):
            raise Blocked(f"“{team}” cannot be deleted", blockers)
        members = [person.email for person in team.members.all()]
        audit.record(actor, TeamAction.DELETED, team, {"members": members})
        team.delete()


def teams_leave(actor: Actor, person: User) -> None:
    """Part of removing the person. Someone who is invited back starts in no team kept by hand."""
    for team in actor.workspace.teams.filter(members=person):
        team.places.filter(user=person).delete()
        audit.record(actor, TeamAction.MEMBERS_CHANGED, team, {"removed": [person.email]})


@transaction.atomic
def teams_follow_groups(user: User, groups: Iterable[str]) -> None:
    """Single sign-on has just listed the person's groups."""
    names = {name for name in groups if 0 < len(name) <= MAX_PROVIDER_NAME and is_storable(name)}
    known = set(user.claimed_groups.values_list("name", flat=True))
    if names != known:
        user.claimed_groups.filter(name__in=known - names).delete()
        new = [ClaimedGroup(user=user, name=name) for name in names - known]
        ClaimedGroup.objects.bulk_create(new, ignore_conflicts=True)
    for member in actors_of(user):
        lock_workspace(member.workspace.pk)
        teams_catch_up(user, member.workspace)


def teams_catch_up(member: User, workspace: Workspace) -> None:
    """Puts them in the teams that the provider lists them in. The workspace must be locked."""
    listed = Q(group__in=member.claimed_groups.values("name"))
    if member.email_verified:
        listed |= Q(scim_users__user=member, scim_users__active=True)
    placed = workspace.teams.filter(places__user=member, places__by_provider=True)
    for team in set(workspace.teams.filter(listed)) ^ set(placed):
        team_follow_provider(team)


def team_follow_provider(team: Team) -> None:
    """The workspace must be locked. SCIM finds people by address, so theirs must be verified."""
    members = members_of(team.workspace)
    if team.scim_id:
        active = team.scim_users.filter(active=True).values("user")
        listed = members.filter(pk__in=active, email_verified=True)
    else:
        listed = members.filter(claimed_groups__name=team.group)
    _set_list(provider_in(team.workspace), team, "by_provider", set(listed))


def _save(team: Team) -> None:
    if (namesake := find_team(team.workspace, team.name)) and namesake != team:
        raise ValidationError({"name": f"There is already a team “{namesake}”."})
    validate(team)
    team.save()


def _members_at(workspace: Workspace, addresses: Collection[str]) -> set[User]:
    wanted = {address.strip().lower() for address in addresses}
    found = {person for person in members_of(workspace) if person.email in wanted}
    if strangers := sorted(wanted - {person.email for person in found}):
        raise ValidationError({"members": f"{strangers[0][:254]} is not in this workspace."})
    return found


def _set_list(
    actor: Actor, team: Team, whose: Literal["by_hand", "by_provider"], people: set[User]
) -> None:
    places = team.places.all()
    listed = {place.user for place in places.filter(**{whose: True}).select_related("user")}
    if listed == people:
        return
    with writing(actor, Right.MANAGE):
        before = set(team.members.all())
        TeamMember.objects.bulk_create(TeamMember(team=team, user=new) for new in people - before)
        places.filter(user__in=people - listed).update(**{whose: True})
        places.filter(user__in=listed - people).update(**{whose: False})
        places.filter(by_hand=False, by_provider=False).delete()
        changes = {"added": people - listed, "removed": listed - people}
        detail = {how: sorted(map(str, who)) for how, who in changes.items() if who}
        audit.record(actor, TeamAction.MEMBERS_CHANGED, team, detail)
