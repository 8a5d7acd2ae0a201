"""Who belongs to a workspace, in which role, and who holds host trust.

Host trust belongs to a person across the whole deployment, and only a holder can pass it on.
"""

from django.db.models import QuerySet

from agentsettings.common.errors import Conflict
from agentsettings.workspaces import above, audit
from agentsettings.workspaces.above import Change
from agentsettings.workspaces.access import (
    Actor,
    Right,
    membership_of,
    memberships,
    right_to_grant,
    set_role,
    workspaces_of,
    writing,
)
from agentsettings.workspaces.audit import WorkspaceAction
from agentsettings.workspaces.models import Membership, Role, ServiceToken, User, Workspace
from agentsettings.workspaces.services.holdings import end_all, holdings, lost_as
from agentsettings.workspaces.services.teams import teams_catch_up, teams_leave


def member_add(user: User, workspace: Workspace, role: Role, **how: str) -> Actor:
    """For callers that have checked an invitation or a domain, or that run on the server itself."""
    set_role(user, workspace, role)
    workspace.removals.filter(user=user).delete()
    member = Actor(user, workspace, role)
    audit.record(member, WorkspaceAction.MEMBER_JOINED, role, how)
    workspace.scim_users.naming(user).update(user=user)
    teams_catch_up(user, workspace)
    return member


def member_set_role(
    actor: Actor, user_id: int, role: Role, *, take_over: bool = False, keep_trust: bool = False
) -> None:
    """A demotion ends what the person could no longer create."""
    with writing(actor, Right.MANAGE):
        membership = membership_of(actor, user_id)
        person = membership.user
        actor.require(right_to_grant(role, membership.role))
        if changed := audit.changes({"role": membership.role}, {"role": role}):
            _require_another_owner(membership)
            change = Change(actor, person, f"Its person's role was changed to {role}.")
            end_all(lost_as(role, change), take_over=take_over and person != actor.user)
            if role is Role.MEMBER:
                _withdraw_host_trust(actor, person, keep=keep_trust)
            set_role(person, actor.workspace, role)
            audit.record(actor, WorkspaceAction.MEMBER_ROLE_CHANGED, person, changed)


def member_remove(
    actor: Actor, user_id: int, *, take_over: bool = False, keep_trust: bool = False
) -> None:
    """Anyone may leave. All that they hold ends with their membership."""
    with writing(actor, Right.RUN):
        membership = membership_of(actor, user_id)
        person = membership.user
        require_may_remove(actor, membership)
        change = Change(actor, person, "Its person left the workspace.")
        end_all(holdings(change), take_over=take_over and person != actor.user)
        _withdraw_host_trust(actor, person, keep=keep_trust)
        teams_leave(actor, person)
        above.contents.forget_member(actor, person)
        for way_back in actor.workspace.invitations.usable().filter(email=person.email):
            way_back.end()
        set_role(person, actor.workspace, None)
        if person != actor.user:
            actor.workspace.removals.get_or_create(user=person)
        audit.record(actor, WorkspaceAction.MEMBER_REMOVED, person)


def require_may_remove(actor: Actor, membership: Membership) -> None:
    if membership.user != actor.user:
        actor.require(right_to_grant(membership.role))
    _require_another_owner(membership)


def has_one_owner(workspace: Workspace) -> bool:
    owners = memberships().filter(content_object=workspace, permission__codename=Role.OWNER)
    return owners.count() == 1


def holders() -> QuerySet[User]:
    """Everyone who holds host trust."""
    return User.objects.filter(has_host_trust=True, is_active=True)


def host_trust_candidate(actor: Actor, user_id: int) -> User:
    """A member or any holder, so that trust can be taken from someone who has left."""
    actor.require_person("pass on host trust")
    actor.require_host_trust("only its holders decide who has it")
    return holders().filter(pk=user_id).first() or membership_of(actor, user_id).user


def host_trust_set(actor: Actor, user_id: int, *, trusted: bool) -> None:
    with writing(actor, Right.MANAGE):
        # Lock the holders themselves, because they may be acting in different workspaces.
        current = list(holders().select_for_update(no_key=True))
        actor.user.refresh_from_db(fields=["has_host_trust"])
        user = host_trust_candidate(actor, user_id)
        if user.has_host_trust == trusted:
            return
        if current == [user]:
            raise Conflict("Someone must hold host trust. Pass it on first.")
        _save_host_trust(actor, user, trusted=trusted)


def host_trust_ends_with_role(actor: Actor, person: User) -> bool:
    """Whether removing or demoting the person takes their host trust too.

    Someone with another workspace may need it there, so only another holder takes it from them.
    """
    others = holders().exclude(pk=person.pk)
    if not (person.has_host_trust and others.exists()):
        return False
    return others.filter(pk=actor.user.pk).exists() or workspaces_of(person).count() == 1


def _require_another_owner(leaving: Membership) -> None:
    if leaving.role is Role.OWNER and has_one_owner(leaving.content_object):
        raise Conflict("A workspace needs an owner. Make someone else an owner first.")


def _withdraw_host_trust(actor: Actor, person: User, *, keep: bool) -> None:
    """Part of removing or demoting the person. Only a holder may choose that they `keep` it."""
    # Even if they keep it, they can no longer revoke the tokens that borrow it here.
    actor.workspace.service_tokens.filter(issued_by=person).update(host_trusted=False)
    if not person.has_host_trust:
        return
    current = list(holders().select_for_update(no_key=True))
    if host_trust_ends_with_role(actor, person) and not (keep and actor.user in current):
        _save_host_trust(actor, person, trusted=False)


def _save_host_trust(actor: Actor, user: User, *, trusted: bool) -> None:
    user.has_host_trust = trusted
    user.save(update_fields=["has_host_trust"])
    ServiceToken.objects.filter(issued_by=user).update(host_trusted=False)
    action = WorkspaceAction.TRUST_GRANTED if trusted else WorkspaceAction.TRUST_REVOKED
    audit.record(actor, action, user)
