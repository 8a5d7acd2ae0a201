"""Launching a run: binding its profile, building its plan, and its pre-flight checks."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from agentsettings.common import vault
from agentsettings.common.errors import Conflict
from agentsettings.common.validation import require_storable
from agentsettings.workspaces.access import Actor, Right, lock_workspace, revision_of, writing
from agentsettings.workspaces.models import Project
from agentsettings.workspaces.services.pausing import require_unpaused
from agentsettings.workspaces.services.workspaces import project_named
from governor.protocol.plan import Plan
from governor.runs import above
from governor.runs.audit import SYSTEM, CheckResult, RunAction, record_check, record_on
from governor.runs.lifecycle.ending import end
from governor.runs.models import BacklogItem, Purpose, Readiness, Run, Source, Status
from governor.runs.models.runs import first_plan, stored_key
from governor.runs.planning.access import limits_handed_on
from governor.runs.planning.plans import Task, build_plan
from governor.runs.planning.revisions import with_checkout_overlay
from governor.runs.planning.threads import conversation_to_resume
from governor.runs.selectors import project_elsewhere, projects_at
from governor.runs.usage.caps import require_under_caps
from profiles.access.runnable import Stage, require_runnable
from profiles.models import Profile
from profiles.overlays.checkout import Files, InvalidOverlay, checkout_layer
from profiles.selectors import default_profile, personal_profile_named
from profiles.services.active import active_for_launch, active_mark_warned

MAX_PROMPT_LENGTH = 200_000
BY_A_PERSON = {Source.API, Source.LOCAL, Source.TERMINAL, Source.CHAT}
# Agents and triggers name only shared profiles.
MAY_BE_PERSONAL = {*BY_A_PERSON, Source.BROWSER, Source.CLIENT, Source.BACKLOG}


@dataclass(frozen=True)
class Launch:
    run: Run
    token: str | None
    """A queued run has none until it is started."""


def run_launch(
    actor: Actor,
    *,
    project: str | None,
    profile: str | None,
    task: Task,
    remote: str = "",
    source: Source = Source.API,
    queue: bool = False,
    parent: Run | None = None,
    follows: Run | None = None,
    expires_at: datetime | None = None,
    backlog_item: int | None = None,
    purpose: Purpose = Purpose.WORK,
    proposed: dict[str, Any] | None = None,
) -> Launch:
    """A run that a pre-flight check blocks is recorded all the same, with no token.

    `remote` is that of the checkout that it starts in, which then decides its project.
    `proposed` is for an evaluation: settings to try out in place of the profile's own.
    """
    require_storable(vars(task))
    if len(task.prompt) > MAX_PROMPT_LENGTH:
        raise ValidationError({"prompt": f"The limit is {MAX_PROMPT_LENGTH:,} characters."})
    actor.require(Right.RUN)
    token = None if queue else vault.new_secret("run")
    takes_active = profile is None and source in BY_A_PERSON and not (parent or follows)

    def drafted() -> tuple[Run, list[str]]:
        if purpose != Purpose.JUDGE:  # Finished work would fail for want of one, so it is queued.
            require_unpaused(actor.workspace.pk)
        place = _project_for(actor, project, remote)
        slug, notices = active_for_launch(actor) if takes_active else (profile, [])
        if slug is None and place.profile:
            slug = place.profile.slug
        personal = personal_profile_named(actor, slug) if source in MAY_BE_PERSONAL else None
        bound = _profile_for(actor, personal.based_on.slug if personal else slug, source, purpose)
        run = Run(
            workspace=actor.workspace,
            project=place,
            project_name=place.name,
            repository=_repository_for(place, remote, parent or follows),
            person=actor.user,
            parent=parent,
            api_token_id=parent.api_token_id if parent else actor.token_id,
            source=source,
            purpose=purpose,
            owners_only=bool(proposed) or any(run and run.owners_only for run in (parent, follows)),
            interactive=task.interactive,
            first_in_thread_id=follows.thread if follows else None,
            conversation=conversation_to_resume(follows, bound),
            profile=bound,
            profile_version=bound.version if bound else None,
            prompt=task.prompt,
            plan=first_plan(personal),
            status=Status.QUEUED if queue else Status.RUNNING,
            token_digest=token and vault.digest(token),
            expires_at=expires_at,
        )
        limits = [] if purpose == Purpose.JUDGE else limits_handed_on(parent, follows)
        side = above.sequels.choose_side(run, agent=task.agent, is_preview=task.is_preview)
        run.plan = build_plan(
            run, task, limits=limits, proposed=proposed, side=side, notices=notices
        )
        return run, notices

    # Planning is most of the work, so it is done before the lock, and again only if it is outdated.
    revision = revision_of(actor.workspace.pk)
    run, notices = drafted()
    with writing(actor, Right.RUN, changes_access=False):
        if revision_of(actor.workspace.pk) != revision:
            run, notices = drafted()
        require_under_caps(run)
        if notices:
            active_mark_warned(actor)
        run.backlog_item = _item_of(run.project, backlog_item)
        run.save()
        detail: dict[str, Any] = {
            "profile": run.plan["profile"],
            "project": str(run.project),
            "source": source,
        }
        if run.uses_personal_profile:
            detail["personal_profile"] = True
        record_on(run, actor.user.email, RunAction.LAUNCHED, detail)
        if reason := _first_block(run):
            end(run, SYSTEM, Status.BLOCKED, reason)
            return Launch(run, None)
    return Launch(run, token)


@transaction.atomic
def plan_without_launching(actor: Actor, *, checkout: Files | None = None, **launch: Any) -> Plan:
    """A real launch that is rolled back, so it refuses exactly what a launch would."""
    run = run_launch(actor, **launch).run
    if checkout:
        run_bind_checkout(run, checkout)
    plan = run.plan_for(actor.user)
    transaction.set_rollback(True)
    return plan


def run_bind_checkout(run: Run, files: Files) -> None:
    """Applies the overlay that the launcher found. An invalid one blocks the run, and is raised."""
    with transaction.atomic():
        lock_workspace(run.workspace_id)
        # No session can keep the wider plan. The gateway marks a run as connected, which waits for
        # this row's lock, and only then reads the plan.
        run.refresh_from_db(from_queryset=Run.objects.select_for_update(no_key=True))
        if not (run.profile and run.project and _takes_checkout_overlay(run)):
            return
        try:
            overlay, warnings = checkout_layer(run.profile, run.project, files)
        except InvalidOverlay as error:
            end(run, SYSTEM, Status.BLOCKED, str(refusal := error))
        else:
            run.plan = with_checkout_overlay(run, overlay, warnings)
            run.save(update_fields=["plan"])
            return
    raise refusal


def bind_profile(actor: Actor, slug: str | None, *, directly: bool = True) -> Profile | None:
    """The named profile, else the workspace default, else None for the floor.

    A name that does not resolve is refused. It never falls back.
    """
    if slug is None:
        profile = default_profile(actor.workspace)
        if profile is None:
            return None
    else:
        profile = actor.workspace.profiles.filter(slug=slug.lower()).first()
    require_runnable(profile, actor.user, Stage.LAUNCH if directly else Stage.START)
    return profile


def announcement(run: Run) -> str:
    """What to tell the person who queued the run."""
    if run.status == Status.BLOCKED:
        return f"Run {run.pk} was blocked. {run.status_reason}"
    under = f"“{run.personal_profile or run.profile}”" if run.profile else "no profile"
    return " ".join([f"Run {run.pk} queued under {under}.", *run.plan["warnings"]])


def _project_for(actor: Actor, name: str | None, remote: str) -> Project:
    """Naming another project would be a way round the rules of the checkout's own."""
    matching = projects_at(actor.workspace, remote)
    if name is None:
        return matching[0] if matching else project_elsewhere(actor.workspace)
    project = project_named(actor, name)
    if matching and project not in matching:
        raise Conflict(f"This checkout belongs to the project “{matching[0]}”, not “{project}”.")
    return project


