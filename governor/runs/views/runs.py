"""The run page. While the run may report more, it polls its own address."""

from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Max, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from agentsettings.common.errors import Refusal
from agentsettings.web.rendering import paginate_history, render_page, server_url
from agentsettings.web.templatetags.ui import render_markdown
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.models import AuditEvent
from agentsettings.workspaces.pages import page
from governor.inbox.models import Decision
from governor.runs.delegation import batch_cancel, tree_below
from governor.runs.lifecycle.ending import run_cancel
from governor.runs.lifecycle.launching import bind_profile
from governor.runs.lifecycle.resuming import Action, action_queue, actions_of, takes_follow_up
from governor.runs.models import Run, Source, Status
from governor.runs.planning.plans import DEFAULTS
from governor.runs.selectors import (
    descendant_ids,
    get_run,
    lacks_a_runner,
    needs_sandbox,
    visible_runs,
)
from governor.runs.views.starting import FollowUpForm, announce

# A cancelled run's launcher still has to stop the agent, and send its last output and its cost.
LAST_REPORT_WAIT = timedelta(minutes=2)


class Shown(forms.Form):
    """What a polling page already has."""

    line = forms.IntegerField()
    state = forms.CharField()


@page(get=Right.READ)
def run_detail(request: HttpRequest, actor: Actor, run_id: int) -> HttpResponse:
    run = get_run(actor, run_id)
    shown = Shown(
        {"line": request.headers.get("Run-Line"), "state": request.headers.get("Run-State")}
    )
    last_line, state = shown.cleaned_data.values() if shown.is_valid() else (-1, None)

    lines = list(run.output.filter(number__gt=last_line))
    context = {
        "run": run,
        "lines": lines,
        "last_line": lines[-1].number if lines else last_line,
        "is_followed": _may_report_more(run),
        "state": _state(actor, run),
    }
    if context["state"] != state:
        context |= _sections(request, actor, run)
    elif not lines:
        return HttpResponse(status=204)
    return render_page(request, "runs/detail.html", context, partials=["run-poll"])


@page(post=Right.RUN)
def cancel(request: HttpRequest, actor: Actor, run_id: int) -> HttpResponse:
    run_cancel(actor, run_id)
    messages.success(request, f"Run {run_id} cancelled.")
    return redirect(actor.workspace.url("run", run_id))


@page(post=Right.RUN)
def take_action(request: HttpRequest, actor: Actor, run_id: int, number: int) -> HttpResponse:
    queued = action_queue(actor, run_id, number)
    announce(request, queued)
    return redirect(actor.workspace.url("run", queued.pk))


@page(post=Right.RUN)
def cancel_batch(request: HttpRequest, actor: Actor, run_id: int, number: int) -> HttpResponse:
    batch_cancel(actor, get_run(actor, run_id), number)
    messages.success(request, f"Batch {number} cancelled.")
    return redirect(actor.workspace.url("run", run_id))


def _state(actor: Actor, run: Run) -> str:
    """Changes whenever a section other than the output would."""
    family = [run.pk, *descendant_ids(run)]
    latest = AuditEvent.objects.filter(run_id__in=family).aggregate(id=Max("pk"))["id"]
    waiting = _waiting(actor, run).count()
    parts = [run.status, latest, waiting, run.last_event_number, run.turns]
    return "-".join(map(str, [*parts, lacks_a_runner(run), _may_report_more(run)]))


def _may_report_more(run: Run) -> bool:
    if run.ended_at is None:
        return run.is_unfinished
    if run.can_carry_on:
        return True
    is_recent = timezone.now() - run.ended_at < LAST_REPORT_WAIT
    return run.status == Status.CANCELLED and is_recent and not run.has_reported_usage


def _waiting(actor: Actor, run: Run) -> QuerySet[Decision]:
    return Decision.objects.visible_to(actor).pending().filter(run_id=run.pk)


def _sections(request: HttpRequest, actor: Actor, run: Run) -> dict[str, Any]:
    plan = run.plan_for(actor.user)
    calls = AuditEvent.objects.filter(run_id=run.pk, action__startswith="tool.")
    # A query of its own. With the workspace's condition, the database would read all its runs.
    in_thread = Run.objects.filter(Q(pk=run.thread) | Q(first_in_thread=run.thread))
    thread = visible_runs(actor).filter(pk__in=in_thread)
    is_mine = run.source == Source.LOCAL and run.person == actor.user
    is_lost = run.lost_its_profile or run.lost_its_personal_profile
    chosen = [] if run.source == Source.SESSION else DEFAULTS  # A client chooses for itself.
    return {
        "plan": plan,
        "choices": [
            (name.replace("_", " "), plan.get(name), plan["origins"][name])
            for name in [*chosen, "autonomy"]
        ],
        "answer": render_markdown(run.answer),
        "lacks_a_runner": lacks_a_runner(run),
        "needs_sandbox": needs_sandbox(run.plan),
        "server_url": server_url(request),
        "children": tree_below(run),
        "waiting": _waiting(actor, run),
        "calls": paginate_history(request, calls, per_page=50),
        "thread": thread.defer("plan", "report", "answer").order_by("pk"),
        "can_resume": is_mine and run.project and not (run.is_unfinished or is_lost),
        "offers": offers_to(actor, run),
        "follow_up": FollowUpForm() if takes_follow_up(actor, run) else None,
    }


def offers_to(actor: Actor, run: Run) -> list[tuple[Action, str]]:
    """Each action, with the reason that this person cannot take it, if there is one."""
    actions = actions_of(run) if takes_follow_up(actor, run) else []
    return [(action, _obstacle(actor, run, action)) for action in actions]


def _obstacle(actor: Actor, run: Run, action: Action) -> str:
    try:
        bind_profile(actor, action.profile or (run.profile.slug if run.profile else None))
    except Refusal as refusal:
        return str(refusal)
    return ""
