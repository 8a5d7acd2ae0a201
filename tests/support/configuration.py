"""A workspace with one of everything that an export holds."""

import atexit
import json
import socket
from decimal import Decimal
from functools import cache

from agentsettings.workspaces.models import User
from agentsettings.workspaces.services.teams import team_create
from agentsettings.workspaces.services.workspaces import (
    project_create,
    project_update,
    workspace_update,
)
from capabilities.mcps import pinning
from capabilities.mcps.client.offering import Offering
from capabilities.mcps.services import server_disable, server_save, tool_update
from capabilities.scripts.services import script_create
from capabilities.secrets.services import secret_put
from capabilities.skills.files import Upload, skill_file_put
from capabilities.skills.services import skill_create, skill_update
from capabilities.tools import Kind
from governor.configuration.kinds import things_in
from governor.inbox.notifications.services import channel_add
from governor.learning.golden.cases import case_save
from governor.learning.models import Case
from governor.spend.caps.services import cap_create
from governor.triggers.automations import automation_create
from governor.triggers.models import Schedule
from governor.triggers.schedules import evaluation_schedule_set
from governor.triggers.services import trigger_create
from governor.triggers.workflows.definitions import workflow_create
from profiles.formats.exporting import export
from profiles.overlays.services import overlay_update
from profiles.policy.starter import STARTER_RULES
from profiles.rules.services import rule_create, rule_delete, rule_update
from profiles.services.editing import Attachments, profile_create, profile_update
from profiles.services.library import model_add, model_update, preset_put
from profiles.services.lifecycle import profile_promote
from tests.support.images import picture

OFFERING = Offering(
    tools=[
        {"name": "get", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}},
        {"name": "put", "description": "Stores é.", "inputSchema": {"type": "object"}},
        {"name": "ship", "inputSchema": {"type": "object"}},
    ],
    prompts=[{"name": "greet"}, {"name": "triage"}],
    instructions="Read before you write.",
    resources=[{"name": "notes", "uri": "hub://notes"}],
)


@cache
def secrets():
    """The channel's address is a port that this process holds, and that takes no connection."""
    held = socket.socket()
    held.bind(("127.0.0.1", 0))
    atexit.register(held.close)
    hook = f"json://127.0.0.1:{held.getsockname()[1]}/hunter2-hook"
    return {"HUB_TOKEN": "hunter2-hunter2", "CHANNEL_OPS": hook}


def changed_files(actor):
    """The workspace's export, without the schemas, the lock and what every new workspace has."""
    as_new = {
        thing.path
        for thing in things_in(actor.workspace)
        if thing.is_as_new and thing.name != "coder"
    }
    files = export(actor, "native").files
    return {
        path: data
        for path, data in files.items()
        if path not in as_new and not path.startswith(("schemas/", "agentsettings.lock"))
    }


def assert_exports_all_of(actor, archive):
    files = changed_files(actor)
    assert sorted(files) == sorted(archive.namelist())
    for path, content in files.items():
        if path.endswith(".json"):
            assert _holds(json.loads(content), json.loads(archive.read(path))), path
        elif not path.endswith(".png"):
            assert content == archive.read(path)


def _holds(now, then):
    """A later release may add keys."""
    if isinstance(then, dict):
        return all(key in now and _holds(now[key], value) for key, value in then.items())
    return now == then


def make_ready(actor):
    """Gives it what the files need and do not hold: the secrets, and host trust."""
    User.objects.filter(pk=actor.user.pk).update(has_host_trust=True)
    actor.user.has_host_trust = True
    for name, value in secrets().items():
        secret_put(actor, name, value)


