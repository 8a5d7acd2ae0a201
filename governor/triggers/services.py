"""What schedules and automations share: saving one, launching its run, and what depends on it."""

from collections.abc import Iterator
from functools import partial
from typing import Any, TypeVar

from django.core.exceptions import ValidationError
from django.db.models import QuerySet

from agentsettings.common.errors import Forbidden, NotFound, Refusal, explain
from agentsettings.common.validation import validate
from agentsettings.workspaces import audit
from agentsettings.workspaces.above import Change, Holding
from agentsettings.workspaces.access import Actor, Right, find_actor, require_admitted, writing
from agentsettings.workspaces.services.workspaces import project_named
from governor.inbox.notifications.delivery import notify
from governor.runs.lifecycle.launching import bind_profile, run_launch
from governor.runs.models import Run, Status
from governor.runs.planning.plans import Task, build_plan
from governor.triggers.models import MAX_SAVED_PROMPT, Automation, Schedule, Trigger
from governor.triggers.workflows.definitions import workflow_named
from governor.triggers.workflows.running import ENDED_BADLY, require_startable, workflow_start

STEPS_CHOOSE = "A workflow's steps choose their own profiles and agents, so leave those unset."
NEEDS_NO_PROMPT = "An automation that only counts pull requests takes no prompt."

T = TypeVar("T", bound=Trigger)


def triggers_of(actor: Actor, kind: type[T]) -> QuerySet[T]:
    """Leaves out the schedules of evaluations, which have no name."""
    rows: QuerySet[T] = kind.objects.filter(workspace=actor.workspace).exclude(name="")
    return rows.select_related("workspace", "author", "project", "profile", "workflow")


def trigger_named(actor: Actor, kind: type[T], name: str) -> T:
    if trigger := triggers_of(actor, kind).filter(name=name.lower()).first():
        return trigger
    raise NotFound(f"There is no {kind.source} “{name}”.")


def own_trigger(actor: Actor, kind: type[T], name: str) -> T:
    trigger = trigger_named(actor, kind, name)
    if not trigger.is_open_to(actor):
        raise Forbidden(f"Only its author or an admin may do this to “{trigger}”.")
    return trigger


def trigger_create(
    actor: Actor, kind: type[T], *, name: str, counts_only: bool = False, **values: Any
) -> T:
    """`counts_only` asks for an automation with no prompt, which only counts pull requests."""
    with writing(actor, Right.MANAGE if counts_only else Right.RUN):
        trigger = kind(workspace=actor.workspace, name=name.strip().lower(), author=actor.user)
        _assign(actor, trigger, values)
        if triggers_of(actor, kind).filter(name=trigger.name).exists():
            raise ValidationError({"name": f"The name “{trigger}” is taken."})
        if counts_only and trigger.prompt:
            raise ValidationError({"prompt": NEEDS_NO_PROMPT})
        _require_launchable(actor, trigger, may_only_count=counts_only)
        trigger.update_derived(values)
        trigger.save()
        detail = {"project": trigger.project.name}
        audit.record(actor, kind.actions.CREATED, trigger, detail, profile_id=trigger.profile_id)
    return trigger


def trigger_update(actor: Actor, kind: type[T], name: str, **values: Any) -> T:
    """The editor becomes the author, so that nobody's prompt runs with another's rights.

    Pausing keeps the author, because it starts nothing.
    """
    with writing(actor, Right.RUN):
        trigger = own_trigger(actor, kind, name)
        if values == {"paused": True}:
            changed = audit.assign(trigger, values)
        else:
            may_only_count = trigger.counts_only and actor.is_admin
            changed = _assign(actor, trigger, values | {"author": actor.user})
            _require_launchable(actor, trigger, may_only_count=may_only_count)
        save_changes(actor, trigger, changed)
    return trigger


def trigger_delete(actor: Actor, kind: type[T], name: str) -> None:
    with writing(actor, Right.RUN):
        trigger = own_trigger(actor, kind, name)
        audit.record(actor, kind.actions.DELETED, trigger)
        trigger.delete()


def save_changes(actor: Actor, trigger: Trigger, changed: dict[str, Any]) -> None:
    if not changed:
        return
    trigger.update_derived(changed["after"])
    trigger.save()
    detail = {
        side: {name: None if value is None else str(value) for name, value in values.items()}
        for side, values in changed.items()
    }
    audit.record(actor, trigger.actions.UPDATED, trigger, detail)


