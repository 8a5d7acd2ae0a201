"""Who is acting, in which workspace, and what they may do. Superuser status counts for nothing."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from enum import IntEnum

from django.conf import settings
from django.contrib.auth.models import Permission
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone
from guardian.shortcuts import assign_perm

from agentsettings.common.errors import Forbidden, NotFound
from agentsettings.workspaces.models import (
    ApiToken,
    Membership,
    Role,
    Scope,
    ServiceToken,
    SignIn,
    Team,
    User,
    Workspace,
)

DELETED = "This workspace has been deleted."
NOT_A_MEMBER = "There is no such workspace, or you are not a member of it."


class Right(IntEnum):
    """Each right includes the ones before it."""

    READ = 1
    RUN = 2
    MANAGE = 3
    OWN = 4


ROLE_RIGHTS = {Role.MEMBER: Right.RUN, Role.ADMIN: Right.MANAGE, Role.OWNER: Right.OWN}
SCOPE_RIGHTS = {Scope.READ: Right.READ, Scope.RUN: Right.RUN, Scope.ADMIN: Right.OWN}

# Who holds the workspace's turn, with which right, and whether they have raised its revision.
_turn_held: ContextVar[tuple["Actor", Right, bool] | None] = ContextVar("turn_held", default=None)


@dataclass(frozen=True)
class Actor:
    user: User
    workspace: Workspace
    role: Role
    scope: Scope = Scope.ADMIN
    """What the token in use allows. A browser session is limited by the role alone."""
    token_id: int | None = None
    """The API token in use, if there is one."""
    service_token_id: int | None = None
    """The service token that is acting. Then `user` only gives its name, and has no row."""
    is_lent: bool = False
    """Support staff borrow the role, and have no membership."""
    guard: Callable[["Actor"], AbstractContextManager[object]] = field(
        default=nullcontext, compare=False, repr=False
    )
    """Wraps every change. On a page, it asks for confirmation of a change that widens access."""

    def unasked(self) -> "Actor":
        """Without the guard: for a preview, or a change that nobody is there to confirm."""
        return replace(self, guard=nullcontext)

    def can(self, right: Right) -> bool:
        return right <= min(ROLE_RIGHTS[self.role], SCOPE_RIGHTS[self.scope])

    def require_role(self, right: Right) -> None:
        """Whatever the token's scope: for reading what only that role may see."""
        if right > ROLE_RIGHTS[self.role]:
            who = "owner" if right is Right.OWN else "owner or admin"
            raise Forbidden(f"Only a workspace {who} may do this. Your role is {self.role}.")

    def require(self, right: Right) -> None:
        self.require_role(right)
        if right > SCOPE_RIGHTS[self.scope]:
            needed = Scope.RUN if right is Right.RUN else Scope.ADMIN
            raise Forbidden(f"This needs a token with {needed} scope; yours has {self.scope}.")

    def require_person(self, to: str) -> None:
        if self.is_service:
            raise Forbidden(f"A service token cannot {to}. That needs a person's token.")

    def require_host_trust(self, because: str) -> None:
        if not self.user.has_host_trust:
            remedy = (
                "make this change with their own token, or issue a service token that borrows it"
                if self.is_service
                else "pass it on under People → Members"
            )
            raise Forbidden(
                f"This needs the host trust permission, because {because}. "
                f"Someone who has it can {remedy}."
            )

    @property
    def is_service(self) -> bool:
        return self.service_token_id is not None

    @property
    def is_admin(self) -> bool:
        """By role, whatever the token's scope: it decides what may be seen, not changed."""
        return self.role is not Role.MEMBER

    @property
    def can_manage(self) -> bool:
        return self.can(Right.MANAGE)

    @property
    def can_own(self) -> bool:
        return self.can(Right.OWN)


class Barred(Forbidden):
    """A member who does not sign in as the workspace requires."""

    def __init__(self, user: User, workspace: Workspace, lack: str) -> None:
        needed = "single sign-on" if workspace.sign_in == SignIn.SSO else "a second factor"
        page = settings.PUBLIC_URL + workspace.url("workspace")
        super().__init__(
            f"{workspace} requires {needed}, and {user} {lack}. "
            f"To put that right, they open {page} in a browser."
        )
        self.workspace, self.lack = workspace, lack


def why_barred(user: User, workspace: Workspace) -> str:
    """What the person lacks, or nothing. It makes no query."""
    if workspace.sign_in == SignIn.SECOND_FACTOR:
        return "" if user.uses_sso or user.has_second_factor else "has no second factor"
    if workspace.sign_in == SignIn.SSO:
        if not user.uses_sso:
            return "is not linked to single sign-on"
        if user.confirmed_until is None or user.confirmed_until <= timezone.now():
            return "must sign in again"
    return ""


def require_admitted(user: User, workspace: Workspace) -> None:
    """Wherever a browser, a credential or a trigger starts to act as the person."""
    if lack := why_barred(user, workspace):
        raise Barred(user, workspace, lack)


