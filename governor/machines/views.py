"""The Machines page, and how far a person has got with connecting theirs."""

from django.contrib import messages
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from agentsettings.common.characters import storable
from agentsettings.web.rendering import paginate, render_page, server_url
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.models import AuditEvent
from agentsettings.workspaces.pages import page
from capabilities.agents import CLIENTS
from governor.machines.services import machine_revoke, visible_machines
from governor.runs.models import Machine, Run

PER_PAGE = 50
MAX_SEARCH_LENGTH = 200
SEARCHED = ["name", "system", "version", "clients", "user__email"]


@page(get=Right.READ)
def machine_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    query = storable(request.GET.get("q", "")[:MAX_SEARCH_LENGTH])
    machines = _matching(visible_machines(actor), query)
    latest_first = machines.order_by(F("last_seen_at").desc(nulls_last=True), "-pk")
    context = {
        "page": paginate(request, latest_first, PER_PAGE),
        "query": query,
        "commands": f"agentsettings login {server_url(request)}\nagentsettings connect",
    }
    return render_page(request, "machines/list.html", context, partials=["machine-list"])


@page(post=Right.RUN)
def revoke(request: HttpRequest, actor: Actor, machine_id: int) -> HttpResponse:
    machine_revoke(actor, machine_id)
    messages.success(request, "Machine revoked.")
    return redirect(f"{actor.workspace.url('machines')}?{request.GET.urlencode()}".rstrip("?"))


@page(get=Right.READ)
def progress(request: HttpRequest, actor: Actor) -> HttpResponse:
    """Get started polls this, until a call has arrived from one of the person's machines."""
    machines = visible_machines(actor).filter(user=actor.user)
    calls = AuditEvent.objects.filter(run_id=OuterRef("pk"), action__startswith="tool.")
    session = Run.objects.filter(Exists(calls), machine__in=machines).order_by()[:1]
    run = next(iter(session.select_related("machine")), None)
    machine = run.machine if run else machines.first()
    step = "called" if run else "connected" if machine else "waiting"
    if step == request.GET.get("shown"):
        return HttpResponse(status=204)
    return render(request, "machines/progress.html", {"step": step, "machine": machine, "run": run})


def _matching(machines: QuerySet[Machine], query: str) -> QuerySet[Machine]:
    """Those that have every word somewhere in their row."""
    for word in query.lower().split():
        clients = [name for name, client in CLIENTS.items() if word in client.label.lower()]
        found = [Q(**{f"{column}__icontains": word}) for column in SEARCHED]
        found += [Q(clients__has_key=name) for name in clients]
        machines = machines.filter(Q(*found, _connector=Q.OR))
    return machines
