"""The buttons that a server has both on the tab and on its own page."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.views.decorators.debug import sensitive_post_parameters

from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, render_dialog
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from capabilities.mcps import services, setup
from capabilities.mcps.forms import ConfigureForm
from capabilities.mcps.selectors import listed_tools, secret_names, server_named
from capabilities.models import McpServer
from capabilities.references import referenced_names
from capabilities.upstream.errors import UpstreamError


@page(post=Right.MANAGE)
def enable(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    server = services.server_enable(actor, name)
    messages.success(request, f"“{server}” enabled.")
    return _back(request, actor, server)


@page(post=Right.MANAGE)
def disable(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    server = services.server_disable(actor, name)
    messages.success(request, f"“{server}” disabled.")
    return _back(request, actor, server)


@sensitive_post_parameters()
@page(get=Right.MANAGE, post=Right.MANAGE)
def configure(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    server = server_named(actor, name)
    form = ConfigureForm(
        submitted(request),
        references=referenced_names(server.config),
        existing=secret_names(actor.workspace),
    )
    if form.is_valid():
        with errors_beside_fields(form):
            setup.server_configure(actor, name, **form.cleaned_data)
            messages.success(request, f"“{server}” is set up and enabled.")
            return _back(request, actor, server)
    context = {"form": form, "server": server}
    return render_dialog(request, "mcps/configure.html", context, status=form_status(form))


@page(post=Right.MANAGE)
def connect(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    server = server_named(actor, name)
    connect_and_report(request, actor, server)
    return redirect(actor.workspace.url("mcp", server.name))


def connect_and_report(
    request: HttpRequest, actor: Actor, server: McpServer, *, pin: bool = True
) -> None:
    try:
        count = len(services.server_connect(actor, server.name, pin=pin))
    except UpstreamError as error:
        messages.error(request, str(error))
        return
    answered = f"“{server}” answered with {count:,} tool{pluralize(count)}."
    if pin and (held := listed_tools(server).filter(held_definition__isnull=False).count()):
        messages.warning(request, f"{answered} Held for review: {held:,}.")
    else:
        messages.success(request, answered)


def _back(request: HttpRequest, actor: Actor, server: McpServer) -> HttpResponse:
    if request.GET.get("from") == "tab":
        return redirect(actor.workspace.url("mcps"))
    return redirect(actor.workspace.url("mcp", server.name))
