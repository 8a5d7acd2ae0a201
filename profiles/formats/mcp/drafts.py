"""Saving an imported server: disabled, and without running it or looking its address up."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, count
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.text import one_line
from agentsettings.workspaces.access import Actor
from capabilities.mcps.config import Config, is_stdio
from capabilities.mcps.credentials import without_credentials
from capabilities.mcps.pinning import OTHER_TOOLS
from capabilities.mcps.presets import PRESETS
from capabilities.mcps.selectors import servers_of, taken_secret_names
from capabilities.mcps.services import server_delete
from capabilities.models import McpServer
from capabilities.secrets import references
from capabilities.secrets.references import map_text, referenced_names
from capabilities.tools import RESERVED_SERVER_NAMES, Kind, Tier
from profiles.formats import drafts, reading, rules
from profiles.formats.drafts import ARRIVES_DISABLED, REPLACED
from profiles.formats.mcp.entries import Entry, approval_modes, translate
from profiles.formats.mcp.variables import secret_name
from profiles.formats.notes import Cosmetic, mentioning
from profiles.formats.reading import Destination, Draft, Outcome, Status

BUILT_IN_NAMES = RESERVED_SERVER_NAMES | {preset.name for preset in PRESETS}
SWITCHED_OFF: dict[str, Any] = {"tier": Tier.OPS, "destructive": True, "enabled": False}


def server_draft(into: Destination, title: str, entry: Any, file_notes: list[str]) -> Draft:
    label, notes = one_line(title), [*file_notes]
    name = into.server_names.claim(label, notes)
    if name in BUILT_IN_NAMES:
        notes.append(Cosmetic(f"“{name}” is built in, so this one is “{name}-imported”."))
        name, label = f"{name}-imported", f"{label} (imported)"
    into.servers[title.lower()] = name
    return Draft(name, partial(_save, into.actor, name, label, entry), notes)


def ask_draft(into: Destination, server: Draft, entry: Any) -> Draft | None:
    """A rule for the tools that the file asks about."""
    modes = approval_modes(entry).items()
    asking = [f"{server.name}.{tool}" for tool, mode in modes if mode not in ("auto", "approve")]
    if not asking:
        return None
    rule = {"name": f"{server.name[:50]}-asks", "effect": "ask", "approver": "person"}
    return replace(rules.draft_of(into.actor, rule | {"tools": asking}), kind=reading.Kind.RULE)


def is_another(into: Destination, name: str, written: Any) -> bool:
    """Whether a server of that name is here, and is not the one that the entry describes."""
    if (server := servers_of(into.actor.workspace).filter(name=name).first()) is None:
        return False
    try:
        entry = translate(written, _secret_namer(into.actor, name, server))
    except ValidationError:
        return True
    return _as_written(server, entry) != dict(map_text(entry.config, str.strip))


def _save(actor: Actor, name: str, label: str, written: Any) -> Outcome:
    existing = servers_of(actor.workspace).filter(name=name).first()
    entry = translate(written, _secret_namer(actor, name, existing))
    if existing and not (differences := _differences(existing, entry)):
        return Status.UNCHANGED, [*_kept(existing, entry), *entry.notes]
    if existing:
        drafts.require_unused(existing, differences)
        server_delete(actor, name)

    has_secrets = references.EITHER.search(str(without_credentials(entry.config, server=name)[0]))
    values = {
        "name": name,
        "label": _fitted("label", label),
        "description": _fitted("description", entry.description),
        "config": entry.config,
        "beside_agent": entry.uses_checkout and is_stdio(entry.config) and not has_secrets,
    }
    server, notes = drafts.add_server(actor, values)
    drafts.set_tools(server, _tool_settings(entry))
    notes += [*_notes(server, entry), *entry.notes]
    if existing:
        return Status.UPDATED, [REPLACED, *notes]
    return Status.CREATED, notes


def _tool_settings(entry: Entry) -> dict[str, dict[str, Any]]:
    settings = dict.fromkeys(entry.excluded_tools, SWITCHED_OFF)
    if entry.only_tools is None:
        return settings
    # The server's own hints raise the tier, once it lists them.
    offered = {name: {"tier": Tier.READ} for name in entry.only_tools}
    return offered | settings | {OTHER_TOOLS: SWITCHED_OFF}


def _secret_namer(actor: Actor, server: str, existing: McpServer | None) -> Callable[[str], str]:
    """Names the secrets for the file's placeholders, never reusing another server's secret."""
    own = set(referenced_names(existing.config if existing else {}))
    in_use = own if existing and (existing.enabled or existing.connected_at) else set()
    taken = taken_secret_names(actor.workspace) - own
    prefix = secret_name(f"{server.removesuffix('-imported')}_")

    def name_for(hint: str) -> str:
        if (plain := secret_name(hint)) in in_use:
            return plain
        stem = (prefix + plain.strip("_").removeprefix(prefix))[:120]
        numbered = (f"{stem}_{number}" for number in count(2))
        return next(name for name in chain([stem], numbered) if name not in taken)

    return name_for


def _differences(server: McpServer, entry: Entry) -> list[str]:
    ours, theirs = _as_written(server, entry), map_text(entry.config, str.strip)
    tools = server.tools.filter(kind=Kind.TOOL)
    switched_off = set(tools.filter(enabled=False).values_list("name", flat=True))
    switched_on = set(tools.filter(enabled=True).values_list("name", flat=True))
    is_narrowed = OTHER_TOOLS in switched_off and switched_on <= set(entry.only_tools or ())
    return [
        *(["the tools that it offers"] if entry.only_tools is not None and not is_narrowed else []),
        *(key for key in ours | theirs if ours.get(key) != theirs.get(key)),
        *(f"the tool {tool}" for tool in entry.excluded_tools if tool not in switched_off),
    ]


def _kept(server: McpServer, entry: Entry) -> Iterator[str]:
    if entry.is_disabled and server.enabled:
        yield "The file disables it, but it stays enabled here."
    if _fitted("description", entry.description) not in {"", server.description}:
        yield Cosmetic("It keeps the description that it has here.")


def _as_written(server: McpServer, entry: Entry) -> Config:
    """The server's config, with the credentials that an earlier import moved out put back."""
    values = {name: references.reference_to(name) for name in referenced_names(server.config)}
    moved = values.keys() - referenced_names(entry.config)
    values |= references.secret_values(server.workspace_id, moved)
    return dict(map_text(references.filled_in(server.config, values), str.strip))


def _notes(server: McpServer, entry: Entry) -> Iterator[str]:
    yield from mentioning("Tools switched off", entry.excluded_tools)
    if entry.only_tools is not None:
        yield Cosmetic(f"Its tools are switched off, apart from [{', '.join(entry.only_tools)}].")
    if server.beside_agent:
        yield Cosmetic("It uses the project's folder, so it runs beside the agent.")
    elif entry.uses_checkout and not is_stdio(entry.config):
        yield "The project's folder became “.”, which means nothing to a remote server."
    elif entry.uses_checkout:
        yield (
            "Its paths are relative to the project's folder. But it needs a secret, so it runs "
            "behind the gateway, in an empty folder. Make them absolute."
        )
    if server.description != entry.description:
        yield Cosmetic(f"The description was cut to {len(server.description):,} characters.")
    yield ARRIVES_DISABLED


def _fitted(field: str, text: str) -> str:
    return text[: getattr(McpServer._meta.get_field(field), "max_length", None)]