def add_one_of_everything(owner):
    make_ready(owner)
    workspace_update(
        owner,
        autonomy_level="supervised",
        autonomy_overrides={"destructive": "deny"},
        offline_hours=4,
        audit_retention_days=365,
    )
    owner.workspace.refresh_from_db()
    team = team_create(owner, name="Site Reliability", group="sre")
    api = project_create(
        owner,
        name="api",
        description="The public API",
        repository="https://git.example/acme/api.git",
        base_branch="main",
        trusted=True,
        required_worker_groups=["linux"],
        autonomy_level="observe",
    )
    preset_put(owner, "House style", "Be brief.\n", keeps_cli_prompt=True)
    skill_create(owner, name="triage", description="Sorts bugs.", instructions="Reproduce it.\n")
    skill_update(owner, "writing-tests", enabled=False)
    script_create(owner, name="restart", body="#!/bin/sh\necho restarted\n", tier="deploy")
    prices = {"input_price": Decimal("1.5"), "output_price": Decimal(60)}
    model_add(owner, agent="claude", model_id="acme/old", **prices)

    server_disable(owner, "context7")
    config = {"command": "hub", "env": {"TOKEN": "${{ secrets.HUB_TOKEN }}"}}
    hub = server_save(owner, name="hub", config=config, enabled=True, sharing="person")
    pinning.record_discovery(hub, OFFERING)
    tool_update(owner, "hub", "put", {"enabled": False})
    tool_update(owner, "hub", "ship", {"tier": "deploy", "destructive": False})
    tool_update(owner, "hub", "greet", {"enabled": False}, Kind.PROMPT)

    lead = profile_create(
        owner,
        {
            "name": "Lead",
            "persona": "You lead.\n",
            "fragments": {"RULES": "Test first.\n"},
            "avatar_kind": "image",
            "base_prompt": "preset",
            "base_prompt_preset": "House style",
            "capability_allowlist": ["hub.*", "supacloud.read.*"],
            "native_tools": ["read", "edit", "shell"],
            "script_allowlist": ["restart"],
            "visible_skills": ["triage"],
            "autonomy_level": "trusted",
        },
        attachments=Attachments(picture()),
    )
    profile_promote(owner, lead)
    scout = profile_create(
        owner, {"name": "Scout", "model_policy": "fixed", "fixed_model": "acme/old"}
    )
    profile_update(
        owner, scout, {"runnable_by": "chosen"}, attachments=Attachments(chosen_teams=[team.pk])
    )
    profile_create(owner, {"name": "Reviewer", "slug": "reviewer", "native_tools": []})
    model_update(owner, "claude", "acme/old", retired=True)
    project_update(owner, "api", profile=lead)
    skill_update(owner, "triage", project="api", profile="scout", front_matter={"license": "MIT"})
    skill_file_put(owner, "triage", "scripts/.sort", Upload(b"#!/bin/sh\nsort\n"))

    ask = {"effect": "ask", "tools": ["hub.ship"], "approver": "team:Site Reliability"}
    rule_create(owner, ask | {"name": "shipping"})
    deny = {"effect": "deny", "tools": ["native.shell"], "when": {"commands": ["npm publish"]}}
    rule_create(owner, deny | {"name": "lead-in-api", "profile": "lead", "project": "api"})
    rule_create(owner, deny | {"name": "coder-publishing", "profile": "coder"})
    rule_update(owner, STARTER_RULES[0].name, {"reason": "Ours."})
    rule_delete(owner, STARTER_RULES[1].name)

    overlay_update(
        owner, lead, api, {"instructions": "Keep it stable.\n", "native_tools": ["read"]}
    )
    case = {"name": "Finds a note", "project": "api", "prompt": "Find it.", "rubric": "Short."}
    case_save(owner, Case(profile=lead), **case, checks={"tool_called": ["hub.get"]})
    task = {"project": "api", "profile": "lead", "prompt": "Tidy up.\n"}
    trigger_create(
        owner, Schedule, name="nightly", cron="0 3 * * *", timezone="Europe/Oslo", **task
    )
    steps = [{"name": "Plan", "prompt": "Plan it.\n", "profile": "lead"}, {"prompt": "Do it.\n"}]
    workflow_create(owner, name="ship", description="Plans first.", steps=steps)
    automation_create(owner, name="on-push", **task | {"profile": None, "workflow": "ship"})
    evaluation_schedule_set(owner, lead, cron="0 4 * * 1", timezone="UTC")
    for scope, name in [("workspace", None), ("team", team.name), ("project", "api")]:
        cap_create(owner, scope=scope, name=name, monthly_usd=Decimal("99.95"))
    channel_add(owner, name="ops", url=secrets()["CHANNEL_OPS"])
