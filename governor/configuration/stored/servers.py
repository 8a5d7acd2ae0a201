"""MCP servers, with their tools' settings and the definitions that an admin accepted.

With those definitions, a new deployment offers the same tools before anyone has connected the
server. If the server then lists something else, that is held, as any change is.
"""

from collections.abc import Mapping
from dataclasses import asdict

from django.core.exceptions import ValidationError
from django.utils import timezone

from agentsettings.common.errors import Conflict
from agentsettings.workspaces import above, audit
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.models import Workspace
from capabilities.mcps import pinning, services, trust
from capabilities.mcps.config import clean_config
from capabilities.mcps.credentials import without_credentials
from capabilities.mcps.presets import PRESETS
from capabilities.mcps.selectors import server_named, servers_of
from capabilities.models import McpServer, ServerTool
from capabilities.secrets.references import referenced_names
from capabilities.tools import Definition, Tier, is_same
from capabilities.tools import Kind as ToolKind
from governor.configuration.things import Files, Thing, ThingKind, Values
from profiles.formats.native import servers as folders
from profiles.formats.native.folders import FolderReader
from profiles.formats.reading import Kind

OWN_FIELDS = [*folders.FIELDS, *folders.CHOICES]
UNPINNED = "An admin must connect it before it offers any tool."
UNTRUSTED = "If it runs a command or has a private address, a holder of host trust must connect it."


class Servers(ThingKind[McpServer]):
    """The keys of `OPTIONAL`, which exports by 0.1.0 lack, are kept if a file omits them."""

    name = Kind.MCP
    properties = folders.REQUIRED | folders.OPTIONAL
    required = tuple(folders.REQUIRED)

    def rows(self, workspace: Workspace) -> Mapping[str, McpServer]:
        return {s.name: s for s in servers_of(workspace) if not folders.is_as_shipped(s)}

    def write(self, row: McpServer) -> Files:
        return folders.write(row)

    def values_in(self, folder: FolderReader) -> Values:
        values = {**folder.document, "name": folder.document["name"].strip().lower()}
        if "turned_off" in values:
            values["turned_off"] = sorted(
                values["turned_off"], key=lambda o: (o["kind"], o["name"])
            )
        if "pinned" in values:
            values["pinned"] = folders.pinned_in(folder)
        return values

    def secrets_needed(self, workspace: Workspace, values: Values) -> list[str]:
        return referenced_names(values["config"]) if values["enabled"] else []

    def save(self, actor: Actor, thing: Thing) -> list[str]:
        if missing := thing.secrets(actor.workspace):
            raise Conflict(f"It is enabled, and there is no secret {', '.join(missing)}.")
        return _put(actor, thing.values)

    def delete(self, actor: Actor, thing: Thing) -> list[str]:
        server = server_named(actor, thing.name)
        preset = next((asdict(each) for each in PRESETS if each.name == server.name), None)
        if preset is None or not server.built_in:
            services.server_delete(actor, server.name)
            return []
        enabled = not referenced_names(preset["config"])
        _put(actor, folders.DEFAULTS | preset | {"enabled": enabled, "tools": {}, "pinned": {}})
        for record in server.tools.all():
            _remove(actor, record)
        servers_of(actor.workspace).filter(pk=server.pk).update(connected_at=None)
        return ["It goes back to how it ships."]


def _put(actor: Actor, values: Values) -> list[str]:
    name, own = values["name"], {key: values[key] for key in OWN_FIELDS if key in values}
    own["config"] = clean_config(own["config"])
    before = servers_of(actor.workspace).filter(name=name).first()
    changed = {k: v for k, v in own.items() if before is None or getattr(before, k) != v}
    if "config" in changed and without_credentials(own["config"], server=name)[1]:
        advice = "Keep it in a secret, and write ${{ secrets.NAME }} in its place."
        raise ValidationError({"config": f"The file holds a credential. {advice}"})
    with writing(actor, Right.MANAGE):
        if before is None:
            services.server_save(actor, **own, enabled=False, is_imported=True)
        elif changed:
            services.server_update(actor, name, **changed | {"config": own["config"]})
        server = server_named(actor, name)
        if server.enabled != values["enabled"]:
            switch = services.server_enable if values["enabled"] else services.server_disable
            server = switch(actor, name)
        _put_records(actor, server, values)
        if not values.get("pinned"):
            return [UNPINNED] if server.enabled and not server.connected_at else []
        is_new_target = "config" in changed or not server.connected_at
        server.connected_at = server.connected_at or timezone.now()
        notes = _vouch_for(actor, server) if is_new_target and server.enabled else []
        server.save(update_fields=["connected_at", "host_trusted"])
        return notes


