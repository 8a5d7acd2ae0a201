"""Saving an imported server: disabled, and without running it or looking its address up."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from agentsettings.text import derive_slug, one_line
from agentsettings.workspaces.access import Actor
from capabilities.mcps.config import Config, is_stdio
from capabilities.mcps.credentials import without_credentials
from capabilities.mcps.presets import PRESETS
from capabilities.mcps.selectors import secret_names, servers_of
from capabilities.mcps.services import server_delete, server_save
from capabilities.models import McpServer
from capabilities.references import filled_in, map_text, reference_to, referenced_names
from capabilities.secrets.values import secret_values
from capabilities.tools import RESERVED_SERVER_NAMES, Tier
from profiles.formats.mcp.entries import Entry, translate
from profiles.formats.notes import naming
from profiles.formats.reading import Draft
from profiles.formats.report import Outcome, Status
from profiles.formats.server_drafts import REPLACED, require_unused, secret_notes, set_tools

BUILT_IN_NAMES = RESERVED_SERVER_NAMES | {preset.name for preset in PRESETS}
SWITCHED_OFF = {"tier": Tier.OPS, "destructive": True, "enabled": False}


def server_draft(actor: Actor, title: str, entry: Any, file_notes: list[str]) -> Draft:
    name, label, notes = derive_slug(title, fallback="server"), one_line(title), [*file_notes]
    if name in BUILT_IN_NAMES:
        notes.append(f"“{name}” is built in, so this one is “{name}-imported”, in grants too.")
        name, label = f"{name}-imported", f"{label} (imported)"
    return Draft(name, partial(_save, actor, name, label, entry), notes)


def _save(actor: Actor, name: str, label: str, written: Any) -> Outcome:
    entry = translate(name, written)
    existing = servers_of(actor.workspace).filter(name=name).first()
    if existing and _matches(existing, entry):
        return Status.UNCHANGED, entry.notes
    if existing:
        require_unused(existing)
        server_delete(actor, name)

    known = secret_names(actor.workspace)
    has_secrets = referenced_names(without_credentials(entry.config, server=name)[0])
    server = server_save(
        actor,
        name=name,
        label=_fitted("label", label),
        description=_fitted("description", entry.description),
        config=entry.config,
        enabled=False,
        beside_agent=entry.uses_checkout and is_stdio(entry.config) and not has_secrets,
    )
    set_tools(server, dict.fromkeys(entry.excluded_tools, SWITCHED_OFF))
    notes = [*secret_notes(server, entry.config, known), *_notes(server, entry), *entry.notes]
    if existing:
        return Status.UPDATED, [REPLACED, *notes]
    return Status.CREATED, notes


def _matches(server: McpServer, entry: Entry) -> bool:
    switched_off = server.tools.filter(enabled=False, name__in=entry.excluded_tools).count()
    is_as_narrow = switched_off == len(entry.excluded_tools)
    return is_as_narrow and _as_written(server, entry) == map_text(entry.config, str.strip)


def _as_written(server: McpServer, entry: Entry) -> Config:
    """The server's config, with the credentials that an earlier import moved out put back."""
    values = {name: reference_to(name) for name in referenced_names(server.config)}
    moved = values.keys() - referenced_names(entry.config)
    values |= secret_values(server.workspace_id, moved)
    return dict(map_text(filled_in(server.config, values), str.strip))


def _notes(server: McpServer, entry: Entry) -> Iterator[str]:
    yield from naming("Tools switched off", entry.excluded_tools)
    if server.beside_agent:
        yield "It uses the project's folder, so it runs beside the agent."
    elif entry.uses_checkout:
        yield "The project's folder became “.”, which behind the gateway is not a checkout."


def _fitted(field: str, text: str) -> str:
    return text[: getattr(McpServer._meta.get_field(field), "max_length", None)]
