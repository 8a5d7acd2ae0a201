"""What the General and Projects pages change: a workspace, its projects and its deploy secret."""

import logging
from contextlib import suppress
from typing import Any

from django.contrib.auth.hashers import check_password, make_password
from django.core.cache import cache
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet

from agentsettings.common.errors import Blocked, NotFound
from agentsettings.common.text import derive_slug, one_line
from agentsettings.common.validation import require_storable, validate
from agentsettings.workspaces import above, audit
from agentsettings.workspaces.access import (
    Actor,
    Right,
    begin_change,
    lock_deployment,
    lock_workspace,
    set_role,
    writing,
)
from agentsettings.workspaces.audit import WorkspaceAction
from agentsettings.workspaces.chain import retention
from agentsettings.workspaces.models import (
    AuditStream,
    Project,
    Role,
    ScimToken,
    ScimUser,
    User,
    Workspace,
)
from agentsettings.workspaces.pacing import giving_way

DEFAULT_PROJECT = "default"
# Marks a workspace that nobody can reach any more. No slug that a person chooses starts like this.
DELETED_PREFIX = "_deleted-"
PURGED_BATCHES, EVENTS_AT_ONCE, RUNS_AT_ONCE = 20, 2_000, 50
MIN_DEPLOY_SECRET_LENGTH = 8
MAX_WRONG_GUESSES = 5
GUESS_WINDOW_MINUTES = 15

logger = logging.getLogger(__name__)


@transaction.atomic
def workspace_create(user: User, *, name: str, is_example: bool = False) -> Actor:
    lock_deployment()
    slug = derive_slug(
        name, fallback="workspace", taken=lambda slug: Workspace.objects.filter(slug=slug).exists()
    )
    workspace = Workspace(name=one_line(name), slug=slug, is_example=is_example)
    validate(workspace)
    workspace.save()
    set_role(user, workspace, Role.OWNER)
    owner = Actor(user, workspace, Role.OWNER)
    audit.record(owner, WorkspaceAction.WORKSPACE_CREATED, workspace)
    project_create(owner, name=DEFAULT_PROJECT)
    above.contents.provision(workspace)
    return owner


@transaction.atomic
def example_create(user: User) -> Actor:
    owner = workspace_create(user, name="Example (simulated)", is_example=True)
    above.contents.fill_example(owner)
    return owner


def workspace_update(actor: Actor, **values: Any) -> Workspace:
    with writing(actor, Right.MANAGE):
        workspace = Workspace.objects.get(pk=actor.workspace.pk)
        if changed := audit.assign(workspace, values):
            validate(workspace)
            workspace.save()
            if "audit_retention_days" in changed["after"]:
                retention.sign_limit(workspace)
            audit.record(actor, WorkspaceAction.WORKSPACE_UPDATED, workspace, changed)
    return workspace


def workspace_blockers(workspace: Workspace) -> list[str]:
    return above.contents.work_under_way(workspace)


def workspace_delete(actor: Actor, *, confirmation: str) -> None:
    """The audit log goes with the workspace, so the server's log records this instead.

    It is put out of reach at once, and then purged in batches. In one transaction, a long history
    would keep SQLite's write lock from every other workspace.
    """
    workspace = actor.workspace
    with writing(actor, Right.OWN):
        if blockers := workspace_blockers(workspace):
            raise Blocked(f"“{workspace}” cannot be deleted", blockers)
        if confirmation != workspace.slug:
            raise ValidationError({"confirmation": f"That is not “{workspace.slug}”."})
        for way_in in (workspace.memberships, workspace.invitations, workspace.open_domains):
            way_in.all().delete()
        workspace.service_tokens.all().delete()
        for provisioning in (ScimToken, ScimUser):
            provisioning.objects.filter(workspace=workspace).delete()
        AuditStream.objects.filter(workspace=workspace).delete()
        remains = {"name": "A deleted workspace", "slug": f"{DELETED_PREFIX}{workspace.pk}"}
        Workspace.objects.filter(pk=workspace.pk).update(**remains)
        above.contents.shut_down(workspace)
    logger.warning("%s deleted the workspace %s", actor.user.email, workspace.slug)
    purge_deleted()


def purge_deleted() -> None:
    """Removes what deleted workspaces held. A long history takes several sweeps."""
    deleted = Workspace.objects.filter(slug__startswith=DELETED_PREFIX).order_by("-pk")
    for _ in giving_way(range(PURGED_BATCHES)):
        if (workspace := deleted.first()) is None:
            return
        with suppress(NotFound), transaction.atomic():  # Another node may have just finished it.
            lock_workspace(workspace.pk)
            _purge_a_batch(workspace)


def _purge_a_batch(workspace: Workspace) -> None:
    histories: list[tuple[QuerySet, int]] = [
        (workspace.audit_events.all(), EVENTS_AT_ONCE),
        (workspace.seals.all(), EVENTS_AT_ONCE),
        (workspace.runs.all(), RUNS_AT_ONCE),
    ]
    for history, at_once in histories:
        if ids := list(history.order_by("-pk").values_list("pk", flat=True)[:at_once]):
            history.filter(pk__in=ids).delete()
            return
    workspace.delete()


