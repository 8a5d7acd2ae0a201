"""A workspace's first page, and the lists behind those of its figures that have no other page."""

from typing import Any

from django.http import HttpRequest, HttpResponse

from agentsettings.web.rendering import paginate, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from governor.inbox.selectors import waiting_for
from governor.machines.services import visible_machines
from governor.overview import selectors
from governor.runs.models import By, Run
from governor.runs.usage import caps
from governor.runs.usage.totals import spent_this_month

PER_PAGE = 50
MOST_CAUSES = 8


@page(get=Right.READ)
def overview(request: HttpRequest, actor: Actor) -> HttpResponse:
    whose = (By.WORKSPACE, 0) if actor.is_admin else (By.PERSON, actor.user.pk)
    refusals = selectors.recent_refusals(actor)
    has_begun = Run.objects.visible_to(actor).exists() or visible_machines(actor).exists()
    context = {
        "has_begun": has_begun,
        "waiting": waiting_for(actor).count(),
        "spent": spent_this_month(actor.workspace.pk, *whose),
        "cap": caps.headline(actor),
        "people": selectors.active_people(actor).count() if actor.is_admin else None,
        "machines": selectors.active_machines(actor).count(),
        "refusals": refusals,
        "causes": refusals.by_cause()[:MOST_CAUSES],
        "frozen": selectors.frozen_profiles(actor),
        "failing": selectors.failing_servers(actor),
    }
    return _render(request, "overview/overview.html", context)


@page(get=Right.READ)
def refused_calls(request: HttpRequest, actor: Actor) -> HttpResponse:
    refusals, cause = selectors.recent_refusals(actor), None
    if outcome := request.GET.get("outcome"):
        cause = selectors.Cause(outcome, request.GET.get("rule", ""))
    ids = [pk for pk, each in refusals.causes.items() if cause in {None, each}]
    found = paginate(request, actor.workspace.audit_events.filter(pk__in=ids), PER_PAGE)
    context = {"page": found, "cause": cause if ids else None, "refusals": refusals}
    return _render(request, "overview/refused.html", context)


@page(get=Right.MANAGE)
def active_people(request: HttpRequest, actor: Actor) -> HttpResponse:
    people = paginate(request, selectors.active_people(actor), PER_PAGE)
    return _render(request, "overview/people.html", {"page": people})


@page(get=Right.READ)
def active_machines(request: HttpRequest, actor: Actor) -> HttpResponse:
    machines = paginate(request, selectors.active_machines(actor), PER_PAGE)
    return _render(request, "overview/machines.html", {"page": machines})


def _render(request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    return render_page(request, template, context | {"days": selectors.RECENT_DAYS})
