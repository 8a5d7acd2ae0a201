"""A project's backlog. It holds work, not settings, so whoever may launch a run may change it."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import QuerySet

from agentsettings.common.errors import Conflict, NotFound
from agentsettings.common.text import one_line
from agentsettings.common.validation import validate
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.services.workspaces import project_named
from governor.runs.lifecycle.launching import run_launch
from governor.runs.models import BacklogItem, Run, Source
from governor.runs.planning.plans import Task
from governor.triggers.workflows.running import under_way, workflow_start

MAX_BODY_LENGTH = 50_000


class BacklogAction(audit.Action):
    CREATED = "backlog.created", "added backlog item"
    UPDATED = "backlog.updated", "updated backlog item"
    DELETED = "backlog.deleted", "deleted backlog item"


def backlog_of(actor: Actor) -> QuerySet[BacklogItem]:
    return BacklogItem.objects.filter(project__workspace=actor.workspace).select_related("project")


def get_item(actor: Actor, item_id: int) -> BacklogItem:
    if item := backlog_of(actor).filter(pk=item_id).first():
        return item
    raise NotFound(f"There is no backlog item {item_id}.")


def item_create(actor: Actor, *, project: str, **values: Any) -> BacklogItem:
    with writing(actor, Right.RUN, changes_access=False):
        item = BacklogItem(project=project_named(actor, project), **values)
        _validate_and_save(item)
        audit.record(actor, BacklogAction.CREATED, item, {"project": item.project.name})
    return item


def item_update(actor: Actor, item_id: int, **values: Any) -> BacklogItem:
    with writing(actor, Right.RUN, changes_access=False):
        item = get_item(actor, item_id)
        if changed := audit.assign(item, values):
            _validate_and_save(item)
            audit.record(actor, BacklogAction.UPDATED, item, changed)
    return item


def item_delete(actor: Actor, item_id: int) -> None:
    with writing(actor, Right.RUN):
        item = get_item(actor, item_id)
        audit.record(actor, BacklogAction.DELETED, item)
        item.delete()


def item_dispatch(
    actor: Actor, item_id: int, profile: str | None, workflow: str | None = None
) -> Run:
    """Whether an item that needs info may go ahead is up to the profile's readiness guard.

    With a workflow, the run is that of the first step.
    """
    if workflow is not None and profile is not None:
        raise ValidationError(
            {"workflow": "Its steps have their own profiles, so leave that unset."}
        )
    with writing(actor, Right.RUN, changes_access=False):
        item = get_item(actor, item_id)
        require_dispatchable(item)
        task = f"{item.title}\n\n{item.body}".strip()
        if workflow is not None:
            return workflow_start(
                actor,
                workflow,
                project=item.project.name,
                task=task,
                source=Source.BACKLOG,
                backlog_item=item.pk,
            ).first_run
        return run_launch(
            actor,
            project=item.project.name,
            profile=profile,
            task=Task(task),
            source=Source.BACKLOG,
            queue=True,
            backlog_item=item.pk,
        ).run


def require_dispatchable(item: BacklogItem) -> None:
    if item.done:
        raise Conflict(f"“{item}” is done. Reopen it first.")
    if Run.objects.unfinished().filter(backlog_item=item).exists():
        raise Conflict(f"“{item}” already has a run that has not ended.")
    if under_way().filter(first_run__backlog_item=item).exists():
        raise Conflict(f"“{item}” already has a workflow run that has not ended.")


def _validate_and_save(item: BacklogItem) -> None:
    if len(item.body) > MAX_BODY_LENGTH:
        raise ValidationError({"body": f"The limit is {MAX_BODY_LENGTH:,} characters."})
    item.title = one_line(item.title)
    validate(item)
    item.save()
