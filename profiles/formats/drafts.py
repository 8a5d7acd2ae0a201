"""Saving an imported profile or server, whichever format it came from."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from agentsettings.common.errors import Conflict
from agentsettings.workspaces.access import Actor
from capabilities.mcps.config import missing_key
from capabilities.mcps.selectors import secret_names
from capabilities.mcps.services import server_save
from capabilities.models import McpServer, ServerTool
from capabilities.secrets.references import personal_names, referenced_names
from capabilities.tools import Tier
from profiles.formats.model_choice import add_listed_model, settle_model
from profiles.formats.notes import Cosmetic, mentioning, naming
from profiles.formats.reading import Destination, Kind, Outcome, Status
from profiles.formats.rules import set_own_rules
from profiles.formats.sources import SourceFile
from profiles.formats.writing import take_out_own_parts
from profiles.models import Profile
from profiles.services.editing import Attachments, profile_create, profile_update
from profiles.services.warnings import warnings_for

REPLACED = Cosmetic("Replaces a server that was never connected.")
ARRIVES_DISABLED = Cosmetic("It is disabled until you enable it.")

Rules = Sequence[Mapping[str, Any]]


def references_in(values: Mapping[str, Any]) -> list[tuple[Kind, str]]:
    """The prompt preset and the skills that a profile's values name."""
    skills = [*(values.get("visible_skills") or ()), *values.get("denied_skills", ())]
    preset = (Kind.PRESET, values.get("base_prompt_preset", ""))
    return [preset, *((Kind.SKILL, str(name)) for name in skills)]


def save_translated(
    into: Destination,
    file: SourceFile,
    existing: Profile | None,
    values: Mapping[str, Any],
    attachments: Attachments,
    *,
    keep_model: bool,
    rules: Rules | None = None,
) -> Outcome:
    """`save_profile` for another system's file. An existing profile keeps its name and persona."""
    values = dict(values)
    if existing and not existing.built_in:
        values.pop("name", None)
        take_out_own_parts(values, existing)
    note = f"Imported from {file.location.name}"
    on_model = [] if keep_model else list(add_listed_model(into.actor, values))
    status, notes = save_profile(
        into, existing, values, attachments, note=note, keep_model=keep_model, rules=rules
    )
    return status, [*on_model, *notes]


def save_profile(
    into: Destination,
    existing: Profile | None,
    values: Mapping[str, Any],
    attachments: Attachments,
    *,
    note: str,
    keep_model: bool,
    becomes_default: bool = False,
    rules: Rules | None = None,
) -> Outcome:
    """`rules` is None for a format that has none, which leaves the profile's own as they are."""
    values = dict(values)
    notes = [*settle_model(values, existing, keep_own=keep_model, becomes_default=becomes_default)]
    if existing is None or existing.built_in:
        profile = profile_create(into.actor, values, attachments=attachments, note=note)
        status = Status.CREATED
        notes += _warnings(profile, into)
        if existing:
            role = ", the workspace default" if existing.is_workspace_default else ""
            notes.append(Cosmetic(f"Replaces the built-in {existing}{role}."))
    else:
        profile = profile_update(into.actor, existing, values, attachments=attachments, note=note)
        status = Status.UNCHANGED if profile.revision == existing.revision else Status.UPDATED
        if status.writes:
            changed = [name for name in values if getattr(profile, name) != getattr(existing, name)]
            replaced = ", ".join(changed) or "its teams, avatar or fields kept for export"
            notes += [Cosmetic(f"Replaces {replaced}."), *_warnings(profile, into)]

    if rules or (existing and rules is not None):
        has_changed, on_rules = set_own_rules(into.actor, profile, rules or ())
        notes += on_rules
        if has_changed and not status.writes:
            status = Status.UPDATED
    return status, notes


def _warnings(profile: Profile, into: Destination) -> list[str]:
    """A grant that waits for its server has lost nothing: the file's client needs that too."""
    warnings = warnings_for(profile, into.catalog, coming_skills=_skills_in(into))
    return [Cosmetic(each) if each.startswith("No tool matches") else each for each in warnings]


def _skills_in(into: Destination) -> Iterator[str]:
    """By their folders' names. One that is limited to a profile is saved after that profile."""
    for file in into.files.values():
        if file.location.name.lower() in {"skill.md", "skill.agentsettings.json"}:
            yield file.location.parent.name


def require_unused(server: McpServer, differences: list[str]) -> None:
    if server.enabled or server.connected_at:
        raise Conflict(
            f"The file differs from “{server.name}” in {', '.join(differences)}. An import changes "
            "no server that is enabled or has been connected, so make the change on the MCPs tab."
        )


def add_server(actor: Actor, values: Mapping[str, Any]) -> tuple[McpServer, list[str]]:
    """Saves it disabled. The notes say which secrets it made, is given, or still needs."""
    known, asked_for = secret_names(actor.workspace), set(referenced_names(values["config"]))
    server = server_save(actor, **values, enabled=False, is_imported=True)
    moved = set(referenced_names(server.config)) - asked_for
    return server, [
        *naming("Needs this before it can be enabled", filter(None, [missing_key(server.config)])),
        *mentioning("Credentials in the file became secrets", sorted(moved)),
        *mentioning("Once enabled, it is given these existing secrets", sorted(asked_for & known)),
        *mentioning("Needs secrets before it can be enabled", sorted(asked_for - known)),
        *mentioning("Each person sets these under My access", personal_names(server.config)),
    ]


def set_tools(
    server: McpServer,
    settings: Mapping[str, Mapping[str, Any]],
    turned_off: Iterable[Mapping[str, str]] = (),
) -> None:
    """Stores the settings as withdrawn records, so that they apply once the server lists them.

    `turned_off` has the `kind` and `name` of prompts, instructions and resource lists.
    """
    tools = [ServerTool(server=server, name=n, withdrawn=True, **s) for n, s in settings.items()]
    off = {"tier": Tier.READ.value, "enabled": False, "withdrawn": True}
    tools += [ServerTool(server=server, **off, **which) for which in turned_off]
    for tool in tools:
        tool.clean_fields(exclude=["server", "definition", "held_definition"])
    server.tools.all().delete()
    ServerTool.objects.bulk_create(tools)