def require_one_kind_of_work(trigger: Trigger) -> None:
    if trigger.workflow and (trigger.profile or trigger.agent):
        raise ValidationError({"workflow": STEPS_CHOOSE})
    if trigger.workflow and not trigger.prompt:
        raise ValidationError({"prompt": "Give the workflow a task."})


def author_of(trigger: Trigger) -> Actor:
    """With the rights that they have now."""
    if trigger.author is None:
        raise Forbidden("It has no author yet, so its runs would act for nobody. Resume it first.")
    if (author := find_actor(trigger.author, trigger.workspace.slug)) is None:
        raise Forbidden(f"Its author, {trigger.author}, is no longer an active member.")
    require_admitted(author.user, author.workspace)
    return author


def launch(trigger: Trigger, prompt: str) -> Run:
    """If it starts a workflow, the run is that of the first step."""
    if trigger.workflow:
        return workflow_start(
            author_of(trigger),
            trigger.workflow.name,
            project=trigger.project.name,
            task=prompt,
            source=trigger.source,
            trigger=trigger.name,
        ).first_run
    run = run_launch(
        author_of(trigger),
        project=trigger.project.name,
        profile=trigger.profile.slug if trigger.profile else None,
        task=Task(prompt, trigger.agent),
        source=trigger.source,
        queue=True,
    ).run
    run.trigger = trigger.name
    run.save(update_fields=["trigger"])
    announce_ending(trigger, run)  # A pre-flight check may have blocked it already.
    return run


def announce_refusal(trigger: Trigger, refusal: Refusal | ValidationError) -> None:
    title = f"{trigger.source.label} “{trigger}” could not start a run"
    notify(trigger.workspace_id, title, explain(refusal), trigger.page)


def announce_ending(trigger: Trigger, run: Run) -> None:
    """Anyone may be reading a notification channel, so the reason stays on the run's page."""
    if ending := ENDED_BADLY.get(Status(run.status)):
        title = f"{trigger.source.label} “{trigger}”: {run} {ending}"
        page = trigger.workspace.url("run", run.pk)
        notify(trigger.workspace_id, title, "The run's page says why.", page)


def named(**where: Any) -> list[str]:
    """The triggers whose runs need a project or a profile, as a refusal to delete it lists them."""
    found = [*Schedule.objects.filter(**where), *Automation.objects.filter(**where)]
    return [f"{trigger.source} “{trigger}”" for trigger in found]


def triggers_held(change: Change) -> Iterator[Holding]:
    yield from _held(Schedule, change)
    yield from _held(Automation, change)


def _assign(actor: Actor, trigger: Trigger, values: dict[str, Any]) -> dict[str, Any]:
    found = dict(values)
    if "project" in values:
        found["project"] = project_named(actor, values["project"])
    if values.get("profile") is not None:
        found["profile"] = bind_profile(actor, values["profile"])
    if values.get("workflow") is not None:
        found["workflow"] = workflow_named(actor, values["workflow"])
    if trigger.pk is None:
        trigger.project = found.pop("project")
    return audit.assign(trigger, found)


def _require_launchable(actor: Actor, trigger: Trigger, *, may_only_count: bool) -> None:
    """Refuses now what every launch would refuse later."""
    validate(trigger)
    require_one_kind_of_work(trigger)
    if may_only_count and trigger.counts_only:
        return
    if not trigger.prompt.strip() or len(trigger.prompt) > MAX_SAVED_PROMPT:
        raise ValidationError(
            {"prompt": f"Say what to do, in at most {MAX_SAVED_PROMPT:,} characters."}
        )
    if trigger.workflow:
        require_startable(actor, trigger.workflow, trigger.project)
        return
    named = trigger.profile or trigger.project.profile
    profile = bind_profile(actor, named.slug if named else None)
    run = Run(
        workspace=actor.workspace, project=trigger.project, person=actor.user, profile=profile
    )
    build_plan(run, Task(trigger.prompt, trigger.agent))


def _held(kind: type[Trigger], change: Change) -> Iterator[Holding]:
    actor = change.actor
    for trigger in triggers_of(actor, kind).filter(author=change.person):
        yield Holding(
            f"The {kind.source} “{trigger}” is paused.",
            partial(_change, actor, trigger, paused=True),
            take_over=partial(_change, actor, trigger, author=actor.user),
        )


def _change(actor: Actor, trigger: Trigger, **values: Any) -> None:
    trigger.refresh_from_db()  # Ending its secret may have changed it since it was listed.
    save_changes(actor, trigger, audit.assign(trigger, values))
