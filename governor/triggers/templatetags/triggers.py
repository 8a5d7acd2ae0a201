"""Schedules and automations, on the pages of the layers below, which cannot import them."""

from django import template

from agentsettings.workspaces.access import Actor
from governor.runs.models import Run
from governor.triggers.models import Automation, Schedule, Trigger, WorkflowRun
from governor.triggers.schedules import evaluation_schedule_of
from governor.triggers.services import triggers_of

KINDS: dict[str, type[Trigger]] = {Schedule.source: Schedule, Automation.source: Automation}

register = template.Library()
register.simple_tag(evaluation_schedule_of)


@register.simple_tag
def trigger_of(actor: Actor, run: Run | WorkflowRun) -> Trigger | None:
    """The schedule or automation that started the run, unless it has been deleted."""
    kind = KINDS.get(run.source)
    return triggers_of(actor, kind).filter(name=run.trigger).first() if kind else None