def _vouch_for(actor: Actor, server: McpServer) -> list[str]:
    """Host trust never comes from a file. It comes from whoever applies it, as at **Connect**."""
    if not actor.user.has_host_trust:
        return [UNTRUSTED] if "command" in server.config and not server.beside_agent else []
    server.host_trusted = trust.require_trust_to_use(actor, server.label, server.config)
    if server.host_trusted:
        audit.record(actor, services.ServerAction.UPDATED, server.name, {"host_trusted": True})
    return ["It may reach the server's host."] if server.host_trusted else []


def _put_records(actor: Actor, server: McpServer, values: Values) -> None:
    pinned = {
        (kind, name): definition
        for kind, definitions in values.get("pinned", {}).items()
        for name, definition in definitions.items()
    }
    wanted = {(ToolKind.TOOL.value, name): each for name, each in values["tools"].items()}
    if unset := [name for kind, name in pinned.keys() - wanted if kind == ToolKind.TOOL]:
        raise ValidationError(
            {"tools": f"“{min(unset)}” is pinned, so it needs its settings here."}
        )
    records = {(record.kind, record.name): record for record in server.tools.all()}
    off = {(each["kind"], each["name"]) for each in values.get("turned_off", ())}
    for key in {*pinned, *off, *records}:
        if key[0] != ToolKind.TOOL:
            wanted[key] = {"enabled": key not in off} if "turned_off" in values else {}

    for key in sorted(wanted):
        new = ServerTool(server=server, kind=key[0], name=key[1], tier=Tier.READ, withdrawn=True)
        record = records.get(key, new)
        changed = audit.assign(record, wanted[key])
        if changed or record is new:
            record.clean_fields(exclude=["server", "definition", "held_definition"])
            record.save()
            audit.record(actor, services.ServerAction.TOOL_UPDATED, record, changed)
        if "pinned" in values:
            _pin(actor, record, pinned.get(key))
    for key in records.keys() - wanted if "pinned" in values else ():
        # One that waits to be accepted is the server's news, and gives no access.
        if records[key].definition is not None or records[key].withdrawn:
            _remove(actor, records[key])


def _pin(actor: Actor, record: ServerTool, definition: Definition | None) -> None:
    before = record.definition
    if definition is None and (before is None or record.withdrawn):
        return
    if record.kind == ToolKind.RESOURCES:  # Their list is the server's to fill.
        if definition is None or before is not None:
            return
        definition = {"resources": [], "resourceTemplates": []}
    if is_same(before, definition):
        return
    if definition is not None:
        pinning.require_pinnable(record.name, definition)
    # What the server lists stays held, unless it is what the file now accepts.
    listed = record.held_definition or (None if definition else before)
    record.held_definition = None if is_same(listed, definition) else listed
    record.definition, record.withdrawn = definition, False
    record.save()
    changes = audit.changes(before or {}, definition or dict.fromkeys(before or ()))
    action = (
        pinning.PinningAction.TOOL_ACCEPTED if definition else services.ServerAction.TOOL_UPDATED
    )
    audit.record(actor, action, record, changes)
    if listed is not None:
        above.contents.follow_held_tool(record)


def _remove(actor: Actor, record: ServerTool) -> None:
    """If the server lists it again, it arrives as a new tool and is held."""
    record.held_definition = None
    above.contents.follow_held_tool(record)
    audit.record(actor, services.ServerAction.TOOL_UPDATED, record, {"removed": True})
    record.delete()