def right_to_grant(*roles: Role) -> Right:
    return Right.OWN if Role.OWNER in roles else Right.MANAGE


def memberships() -> QuerySet[Membership]:
    rows: QuerySet[Membership] = Membership.objects.filter(user__is_active=True)
    return rows.select_related("content_object", "permission", "user")


def is_admin_in(workspace_id: int, user_id: int | None) -> bool:
    """An owner is one too."""
    found = memberships().filter(content_object=workspace_id, user=user_id).first()
    return found is not None and found.role is not Role.MEMBER


def membership_of(actor: Actor, user_id: int) -> Membership:
    if found := memberships().filter(content_object=actor.workspace, user_id=user_id).first():
        return found
    raise NotFound("There is no such member.")


def find_actor(user: User, slug: str, scope: Scope = Scope.ADMIN) -> Actor | None:
    membership = memberships().filter(user=user, content_object__slug=slug).first()
    return Actor(user, membership.content_object, membership.role, scope) if membership else None


def actor_in(user: User, slug: str) -> Actor:
    """An outsider cannot tell a workspace that exists from one that does not."""
    if actor := find_actor(user, slug):
        require_admitted(actor.user, actor.workspace)
        return actor
    raise NotFound(NOT_A_MEMBER)


def actors_of(user: User) -> list[Actor]:
    """Always in the same order, so that two changes that span workspaces cannot deadlock."""
    rows = memberships().filter(user=user).order_by("content_object_id")
    return [Actor(user, row.content_object, row.role) for row in rows]


def workspaces_of(user: User) -> QuerySet[Workspace]:
    return Workspace.objects.filter(memberships__user=user)


def members_of(workspace: Workspace) -> QuerySet[User]:
    return User.objects.filter(membership__content_object=workspace, is_active=True)


def teams_of(user: User, workspace: Workspace) -> QuerySet[Team]:
    return workspace.teams.filter(members=user)


def set_role(user: User, workspace: Workspace, role: Role | None) -> None:
    Membership.objects.filter(user=user, content_object=workspace).delete()
    if role:
        assign_perm(role.value, user, workspace)


def lock_deployment() -> None:
    """Makes others who create people or workspaces wait. Take it before any workspace's lock."""
    # There may be no user or workspace to lock yet, so lock a row that always exists.
    Permission.objects.select_for_update(no_key=True).get(codename="add_user")


def lock_workspace(workspace_id: int) -> None:
    """Makes the workspace's other writers wait for the current transaction."""
    if not Workspace.objects.select_for_update(no_key=True).filter(pk=workspace_id).values("pk"):
        raise NotFound(DELETED)


def revision_of(workspace_id: int) -> int | None:
    return Workspace.objects.filter(pk=workspace_id).values_list("revision", flat=True).first()


def begin_change(workspace_id: int) -> bool:
    """Locks the workspace, and outdates what gateways have cached about it. False if it is gone."""
    return bool(Workspace.objects.filter(pk=workspace_id).update(revision=F("revision") + 1))


@contextmanager
def writing(actor: Actor, right: Right, *, changes_access: bool = True) -> Iterator[None]:
    """The start of every service that writes: check the right, then take the workspace's turn.

    Taking turns is what keeps rules that span rows (one default, one last owner, nothing pins a
    deleted profile) true when requests race.

    Gateways rebuild every session of the workspace afterwards. A frequent write spares them that
    with `changes_access=False`, if it changes nothing that a session keeps: a run's plan, profile,
    project or person, or the workspace's tools and secrets. Services that it calls speak for
    themselves.
    """
    actor.require(right)
    with transaction.atomic():
        # When one service calls another, the outer one has taken the turn already.
        turn = (actor, right, changes_access)
        if _turn_held.get() not in (turn, (actor, right, True)):
            _take_turn(*turn)
        outer = _turn_held.set(turn)
        try:
            with actor.guard(actor):
                yield
        finally:
            _turn_held.reset(outer)


def _take_turn(actor: Actor, right: Right, changes_access: bool) -> None:
    """Checks the right again once it has the lock: the role or token may have ended meanwhile."""
    if not changes_access:
        lock_workspace(actor.workspace.pk)
    elif not begin_change(actor.workspace.pk):
        raise NotFound(DELETED)
    if not (actor.is_lent or actor.is_service):
        replace(actor, role=_role_now(actor)).require(right)
    for kind, pk in ((ApiToken, actor.token_id), (ServiceToken, actor.service_token_id)):
        if pk and not kind.objects.usable().filter(pk=pk).exists():
            raise Forbidden("This token has just been revoked.")


def _role_now(actor: Actor) -> Role:
    own = memberships().filter(user=actor.user, content_object=actor.workspace)
    if role := own.values_list("permission__codename", flat=True).first():
        return Role(role)
    raise NotFound(NOT_A_MEMBER)
