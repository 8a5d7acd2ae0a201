from collections.abc import Callable

from agentsettings.errors import Conflict
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import (
    Actor,
    Right,
    membership_of,
    memberships,
    right_to_grant,
    set_role,
    writing,
)
from agentsettings.workspaces.audit import WorkspaceAction
from agentsettings.workspaces.models import Membership, Role, User, Workspace
from agentsettings.workspaces.services.holdings import Change, end_all, holdings, lost_as
from agentsettings.workspaces.services.host_trust import host_trust_withdraw

# Upper layers register here to forget a removed member's own settings.
on_removal: list[Callable[[Actor, User], None]] = []


def member_add(user: User, workspace: Workspace, role: Role, **how: str) -> Actor:
    """For callers that have checked an invitation or a domain, or that run on the server itself."""
    set_role(user, workspace, role)
    workspace.removals.filter(user=user).delete()
    member = Actor(user, workspace, role)
    audit.record(member, WorkspaceAction.MEMBER_JOINED, role, how)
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
            require_another_owner(membership)
            change = Change(actor, person, f"Its person's role was changed to {role}.")
            end_all(lost_as(role, change), take_over=take_over and person != actor.user)
            if role is Role.MEMBER:
                host_trust_withdraw(actor, person, keep=keep_trust)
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
        host_trust_withdraw(actor, person, keep=keep_trust)
        for forget in on_removal:
            forget(actor, person)
        for way_back in actor.workspace.invitations.usable().filter(email=person.email):
            way_back.end()
        set_role(person, actor.workspace, None)
        if person != actor.user:
            actor.workspace.removals.get_or_create(user=person)
        audit.record(actor, WorkspaceAction.MEMBER_REMOVED, person)


def require_may_remove(actor: Actor, membership: Membership) -> None:
    if membership.user != actor.user:
        actor.require(right_to_grant(membership.role))
    require_another_owner(membership)


def require_another_owner(leaving: Membership) -> None:
    if leaving.role is Role.OWNER and has_one_owner(leaving.content_object):
        raise Conflict("A workspace needs an owner. Make someone else an owner first.")


def has_one_owner(workspace: Workspace) -> bool:
    owners = memberships().filter(content_object=workspace, permission__codename=Role.OWNER)
    return owners.count() == 1
