"""An MCP server's folder. It leaves out health and host trust, which hold in one deployment only.

An import passes over the pinned definitions, so that an admin sees each tool before it is offered.
"""

import json
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.errors import explain
from agentsettings.common.validation import parse_json, require_schema, require_storable
from agentsettings.workspaces.access import Actor
from capabilities.mcps.presets import matches_a_preset
from capabilities.mcps.selectors import servers_of
from capabilities.mcps.services import server_delete, server_disable
from capabilities.models import McpServer, Sharing, SignIn
from capabilities.secrets.references import referenced_names
from capabilities.tools import Kind as ToolKind
from profiles.formats import drafts
from profiles.formats.drafts import ARRIVES_DISABLED, REPLACED
from profiles.formats.native import folders
from profiles.formats.native.folders import BOOLEAN, FILE, STRING, FolderReader, FolderWriter
from profiles.formats.reading import Destination, Draft, Kind, Outcome, Status

FIELDS = {
    **dict.fromkeys(["name", "label", "description", "group"], STRING),
    "config": {"type": "object"},
    "beside_agent": BOOLEAN,
}
TOOL_FIELDS = {"tier": STRING, "destructive": BOOLEAN, "enabled": BOOLEAN}
TOOL = folders.record_of(TOOL_FIELDS)
TOOLS = {"type": "object", "maxProperties": 2000, "additionalProperties": TOOL}
ONE_OF_A_KIND = [{"kind": kind, "name": kind} for kind in ("instructions", "resources")]
PROMPT = folders.record_of({"kind": {"const": "prompt"}, "name": STRING})
TURNED_OFF = {
    "type": "array",
    "maxItems": 2000,
    "uniqueItems": True,
    "items": {"anyOf": [PROMPT, {"enum": ONE_OF_A_KIND}]},
}
REQUIRED = FIELDS | {"enabled": BOOLEAN, "tools": TOOLS}
CHOICES = {
    "sharing": {"enum": Sharing.values},
    "sign_in": {"enum": SignIn.values},
    "named_only": BOOLEAN,
    "mask_results": BOOLEAN,
}
DEFINITIONS = {"type": "object", "maxProperties": 2000, "additionalProperties": {"type": "object"}}
PINNED = {
    "type": "object",
    "additionalProperties": False,
    "properties": {
        **dict.fromkeys(["tool", "prompt"], DEFINITIONS),
        "instructions": folders.record_of({"instructions": folders.record_of({"text": STRING})}),
        "resources": {"const": {"resources": {}}},
    },
}
OPTIONAL = CHOICES | {"turned_off": TURNED_OFF, "pinned": {"anyOf": [FILE, PINNED]}}
DEFAULTS: dict[str, Any] = {
    "sharing": Sharing.RUN.value,
    "sign_in": SignIn.NONE.value,
    "named_only": False,
    "mask_results": True,
    "turned_off": [],
}
UNMASKED = "Credentials in its results reach the model unmasked."
SHARES = "Its runs share sessions, so they can see what the others left in the server."

Settings = dict[str, Any]
"""`tools` and `turned_off`."""


def is_as_shipped(server: McpServer) -> bool:
    starts_enabled = not referenced_names(server.config)
    return (
        matches_a_preset(server) and server.enabled == starts_enabled and not server.tools.exists()
    )


def write(server: McpServer) -> dict[str, bytes]:
    folder, pinned = FolderWriter(Kind.MCP, server.name), _pinned(server)
    document = _values(server) | _settings(server) | {"enabled": server.enabled}
    return folder.finish(document | {"pinned": pinned and folder.json("pinned.json", pinned)})


def pinned_in(folder: FolderReader) -> dict[str, Any]:
    """The accepted definitions, by kind and then by name."""
    pinned: dict[str, Any] = folder.document["pinned"]
    if "file" in pinned:
        text = folder.text(pinned)
        try:
            require_schema(parsed := _parse_deep_json(text), PINNED)
            for name, definition in chain.from_iterable(each.items() for each in parsed.values()):
                require_storable(name)
                require_storable(definition)
        except ValidationError as error:
            raise ValidationError(f"{pinned['file']}: {explain(error)}") from None
        pinned = parsed
    return {kind: definitions for kind, definitions in pinned.items() if definitions}


