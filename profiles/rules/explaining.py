"""What the policy would say to a call. Nothing is run, and no real machine is looked at."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.autonomy import NO_SUCH_TOOL, Effect
from agentsettings.common.validation import require_storable
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import Project, Workspace
from capabilities.inventory import inventory_of
from capabilities.tools import Tier, Tool
from profiles.access.overlays import layers_for, narrowed
from profiles.access.resolution import resolve_access
from profiles.models import Profile
from profiles.policy import Access, Attempt, Verdict, decide, native
from profiles.policy.footprint import EDIT, OUTSIDE, READ, SHELL, WEB, Footprint
from profiles.policy.machine import Machine

PATH = ("path", "paths", "file_path", "filePath", "absolute_path", "notebook_path", "file")
# What each of the CLI's own tools acts on. The first is our name for it, and the rest are clients'.
SUBJECTS = {SHELL: ("command", "cmd"), READ: PATH, EDIT: PATH, WEB: ("url", "urls", "uri")}


@dataclass(frozen=True)
class Explanation:
    verdict: Verdict
    footprint: Footprint | None = None
    """What one of the CLI's own calls would do on the made-up machine."""


def explain(
    actor: Actor,
    profile: Profile | None,
    project: Project | None,
    tool: str,
    arguments: Mapping[str, Any],
) -> Explanation:
    """With no profile, under the floor. Budgets and people's own overlays are left out."""
    require_storable([tool, dict(arguments)])
    workspace, name = actor.workspace, tool.strip()
    access = narrowed(resolve_access(workspace, profile, project), layers_for(profile, project))
    if found := inventory_of(workspace).find(name):
        called = _as_called(workspace, access, found, arguments)
        return Explanation(decide(access, called, Attempt(arguments)))
    if name.partition(".")[0] not in {"native", OUTSIDE}:
        return Explanation(Verdict(Effect.DENY, NO_SUCH_TOOL))
    try:
        called = native.tool_named(name)
    except ValueError as error:
        raise ValidationError({"tool": str(error)}) from None
    arguments = _in_our_spelling(name, arguments)
    footprint = native.footprint_of(name, arguments, Machine())
    return Explanation(decide(access, called, Attempt(arguments, footprint)), footprint)


def _as_called(
    workspace: Workspace, access: Access, tool: Tool, arguments: Mapping[str, Any]
) -> Tool:
    """A script's own tier and mark decide a call to run it, as they do at the gateway."""
    if tool.name != "script.run" or tool.server_id:
        return tool
    script = workspace.scripts.filter(name=str(arguments.get("name"))).first()
    if script is None or not (access.scripts is None or script.name in access.scripts):
        return replace(tool, needs="the name of a script that the script allowlist permits")
    return replace(tool, tier=Tier(script.tier), also_in=(), destructive=script.destructive)


def _in_our_spelling(tool: str, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
    """A call with no subject breaks no rule, so a misspelt name would pass any test."""
    if tool not in SUBJECTS or (tool == WEB and "query" in arguments):
        return arguments
    ours = SUBJECTS[tool][0]
    given = [arguments[name] for name in SUBJECTS[tool] if arguments.get(name)]
    values = [value for each in given for value in (each if isinstance(each, list) else [each])]
    if not values or not all(isinstance(value, str) for value in values):
        raise ValidationError({"arguments": f"Give {tool} its {ours}, as text."})
    if len(values) == 1:
        return {**arguments, ours: values[0]}
    # Some clients send a command as a list of words.
    return {**arguments, ours: shlex.join(values) if tool == SHELL else values}