def _repository_for(project: Project, remote: str, earlier: Run | None) -> str:
    """Its checkout's, else that of the run that it carries on or works for, else its project's."""
    inherited = earlier.repository if earlier and earlier.project_id == project.pk else ""
    return stored_key(remote) or inherited or stored_key(project.repository)


def _profile_for(
    actor: Actor, slug: str | None, source: Source, purpose: Purpose
) -> Profile | None:
    if purpose == Purpose.JUDGE:  # It reads untrusted work, so it gets the floor.
        return None
    is_direct = source not in {Source.DELEGATION, Source.HANDOFF} and purpose != Purpose.EVALUATION
    return bind_profile(actor, slug, directly=is_direct)


def _item_of(project: Project | None, item_id: int | None) -> BacklogItem | None:
    if item_id is None:
        return None
    if item := BacklogItem.objects.filter(project=project, pk=item_id).first():
        return item
    raise ValidationError({"backlog_item": f"“{project}” has no backlog item {item_id}."})


def _takes_checkout_overlay(run: Run) -> bool:
    """Once, and before the agent has connected. An evaluation measures the profile as stored."""
    is_early = run.status == Status.RUNNING and not run.connected
    return is_early and run.purpose == Purpose.WORK and not run.plan.get("checkout_read")


def _readiness_guard(run: Run) -> CheckResult:
    if (item := run.backlog_item) is None:
        return CheckResult(True, "No backlog item is linked, which counts as ready.")
    if item.done:
        return CheckResult(False, f"Backlog item {item.pk} is done.")
    is_ready = item.readiness == Readiness.READY
    return CheckResult(
        is_ready, f"Backlog item {item.pk} {'is ready' if is_ready else 'needs info'}."
    )


CHECKS = {"readiness_guard": _readiness_guard}


def _first_block(run: Run) -> str | None:
    """Runs the checks in order, and says why if one blocks. Unknown kinds are ignored."""
    for entry in run.plan["pre_flight_checks"]:
        if check := CHECKS.get(entry["kind"]):
            record_check(run, entry, result := check(run))
            if not result.passed:
                return result.reason
    return None
