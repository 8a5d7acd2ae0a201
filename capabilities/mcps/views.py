"""The MCPs tab, a server's own page, and the buttons that both have."""

from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.utils.text import get_text_list
from django.views.decorators.debug import sensitive_post_parameters

from agentsettings.common.errors import NotFound
from agentsettings.common.validation import parse_json
from agentsettings.web.edits import merged
from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import absolute_url, form_status, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page, taking_turn
from capabilities.mcps import pinning, selectors, services
from capabilities.mcps.client.targets import NeedsCredential, UpstreamError
from capabilities.mcps.forms import (
    AudienceForm,
    ConfigureForm,
    EditForm,
    ServerForm,
    SignInForm,
    ToolForm,
)
from capabilities.mcps.oauth.grants import sign_ins_of
from capabilities.mcps.presets import offers_sign_in
from capabilities.mcps.selectors import Status, server_named, tool_of
from capabilities.models import Group, Health, McpServer, ServerTool
from capabilities.tools import Kind

RECENT_CALLS = 20
HELD_AT_ONCE = 20
PER_PAGE = 50


@page(get=Right.READ, post=Right.MANAGE)
def tab(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = ServerForm(submitted(request))
    if form.is_valid():
        with errors_beside_fields(form):
            server = services.server_save(actor, **form.cleaned_data, enabled=True)
            if server.enabled:
                messages.success(request, f"“{server}” saved.")
                _connect_and_report(request, actor, server)
            else:
                messages.info(
                    request, f"“{server}” saved. Press Configure to finish setting it up."
                )
            return redirect(actor.workspace.url("mcp", server.name))

    existing = selectors.secret_names(actor.workspace)
    statuses = [Status(each, existing) for each in selectors.servers_with_counts(actor.workspace)]
    members = {group: [s for s in statuses if s.server.group == group] for group in Group}
    groups = [(group, rows, sum(s.is_active for s in rows)) for group, rows in members.items()]
    context = {"groups": groups, "form": form}
    return render_page(request, "mcps/tab.html", context, status=form_status(form))


@page(post=Right.MANAGE)
def group_enable(request: HttpRequest, actor: Actor, group: str) -> HttpResponse:
    label = _group_label(group)
    left = services.group_enable(actor, group)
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
    label = _group_label(group)
    services.group_disable(actor, group)
    messages.success(request, f"{label} disabled.")
    return redirect(actor.workspace.url("mcps"))


@page(get=Right.READ)
def detail(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    server = server_named(actor, name)
    resource_list = selectors.listed(server, Kind.RESOURCES).first()
    resources, templates = selectors.resources_in(resource_list)

    def paged(rows: Any, of: str = "") -> Page:
        """The page number is for one of the lists. The others show their first page."""
        is_meant = request.GET.get("of", "") == of
        return Paginator(rows, PER_PAGE).get_page(request.GET.get("page") if is_meant else 1)

    context = {
        "server": server,
        "status": Status(server, selectors.secret_names(actor.workspace)),
        "audience": AudienceForm(None, server=server),
        "sign_ins": sign_ins_of(actor, pk=server.pk),
        "may_want_sign_in": offers_sign_in(server)
        or (server.health == Health.NEEDS_SIGN_IN and "url" in server.config),
        "redirect_uri": absolute_url(request, actor.workspace.url("mcp_signed_in", server.name)),
        "offers_any": selectors.offered_by(server).exists(),
        "page": paged(selectors.listed(server, Kind.TOOL)),
        "instructions": selectors.listed(server, Kind.INSTRUCTIONS).first(),
        "prompts": paged(selectors.listed(server, Kind.PROMPT), "prompts"),
        "resource_list": resource_list,
        "resources": paged(resources, "resources"),
        "templates": paged(templates, "templates"),
        "held": selectors.held_tools(server)[:HELD_AT_ONCE],
        "tiers": ServerTool._meta.get_field("tier").choices,
        "calls": selectors.calls_to(server)[:RECENT_CALLS] if actor.is_admin else None,
    }
    return render_page(request, "mcps/server.html", context)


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
    existing = selectors.secret_names(actor.workspace)
    form = ConfigureForm(submitted(request), server=server, existing=existing)
    if form.is_valid():
        with errors_beside_fields(form):
            services.server_configure(actor, name, **form.cleaned_data)
            messages.success(request, f"“{server}” is set up and enabled.")
            return _back(request, actor, server)
    redirect_uri = absolute_url(request, actor.workspace.url("mcp_signed_in", server.name))
    context = {"form": form, "server": server, "redirect_uri": redirect_uri}
    return render_dialog(request, "mcps/configure.html", context, status=form_status(form))


@page(post=Right.MANAGE)
def audience(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    form = AudienceForm(request.POST, server=server_named(actor, name))
    if not form.is_valid():
        raise ValidationError(form.errors.as_data())
    server = services.server_update(actor, name, **form.cleaned_data)
    who = "only to profiles that name it" if server.named_only else "to profiles with its tiers"
    messages.success(request, f"“{server}” goes {who}.")
    return redirect(actor.workspace.url("mcp", server.name))


@page(get=Right.MANAGE, post=Right.MANAGE)
def who_signs_in(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    with taking_turn(request, actor):
        server = server_named(actor, name)
        form = merged(request, SignInForm(submitted(request), initial={"sign_in": server.sign_in}))
    if form.is_valid():
        with errors_beside_fields(form):
            as_read = {"sign_in": server.sign_in}
            saved = services.server_update(actor, name, as_read=as_read, **form.cleaned_data)
            messages.success(request, f"“{saved}” saved.")
            return redirect(actor.workspace.url("mcp", server.name))
    context = {"form": form, "server": server}
    return render_dialog(request, "mcps/oauth/choose.html", context, status=form_status(form))


@page(get=Right.MANAGE, post=Right.MANAGE)
def connect(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    """The first connection is what gives runs its tools, so that one asks who should get them."""
    with taking_turn(request, actor):
        server = server_named(actor, name)
        form = merged(request, AudienceForm(submitted(request), server=server))
    if not form.is_valid():
        context = {"form": form, "server": server, "status": Status(server, set())}
        return render_dialog(request, "mcps/connect.html", context, status=form_status(form))
    if form.cleaned_data["named_only"] != server.named_only:
        services.server_update(actor, name, **form.cleaned_data)
    _connect_and_report(request, actor, server)
    return redirect(actor.workspace.url("mcp", server.name))


@page(post=Right.MANAGE)
def check(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    server = server_named(actor, name)
    _connect_and_report(request, actor, server, pin=False)
    return redirect(actor.workspace.url("mcp", server.name))


@page(get=Right.MANAGE, post=Right.MANAGE)
def edit(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    with taking_turn(request, actor):
        server = server_named(actor, name)
        form = merged(request, EditForm(submitted(request), server=server))
    # Saving may wait on DNS, so it happens after the workspace's lock is released.
    if form.is_valid():
        with errors_beside_fields(form):
            changed = {k: v for k, v in form.cleaned_data.items() if v != form.initial[k]}
            as_read = {field: form.initial[field] for field in changed}
            saved = services.server_update(actor, name, as_read=as_read, **changed)
            messages.success(request, f"“{saved}” saved.")
            if saved.enabled and saved.connected_at and saved.config != server.config:
                _connect_and_report(request, actor, saved)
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
    values = {setting: form.cleaned_data[setting]}
    services.tool_update(actor, name, tool.name, values, Kind(tool.kind))
    messages.success(request, f"{tool} saved.")
    place = {key: value for key in ("page", "of") if (value := request.GET.get(key))}
    return redirect(actor.workspace.url("mcp", name) + (f"?{urlencode(place)}" if place else ""))


@page(post=Right.MANAGE)
def tool_accept(request: HttpRequest, actor: Actor, name: str, tool_id: int) -> HttpResponse:
    tool = tool_of(server_named(actor, name), pk=tool_id)
    seen = parse_json(request.POST.get("seen", ""))
    pinning.tool_accept(actor, tool, seen or {})
    messages.success(request, f"{tool} accepted.")
    return redirect(actor.workspace.url("mcp", name))


def _group_label(group: str) -> str:
    if group not in Group.values:
        raise NotFound(f"There is no group “{group}”.")
    return str(Group(group).label)


def _connect_and_report(
    request: HttpRequest, actor: Actor, server: McpServer, *, pin: bool = True
) -> None:
    try:
        offering = services.server_connect(actor, server.name, pin=pin)
    except NeedsCredential as need:  # It is the next step, and no fault.
        messages.warning(request, str(need))
        return
    except UpstreamError as error:
        messages.error(request, str(error))
        return
    counts = {
        "tool": len(offering.tools),
        "prompt": len(offering.prompts),
        "resource": len(offering.resources),
        "resource template": len(offering.resource_templates),
    }
    found = [f"{count:,} {noun}{pluralize(count)}" for noun, count in counts.items() if count]
    answered = f"“{server}” answered with {get_text_list([*found], 'and') or 'no tools'}."
    if pin and (held := selectors.held_tools(server).count()):
        messages.warning(request, f"{answered} Held for review: {held:,}.")
    else:
        messages.success(request, answered)


def _back(request: HttpRequest, actor: Actor, server: McpServer) -> HttpResponse:
    if request.GET.get("from") == "tab":
        return redirect(actor.workspace.url("mcps"))
    return redirect(actor.workspace.url("mcp", server.name))