def _parse_deep_json(text: str) -> Any:
    """A definition may be nested as deeply as can be stored, and this file adds two levels."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return parse_json(text)  # To word the error.


def _pinned(server: McpServer) -> dict[str, Any]:
    pinned: dict[str, Any] = {}
    accepted = server.tools.filter(withdrawn=False, definition__isnull=False)
    for kind, name, definition in accepted.values_list("kind", "name", "definition"):
        if definition is not None:  # Resources are data, so the file says only that there are some.
            pinned.setdefault(kind, {})[name] = {} if kind == ToolKind.RESOURCES else definition
    return pinned


def _values(server: McpServer) -> dict[str, Any]:
    return {name: getattr(server, name) for name in [*FIELDS, *CHOICES]}


def _settings(server: McpServer) -> Settings:
    tools = server.tools.filter(kind=ToolKind.TOOL).values("name", *TOOL_FIELDS)
    off = server.tools.exclude(kind=ToolKind.TOOL).filter(enabled=False)
    return {
        "tools": {tool.pop("name"): tool for tool in tools},
        "turned_off": sorted(off.values("kind", "name"), key=itemgetter("kind", "name")),
    }


def _read(folder: FolderReader, into: Destination) -> Draft:
    folder.document.pop("pinned", None)
    return Draft(folder.document["name"], partial(_save, into.actor, **DEFAULTS | folder.document))


def _save(actor: Actor, *, enabled: bool, **values: Any) -> Outcome:
    settings = {name: values.pop(name) for name in ("tools", "turned_off")}
    existing = servers_of(actor.workspace).filter(name=values["name"]).first()
    if existing is None:
        return Status.CREATED, _add(actor, values, settings)

    is_unused_preset = existing.built_in and not existing.connected_at
    differences = _differences(existing, values, settings)
    if not differences and (enabled or not existing.enabled):
        stays_off = enabled and not existing.enabled
        return Status.UNCHANGED, [ARRIVES_DISABLED] if stays_off else []
    if not is_unused_preset:
        drafts.require_unused(existing, differences or ["being disabled"])
    if not differences:
        server_disable(actor, existing.name)
        return Status.UPDATED, ["Disables it."]
    if is_unused_preset and _values(existing) == values:
        return Status.UPDATED, _set_tools(server_disable(actor, existing.name), settings)
    if not existing.built_in:
        server_delete(actor, existing.name)
    notes = _add(actor, values, settings)
    return Status.UPDATED, [REPLACED, *notes]


def _differences(server: McpServer, values: dict[str, Any], settings: Settings) -> list[str]:
    own, tools = _settings(server), settings["tools"]
    fields = [name for name, value in values.items() if value != getattr(server, name)]
    still_on = [each for each in settings["turned_off"] if each not in own["turned_off"]]
    return [
        *fields,
        *(f"the tool {name}" for name in tools if tools[name] != own["tools"].get(name)),
        *(f"turning off {each['name']}" for each in still_on),
    ]


def _add(actor: Actor, values: dict[str, Any], settings: Settings) -> list[str]:
    server, notes = drafts.add_server(actor, values)
    return [
        *_set_tools(server, settings),
        *notes,
        *([] if server.sharing == Sharing.RUN else [SHARES]),
        *([] if server.mask_results else [UNMASKED]),
    ]


def _set_tools(server: McpServer, settings: Settings) -> list[str]:
    tools = settings["tools"]
    drafts.set_tools(server, tools, settings["turned_off"])
    held = ["Once it is connected, accept its tools. They keep the file's tiers."] if tools else []
    return [ARRIVES_DISABLED, *held]


FORMAT = folders.format_of(Kind.MCP, _read, REQUIRED | OPTIONAL, *REQUIRED)
