from urllib.parse import urlencode

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.validation import parse_json
from agentsettings.web.edits import merged
from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, paginate, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page, taking_turn
from capabilities.mcps import pinning, services
from capabilities.mcps.forms import EditForm, ToolForm
from capabilities.mcps.selectors import calls_to, listed_tools, secret_names, server_named, tool_of
from capabilities.mcps.status import Status
from capabilities.mcps.views.actions import connect_and_report
from capabilities.models import ServerTool

RECENT_CALLS = 20
HELD_AT_ONCE = 20


@page(get=Right.READ)
def detail(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    server = server_named(actor, name)
    tools = listed_tools(server)
    context = {
        "server": server,
        "status": Status(server, secret_names(actor.workspace)),
        "page": paginate(request, tools, per_page=50),
        "held": tools.filter(held_definition__isnull=False)[:HELD_AT_ONCE],
        "tiers": ServerTool._meta.get_field("tier").choices,
        "calls": calls_to(server)[:RECENT_CALLS] if actor.is_admin else None,
    }
    return render_page(request, "mcps/server.html", context)


@page(post=Right.MANAGE)
def check(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    server = server_named(actor, name)
    connect_and_report(request, actor, server, pin=False)
    return redirect(actor.workspace.url("mcp", server.name))


@page(get=Right.MANAGE, post=Right.MANAGE)
def edit(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    with taking_turn(request, actor):
        server = server_named(actor, name)
        form = merged(request, EditForm(submitted(request), server=server))
    # Saving looks up the server's address, which must not hold up the workspace.
    if form.is_valid():
        with errors_beside_fields(form):
            changed = {k: v for k, v in form.cleaned_data.items() if v != form.initial[k]}
            as_read = {field: form.initial[field] for field in changed}
            saved = services.server_update(actor, name, as_read=as_read, **changed)
            messages.success(request, f"“{saved}” saved.")
            if saved.enabled and saved.connected_at and saved.config != server.config:
                connect_and_report(request, actor, saved)
            return redirect(actor.workspace.url("mcp", server.name))
    context = {"form": form, "server": server}
    return render_dialog(request, "mcps/edit.html", context, status=form_status(form))


@page(get=Right.MANAGE, post=Right.MANAGE)
def delete(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    server = server_named(actor, name)
    if request.method == "POST":
        services.server_delete(actor, name)
        messages.success(request, f"“{server}” deleted.")
        return redirect(actor.workspace.url("mcps"))
    context = {
        "subject": server,
        "blockers": ["it is built in, so it can only be disabled"] if server.built_in else [],
        "consequence": "Runs lose its tools at once. Its secrets and audit events are kept.",
    }
    return render_dialog(request, "components/confirm_delete.html", context)


@page(post=Right.MANAGE)
def tool_edit(request: HttpRequest, actor: Actor, name: str, tool_id: int) -> HttpResponse:
    tool = tool_of(server_named(actor, name), pk=tool_id)
    form = ToolForm(request.POST)
    if not form.is_valid():
        raise ValidationError(form.errors.as_data())
    setting = form.cleaned_data["setting"]
    services.tool_update(actor, name, tool.name, {setting: form.cleaned_data[setting]})
    messages.success(request, f"{tool} saved.")
    query = f"?{urlencode({'page': number})}" if (number := request.GET.get("page")) else ""
    return redirect(actor.workspace.url("mcp", name) + query)


@page(post=Right.MANAGE)
def tool_accept(request: HttpRequest, actor: Actor, name: str, tool_id: int) -> HttpResponse:
    tool = tool_of(server_named(actor, name), pk=tool_id)
    seen = parse_json(request.POST.get("seen", ""))
    pinning.tool_accept(actor, tool, seen or {})
    messages.success(request, f"{tool} accepted.")
    return redirect(actor.workspace.url("mcp", name))
