"""Connect a client: the ways in, of which the last is a run whose token is pasted into it."""

import json
import shlex
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.cache import never_cache

from agentsettings.web.forms import submitted
from agentsettings.web.rendering import form_status, render_dialog, server_url
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from agentsettings.workspaces.services.workspaces import DEFAULT_PROJECT
from governor.runs.lifecycle.launching import bind_profile, run_launch
from governor.runs.models import Source
from governor.runs.planning.plans import Task
from profiles.selectors import get_profile

SERVER = "agentsettings"


@dataclass(frozen=True)
class Snippet:
    client: str
    file: str
    text: str
    hint: str = ""


class ConnectForm(forms.Form):
    project = forms.ChoiceField(initial=DEFAULT_PROJECT)
    days = forms.TypedChoiceField(
        label="Expires after",
        choices=[(1, "1 day"), (7, "7 days"), (30, "30 days"), (90, "90 days")],
        coerce=int,
        initial=7,
        help_text="You can end it sooner by cancelling its run.",
    )

    def __init__(self, *args: Any, actor: Actor) -> None:
        super().__init__(*args)
        projects = actor.workspace.projects.values_list("name", "name")
        self.fields["project"].choices = list(projects)  # type: ignore[attr-defined]


@never_cache
@page(get=Right.RUN, post=Right.RUN)
def connect(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    profile = get_profile(actor, pk=profile_id)
    bind_profile(actor, profile.slug)  # Says no before the form is filled in, not after.
    form = ConnectForm(submitted(request), actor=actor)
    server = server_url(request)
    url = f"{server}/mcp"
    if not form.is_valid():
        commands = f"agentsettings login {server}\nagentsettings connect"
        context = {"form": form, "profile": profile, "commands": commands, "url": url}
        return render_dialog(request, "runs/connect.html", context, status=form_status(form))

    launch = run_launch(
        actor,
        project=form.cleaned_data["project"],
        profile=profile.slug,
        task=Task(interactive=True),
        source=Source.CLIENT,
        expires_at=timezone.now() + timedelta(days=form.cleaned_data["days"]),
    )
    snippets = client_snippets(url, str(launch.token))
    context = {"launch": launch, "profile": profile, "url": url, "snippets": snippets}
    return render_dialog(request, "runs/connected.html", context)


def client_snippets(url: str, token: str) -> list[Snippet]:
    authorization = f"Bearer {token}"
    plain = {"url": url, "headers": {"Authorization": authorization}}
    typed = {"type": "http", **plain}

    def config(root: str, server: object) -> str:
        return json.dumps({root: {SERVER: server}}, indent=2)

    codex = (
        f"[mcp_servers.{SERVER}]\nurl = {json.dumps(url)}\n"
        f"http_headers = {{ Authorization = {json.dumps(authorization)} }}"
    )
    claude = ["claude", "mcp", "add", "--scope", "user", "--transport", "http", SERVER, url]
    return [
        Snippet(
            "Claude Code",
            "~/.claude.json",
            shlex.join([*claude, "--header", f"Authorization: {authorization}"]),
            "Run this in a terminal. To replace an earlier token, first run "
            f"“claude mcp remove {SERVER}”.",
        ),
        Snippet("Codex", "~/.codex/config.toml", codex),
        Snippet("Gemini CLI", "~/.gemini/settings.json", config("mcpServers", typed)),
        Snippet("Cursor", "~/.cursor/mcp.json", config("mcpServers", plain)),
        Snippet(
            "VS Code",
            "User/mcp.json",
            config("servers", typed),
            "Open it from the Command Palette, with “MCP: Open User Configuration”.",
        ),
    ]
