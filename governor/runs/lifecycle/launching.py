"""Starting runs."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from agentsettings.common import vault
from agentsettings.common.validation import require_storable
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.models import Project
from agentsettings.workspaces.services.workspaces import project_named
from governor.runs import files
from governor.runs.audit import SYSTEM, Result, RunAction, record, record_on
from governor.runs.lifecycle.ending import end
from governor.runs.models import BacklogItem, Purpose, Readiness, Run, Source, Status
from governor.runs.planning import delegates, threads
from governor.runs.planning.access import limits_handed_on, run_bind_checkout
from governor.runs.planning.plans import Task, resolve_audit_plan, resolve_plan
from governor.runs.usage import require_under_caps
from profiles.access.overlays import layers_for
from profiles.access.runnable import Stage, require_runnable
from profiles.models import Profile
from profiles.overlays.checkout import Files
from profiles.overlays.services import active_for_launch
from profiles.selectors import default_profile

MAX_PROMPT_LENGTH = 200_000
BY_A_PERSON = {Source.API, Source.LOCAL, Source.TERMINAL, Source.CHAT}


def readiness_guard(run: Run) -> Result:
    if (item := run.backlog_item) is None:
        return Result(True, "No backlog item is linked, which counts as ready.")
    if item.done:
        return Result(False, f"Backlog item {item.pk} is done.")
    is_ready = item.readiness == Readiness.READY
    return Result(is_ready, f"Backlog item {item.pk} {'is ready' if is_ready else 'needs info'}.")


CHECKS: dict[str, Callable[[Run], Result]] = {"readiness_guard": readiness_guard}


def first_block(run: Run) -> str | None:
    """Runs the checks in order, and says why if one blocks. Unknown kinds are ignored."""
    for entry in run.plan["pre_flight_checks"]:
        if check := CHECKS.get(entry["kind"]):
            record(run, entry, result := check(run))
            if not result.passed:
                return result.reason
    return None


@dataclass(frozen=True)
class Launch:
    run: Run
    token: str | None
    """A queued run has none until it is started."""


def run_launch(
    actor: Actor,
    *,
    project: str,
    profile: str | None,
    task: Task,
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

    `proposed` is for an audit: values to try out in place of the profile's own.
    """
    require_storable(vars(task))
    if len(task.prompt) > MAX_PROMPT_LENGTH:
        raise ValidationError({"prompt": f"The limit is {MAX_PROMPT_LENGTH:,} characters."})
    token = None if queue else vault.new_secret("run")
    with writing(actor, Right.RUN):
        place = project_named(actor, project)
        notices: list[str] = []
        if profile is None and source in BY_A_PERSON and not (parent or follows):
            profile, notices = active_for_launch(actor)
        is_direct = source != Source.DELEGATION and purpose != Purpose.AUDIT
        # A judge reads untrusted work, so it gets the floor and never the default.
        bound = (
            None if purpose == Purpose.JUDGE else bind_profile(actor, profile, directly=is_direct)
        )
        if bound:
            require_under_caps(bound)
        limits = [] if purpose == Purpose.JUDGE else limits_handed_on(parent, follows)
        if bound and purpose == Purpose.AUDIT:
            plan = resolve_audit_plan(place, bound, actor.user, task, proposed or {}, limits)
        else:
            layers = layers_for(bound, place, actor.user)
            ours = queue or source == Source.LOCAL
            plan = resolve_plan(
                place, bound, actor.user, task, ours=ours, overlays=layers, limits=limits
            )
        plan["warnings"] += notices
        run = Run.objects.create(
            workspace=actor.workspace,
            project=place,
            person=actor.user,
            parent=parent,
            api_token_id=parent.api_token_id if parent else actor.token_id,
            source=source,
            purpose=purpose,
            owners_only=bool(proposed) or any(run and run.owners_only for run in (parent, follows)),
            backlog_item=_item_of(place, backlog_item),
            interactive=task.interactive,
            first_in_thread_id=follows.thread if follows else None,
            conversation=follows.conversation if follows else "",
            profile=bound,
            profile_version=bound.version if bound else None,
            prompt=task.prompt,
            plan=plan,
            status=Status.QUEUED if queue else Status.RUNNING,
            token_digest=token and vault.digest(token),
            expires_at=expires_at,
        )
        delegates.record_catalogue(run)
        files.demand_artifact(run)
        threads.give_initial_context(run)
        detail = {"profile": bound and bound.slug, "project": place.name, "source": source}
        record_on(run, actor.user.email, RunAction.LAUNCHED, detail)
        if reason := first_block(run):
            end(run, SYSTEM, Status.BLOCKED, reason)
            return Launch(run, None)
    return Launch(run, token)


@transaction.atomic
def plan_without_launching(
    actor: Actor, *, checkout: Files | None = None, **launch: Any
) -> dict[str, Any]:
    """A real launch that is rolled back, so it refuses exactly what a launch would."""
    run = run_launch(actor, **launch).run
    if checkout:
        run_bind_checkout(run, checkout)
    plan = run.plan_for(actor.user)
    transaction.set_rollback(True)
    return plan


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


def _item_of(project: Project, item_id: int | None) -> BacklogItem | None:
    if item_id is None:
        return None
    if item := project.backlog.filter(pk=item_id).first():
        return item
    raise ValidationError({"backlog_item": f"“{project}” has no backlog item {item_id}."})


def announcement(run: Run) -> str:
    """What to tell the person who queued the run."""
    if run.status == Status.BLOCKED:
        return f"Run {run.pk} was blocked. {run.status_reason}"
    under = f"“{run.profile}”" if run.profile else "no profile"
    return " ".join([f"Run {run.pk} queued under {under}.", *run.plan["warnings"]])