def provision_all() -> None:
    """Brings what a release ships to the workspaces that are older than it."""
    for workspace in Workspace.objects.all():
        with transaction.atomic():
            begin_change(workspace.pk)
            above.contents.provision(workspace)


def project_named(actor: Actor, name: str) -> Project:
    if project := actor.workspace.projects.filter(name=name.lower()).first():
        return project
    raise NotFound(f"There is no project “{name}”.")


def project_create(
    actor: Actor, *, name: str, right: Right = Right.MANAGE, **values: Any
) -> Project:
    """The gateway lowers `right`, because there a profile's scaffold grant is the authority."""
    with writing(actor, right):
        project = Project(workspace=actor.workspace, name=name.strip().lower(), **values)
        if actor.workspace.projects.filter(name=project.name).exists():
            raise ValidationError({"name": f"There is already a project “{project.name}”."})
        _require_usable_profile(project)
        validate(project)
        project.save()
        audit.record(actor, WorkspaceAction.PROJECT_CREATED, project)
    return project


def project_update(actor: Actor, name: str, *, any_profile: bool = False, **values: Any) -> Project:
    """`any_profile` is for files, whose project may have chosen one that was disabled later."""
    with writing(actor, Right.MANAGE):
        project = project_named(actor, name)
        if changed := audit.assign(project, values):
            if "profile" in changed["after"]:
                if not any_profile:
                    _require_usable_profile(project)
                for side in changed.values():
                    side["profile"] = side["profile"] and side["profile"].slug
            validate(project)
            project.save()
            audit.record(actor, WorkspaceAction.PROJECT_UPDATED, project, changed)
    return project


def _require_usable_profile(project: Project) -> None:
    usable = project.workspace.profiles.filter(enabled=True, subagent_only=False)
    if project.profile_id and not usable.filter(pk=project.profile_id).exists():
        raise ValidationError({"profile": "Choose an enabled profile that is not subagent-only."})


def project_blockers(project: Project) -> list[str]:
    blockers = above.contents.pins_of_project(project)
    if project.workspace.projects.count() == 1:
        blockers.append("it is the workspace's only project")
    return blockers


def project_delete(actor: Actor, name: str) -> None:
    with writing(actor, Right.MANAGE):
        project = project_named(actor, name)
        if blockers := project_blockers(project):
            raise Blocked(f"“{project}” cannot be deleted", blockers)
        above.contents.forget_project(actor, project)
        audit.record(actor, WorkspaceAction.PROJECT_DELETED, project)
        project.delete()


def deploy_secret_set(actor: Actor, secret: str) -> None:
    """An admin types this secret to approve a deploy call. Only its hash is kept."""
    require_storable(secret)
    if len(secret.strip()) < MIN_DEPLOY_SECRET_LENGTH:
        raise ValidationError({"secret": f"Use at least {MIN_DEPLOY_SECRET_LENGTH} characters."})
    hashed = make_password(secret)
    with writing(actor, Right.OWN):
        Workspace.objects.filter(pk=actor.workspace.pk).update(deploy_secret=hashed)
        audit.record(actor, WorkspaceAction.DEPLOY_SECRET_SET, actor.workspace)


def deploy_secret_clear(actor: Actor) -> None:
    with writing(actor, Right.OWN):
        having_one = Workspace.objects.filter(pk=actor.workspace.pk).exclude(deploy_secret="")
        if having_one.update(deploy_secret=""):
            audit.record(actor, WorkspaceAction.DEPLOY_SECRET_CLEARED, actor.workspace)


def require_deploy_secret(actor: Actor, typed: str) -> None:
    """Call it outside a transaction, or the refusal would roll back the record of the guess."""
    hashed = Workspace.objects.get(pk=actor.workspace.pk).deploy_secret
    if not hashed:
        advice = "An owner can set one under Workspace → General."
        raise _deploy_refusal(f"There is no deploy secret. {advice}")
    if not typed:
        raise _deploy_refusal("Type the deploy secret.")
    guess = _reserve_guess(actor)
    if not check_password(typed, hashed):
        audit.record(actor, WorkspaceAction.DEPLOY_SECRET_MISTYPED, actor.workspace)
        raise _deploy_refusal("That is not the deploy secret.")
    cache.delete(guess)


def _reserve_guess(actor: Actor) -> str:
    """Each guess takes its own cache key first. `incr` would miscount guesses made at once."""
    for number in range(MAX_WRONG_GUESSES):
        key = f"deploy-secret-guess:{actor.workspace.pk}:{actor.user.pk}:{number}"
        if cache.add(key, True, timeout=GUESS_WINDOW_MINUTES * 60):
            return key
    raise _deploy_refusal(f"Too many wrong guesses. Try again in {GUESS_WINDOW_MINUTES} minutes.")


def _deploy_refusal(message: str) -> ValidationError:
    return ValidationError({"confirmation": message})
