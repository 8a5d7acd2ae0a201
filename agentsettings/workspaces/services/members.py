from collections.abc import Callable

from django.utils import timezone

from agentsettings.errors import Conflict, NotFound
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, memberships, set_role, writing
from agentsettings.workspaces.audit import WorkspaceAction
from agentsettings.workspaces.models import ApiToken, Membership, Role, User, Workspace

# Upper layers register here to end what a removed member had going.
on_removal: list[Callable[[Actor, User], None]] = []
# And here to name the work that keeps starting for a member, and to pass it to the actor.
standing_work: list[Callable[[Actor, User], list[str]]] = []
on_take_over: list[Callable[[Actor, User], None]] = []


def right_to_grant(*roles: Role) -> Right:
    return Right.OWN if Role.OWNER in roles else Right.MANAGE


def membership_of(actor: Actor, user_id: int) -> Membership:
    if found := memberships().filter(content_object=actor.workspace, user_id=user_id).first():
        return found
    raise NotFound("There is no such member.")


def member_add(user: User, workspace: Workspace, role: Role, **how: str) -> Actor:
    """For callers that have checked an invitation or a domain, or that run on the server itself."""
    set_role(user, workspace, role)
    workspace.removals.filter(user=user).delete()
    member = Actor(user, workspace, role)
    audit.record(member, WorkspaceAction.MEMBER_JOINED, role, how)
    return member


def member_set_role(actor: Actor, user_id: int, role: Role) -> None:
    with writing(actor, Right.MANAGE):
        membership = membership_of(actor, user_id)
        actor.require(right_to_grant(role, membership.role))
        if changed := audit.changes({"role": membership.role}, {"role": role}):
            _keep_an_owner(membership)
            set_role(membership.user, actor.workspace, role)
            audit.record(actor, WorkspaceAction.MEMBER_ROLE_CHANGED, membership.user, changed)


def require_may_remove(actor: Actor, membership: Membership) -> None:
    if membership.user != actor.user:
        actor.require(right_to_grant(membership.role))


def standing_work_of(actor: Actor, user: User) -> list[str]:
    return [name for find in standing_work for name in find(actor, user)]


def member_remove(actor: Actor, user_id: int, *, take_over: bool = False) -> None:
    """Anyone may leave. Their tokens, runs and unused invitations end with their membership."""
    with writing(actor, Right.RUN):
        membership = membership_of(actor, user_id)
        require_may_remove(actor, membership)
        _keep_an_owner(membership)
        if take_over:
            for reassign in on_take_over:
                reassign(actor, membership.user)
        for end_their_work in on_removal:
            end_their_work(actor, membership.user)
        tokens = ApiToken.objects.usable().filter(workspace=actor.workspace, user_id=user_id)
        tokens.update(ended_at=timezone.now())
        invitations = actor.workspace.invitations.usable().filter(email=membership.user.email)
        invitations.update(ended_at=timezone.now())
        set_role(membership.user, actor.workspace, None)
        if membership.user != actor.user:
            actor.workspace.removals.get_or_create(user=membership.user)
        audit.record(actor, WorkspaceAction.MEMBER_REMOVED, membership.user)


def _keep_an_owner(leaving: Membership) -> None:
    owners = memberships().filter(
        content_object=leaving.content_object, permission__codename=Role.OWNER
    )
    if leaving.role is Role.OWNER and owners.count() == 1:
        raise Conflict("A workspace needs an owner. Make someone else an owner first.")
