from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.errors import NotFound
from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from capabilities.mcps import services, setup
from capabilities.mcps.forms import ServerForm
from capabilities.mcps.selectors import secret_names, servers_with_counts
from capabilities.mcps.status import Status
from capabilities.mcps.views.actions import connect_and_report
from capabilities.models import Group


@page(get=Right.READ, post=Right.MANAGE)
def tab(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = ServerForm(submitted(request))
    if form.is_valid():
        with errors_beside_fields(form):
            server = services.server_save(actor, **form.cleaned_data, enabled=True)
            if server.enabled:
                messages.success(request, f"“{server}” saved.")
                connect_and_report(request, actor, server)
            else:
                messages.info(request, f"“{server}” saved. Configure its secrets to enable it.")
            return redirect(actor.workspace.url("mcp", server.name))

    existing = secret_names(actor.workspace)
    statuses = [Status(server, existing) for server in servers_with_counts(actor.workspace)]
    members = {group: [s for s in statuses if s.server.group == group] for group in Group}
    groups = [(group, rows, sum(s.is_active for s in rows)) for group, rows in members.items()]
    context = {"groups": groups, "form": form}
    return render_page(request, "mcps/tab.html", context, status=form_status(form))


@page(post=Right.MANAGE)
def group_enable(request: HttpRequest, actor: Actor, group: str) -> HttpResponse:
    label = _label_of(group)
    left = setup.group_enable(actor, group)
    reasons = {
        "Setup required": left.needing_setup,
        "Needs the host trust permission": left.needing_trust,
    }
    notes = [f"{why}: {', '.join(map(str, which))}." for why, which in reasons.items() if which]
    if notes:
        messages.warning(request, f"Not all of {label} could be enabled. {' '.join(notes)}")
    else:
        messages.success(request, f"{label} enabled.")
    return redirect(actor.workspace.url("mcps"))


@page(post=Right.MANAGE)
def group_disable(request: HttpRequest, actor: Actor, group: str) -> HttpResponse:
    label = _label_of(group)
    setup.group_disable(actor, group)
    messages.success(request, f"{label} disabled.")
    return redirect(actor.workspace.url("mcps"))


def _label_of(group: str) -> str:
    if group not in Group.values:
        raise NotFound(f"There is no group “{group}”.")
    return str(Group(group).label)
