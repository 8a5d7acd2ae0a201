"""Adding, changing and connecting MCP servers. No transaction is open while one is contacted."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from agentsettings.common.errors import Conflict, Forbidden
from agentsettings.common.validation import require_storable_fields, validate
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.audit import Action
from capabilities.mcps import discovery, pinning, selectors, trust
from capabilities.mcps.client.offering import Offering
from capabilities.mcps.client.targets import URL_LOGIN, NeedsCredential, UpstreamError
from capabilities.mcps.config import Config, clean_config, is_stdio, missing_key
from capabilities.mcps.credentials import without_credentials
from capabilities.mcps.oauth import grants
from capabilities.mcps.personal import is_personal
from capabilities.mcps.presets import config_for, matches_a_preset
from capabilities.mcps.selectors import server_named, servers_of, still_needed
from capabilities.models import Group, Health, McpServer, ServerTool, Sharing, SignIn
from capabilities.secrets.references import (
    filled_in,
    personal_names,
    reference_to,
    referenced_names,
)
from capabilities.secrets.services import secret_put
from capabilities.tools import RESERVED_FOR_NEW_SERVERS, RESERVED_SERVER_NAMES, Kind


class ServerAction(Action):
    CREATED = "mcp.created", "added MCP server"
    UPDATED = "mcp.updated", "updated MCP server"
    CONNECTED = "mcp.connected", "asked to connect MCP server"
    ENABLED = "mcp.enabled", "enabled MCP server"
    DISABLED = "mcp.disabled", "disabled MCP server"
    DELETED = "mcp.deleted", "deleted MCP server"
    TOOL_UPDATED = "mcp.tool_updated", "updated tool"


@dataclass
class LeftDisabled:
    """The servers that enabling a group left disabled, by cause."""

    needing_setup: list[McpServer] = field(default_factory=list)
    needing_trust: list[McpServer] = field(default_factory=list)


def server_save(
    actor: Actor,
    *,
    name: str,
    label: str = "",
    description: str = "",
    config: Any,
    enabled: bool,
    group: str = Group.CUSTOM.value,
    beside_agent: bool = False,
    sharing: str = Sharing.RUN.value,
    sign_in: str = SignIn.NONE.value,
    named_only: bool = False,
    mask_results: bool = True,
    is_imported: bool = False,
) -> McpServer:
    """Contacts and runs nothing. A server that still needs something is saved disabled."""
    actor.require(Right.MANAGE)
    name = name.strip().lower()
    server = McpServer(
        workspace=actor.workspace,
        name=name,
        label=label.strip() or name,
        description=description,
        group=group,
        beside_agent=beside_agent,
        sharing=sharing,
        sign_in=sign_in,
        named_only=named_only,
        mask_results=mask_results,
    )
    config = clean_config(config)
    if enabled and not actor.user.has_host_trust:
        trust.require_trust_to_use(actor, server.label, config)
    with writing(actor, Right.MANAGE):
        _claim_name(server, is_imported=is_imported)
        _set_config(actor, server, config)
        server.enabled = enabled and not still_needed(server)
        _store(server)
        audited = ("config", "sharing", "sign_in", "named_only", "mask_results")
        audit.record(actor, ServerAction.CREATED, name, {k: getattr(server, k) for k in audited})
    return server


def server_update(
    actor: Actor,
    name: str,
    *,
    enabled: bool | None = None,
    as_read: Mapping[str, Any] | None = None,
    **values: Any,
) -> McpServer:
    """Changes any of the fields that `server_save` stores, except the name.

    `as_read` makes it fail if any of those fields no longer has that value.
    """
    actor.require(Right.MANAGE)
    server = server_named(actor, name)
    if not actor.user.has_host_trust:
        trust.require_trust_to_use(actor, server.label, server.config)
    if values.get("sign_in", server.sign_in) != server.sign_in:
        values.setdefault("config", config_for(server, values["sign_in"]))
    config = clean_config(values.pop("config")) if "config" in values else server.config
    needs_host = config != server.config and trust.require_trust_to_use(actor, server.label, config)
    with _writing_as_checked(actor, server) as server:
        if any(getattr(server, key) != value for key, value in (as_read or {}).items()):
            raise Conflict(
                "Someone else has just saved this server. Save again to see their change."
            )
        before = {key: getattr(server, key) for key in [*values, "config", "enabled"]}
        sign_in = values.get("sign_in", server.sign_in)
        if grants.terms(sign_in, config) != grants.terms(server.sign_in, server.config):
            grants.end(actor, server.oauth_grants.all())
            server.health, server.health_detail, server.checked_at = Health.UNKNOWN, "", None
        audit.assign(server, values)
        server.label = server.label.strip() or server.name
        if config != server.config:
            _set_config(actor, server, config)
            server.host_trusted = server.host_trusted and needs_host
            server.health, server.health_detail, server.checked_at = Health.UNKNOWN, "", None
            server.enabled = server.enabled and not still_needed(server)
        if changed := audit.changes(before, {key: getattr(server, key) for key in before}):
            _store(server)
            audit.record(actor, ServerAction.UPDATED, server.name, changed)
        if enabled:
            _require_set_up(server)
            trust.require_trust_for_secrets(actor, server)
        if enabled is not None:
            _switch(actor, server, enabled=enabled)
    return server


def server_configure(
    actor: Actor,
    name: str,
    *,
    picked: Mapping[str, str],
    pasted: Mapping[str, str],
    personal: Collection[str] = (),
    config: Config | None = None,
) -> McpServer:
    """Gives each reference a picked, pasted or personal secret, then enables.

    `config` completes one that had no command or address.
    """
    actor.require(Right.MANAGE)
    if config:  # So that a refusal comes before any secret has been replaced.
        trust.require_trust_to_use(actor, server_named(actor, name).label, clean_config(config))
    # A trial that is rolled back. If enabling the server widens access, the page asks about it
    # here, before any secret has been replaced.
    with transaction.atomic():
        with writing(actor, Right.MANAGE):
            servers_of(actor.workspace).filter(name=name).update(enabled=True)
        transaction.set_rollback(True)
    with writing(actor, Right.MANAGE):
        server = server_named(actor, name)
        trust.require_trust_to_change(actor, server)
        if config and not missing_key(server.config):
            raise Conflict(f"Someone has just set up “{server}”. Open it to see how.")
        for reference, value in pasted.items():
            try:
                secret_put(actor, reference, value)
            except ValidationError as error:
                raise ValidationError({f"paste_{reference}": error.messages}) from None
    config = config or server.config
    renamed = {old: reference_to(picked.get(old, old)) for old in referenced_names(config)}
    renamed |= {each: reference_to(each, "personal") for each in personal}
    return server_update(actor, name, config=filled_in(config, renamed), enabled=True)


def server_connect(actor: Actor, name: str, *, pin: bool = True) -> Offering:
    """Asks the server what it offers and records its health. With `pin`, records its answer too.

    If it needs a person's own credential, the actor's is used.
    """
    actor.require(Right.MANAGE)
    server = server_named(actor, name)
    needs_host = _require_usable(actor, server)
    with _writing_as_checked(actor, server) as server:
        trust.require_trust_for_secrets(actor, server)
        server.host_trusted = needs_host or server.host_trusted
        server.save()
        audit.record(actor, ServerAction.CONNECTED, server.name)
    try:
        offering = discovery.offering_of(server, actor.user.pk)
    except NeedsCredential as need:
        if need.health != Health.HEALTHY:
            pinning.record_health(server.pk, need.health, str(need))
        if server.sign_in != SignIn.NONE:
            raise
        raise NeedsCredential(f"{need} Connect it under My access first.") from None
    except UpstreamError as error:
        if error.health != Health.HEALTHY or not is_personal(server):
            pinning.record_health(server.pk, error.health, str(error))
        raise
    # Nobody is asked to confirm the gain in access, because the server chose what to list.
    # Its page shows who gains the tools.
    with _writing_as_checked(actor.unasked(), server) as server:
        if pin:
            server.problems = []  # A refresh starts the list anew, even if a part went unread.
            pinning.record_discovery(server, offering)
        else:
            pinning.record_health(server.pk, Health.HEALTHY)
    return offering


def server_enable(actor: Actor, name: str) -> McpServer:
    actor.require(Right.MANAGE)
    server = server_named(actor, name)
    if actor.user.has_host_trust:
        _require_set_up(server)
    else:
        _require_usable(actor, server)
    with _writing_as_checked(actor, server) as server:
        trust.require_trust_for_secrets(actor, server)
        _switch(actor, server, enabled=True)
    return server


def server_disable(actor: Actor, name: str) -> McpServer:
    """Needs no host trust: any admin may stop any server."""
    with writing(actor, Right.MANAGE):
        server = server_named(actor, name)
        _switch(actor, server, enabled=False)
    return server


def server_delete(actor: Actor, name: str) -> None:
    with writing(actor, Right.MANAGE):
        server = server_named(actor, name)
        if server.built_in:
            raise Conflict(f"“{server}” is built in, so it can be disabled but not deleted.")
        trust.require_trust_to_change(actor, server)
        grants.end(actor, server.oauth_grants.all())
        audit.record(actor, ServerAction.DELETED, server.name)
        server.delete()


def group_enable(actor: Actor, group: str) -> LeftDisabled:
    """Enables the group's servers where it can, and returns those that stay disabled."""
    actor.require(Right.MANAGE)
    left, existing = LeftDisabled(), selectors.secret_names(actor.workspace)
    for server in servers_of(actor.workspace).filter(group=group):
        if still_needed(server, existing):
            left.needing_setup.append(server)
        elif not server.enabled:
            try:
                server_enable(actor, server.name)
            except Forbidden:
                left.needing_trust.append(server)
            except ValidationError:
                left.needing_setup.append(server)
    return left


def group_disable(actor: Actor, group: str) -> None:
    with writing(actor, Right.MANAGE):
        for server in servers_of(actor.workspace).filter(group=group, enabled=True):
            server_disable(actor, server.name)


def tool_update(
    actor: Actor, server: str, name: str, values: Mapping[str, Any], kind: Kind = Kind.TOOL
) -> ServerTool:
    """Changes any of `tier`, `destructive` and `enabled`. The other kinds have only `enabled`."""
    if kind is not Kind.TOOL and values.keys() - {"enabled"}:
        raise ValidationError("Prompts, resources and instructions are always in the read tier.")
    with writing(actor, Right.MANAGE):
        tool = selectors.tool_of(server_named(actor, server), kind=kind, name=name)
        if changed := audit.assign(tool, values):
            tool.clean_fields(exclude=["definition", "held_definition"])
            tool.save()
            audit.record(actor, ServerAction.TOOL_UPDATED, tool, changed)
    return tool


@contextmanager
def _writing_as_checked(actor: Actor, checked: McpServer) -> Iterator[McpServer]:
    """`writing`, which fails if the server has changed since `checked` was read."""
    with writing(actor, Right.MANAGE):
        server = server_named(actor, checked.name)
        if (server.pk, server.config) != (checked.pk, checked.config):
            raise Conflict(f"Someone changed “{server}” in the meantime. Try again.")
        trust.require_trust_to_change(actor, server)
        yield server


def _claim_name(server: McpServer, *, is_imported: bool) -> None:
    require_storable_fields(server)
    server.clean_fields()
    reserved = RESERVED_SERVER_NAMES.union(() if is_imported else RESERVED_FOR_NEW_SERVERS)
    if server.name in reserved:
        raise ValidationError({"name": f"“{server.name}” is reserved for built-in tools."})
    namesake = servers_of(server.workspace).filter(name=server.name).first()
    if namesake and _is_untouched_preset(namesake):
        namesake.delete()  # Nobody has changed or used it, so nothing is lost.
    elif namesake:
        taken = f"There is already an MCP server “{server.name}”. Edit it, or choose another name."
        raise ValidationError({"name": taken})


def _is_untouched_preset(server: McpServer) -> bool:
    is_as_shipped = server.built_in and matches_a_preset(server)
    return is_as_shipped and not (server.connected_at or server.tools.exists())


def _require_set_up(server: McpServer) -> None:
    if missing := still_needed(server):
        raise Conflict(f"“{server}” needs set-up: there is no {' and no '.join(missing)} yet.")


def _require_usable(actor: Actor, server: McpServer) -> bool:
    _require_set_up(server)
    return trust.require_trust_to_use(actor, server.label, server.config)


def _set_config(actor: Actor, server: McpServer, config: Config) -> None:
    """Moves any credential that was pasted into the config to a new secret."""
    taken = selectors.taken_secret_names(actor.workspace).union(referenced_names(config))
    server.config, secrets = without_credentials(config, server=server.name, taken=taken)
    trust.require_trust_for_secrets(actor, server)
    for name, value in secrets.items():
        secret_put(actor, name, value)


def _store(server: McpServer) -> None:
    if server.beside_agent and not is_stdio(server.config):
        raise ValidationError({"beside_agent": "Only a command can run beside the agent."})
    if server.beside_agent and (referenced_names(server.config) or is_personal(server)):
        raise ValidationError({"beside_agent": "A server beside the agent gets no secret."})
    if server.beside_agent and server.sharing != Sharing.RUN:
        raise ValidationError({"sharing": "A server beside the agent starts afresh for each run."})
    if problem := _why_no_sign_in(server):
        raise ValidationError({"sign_in": problem})
    validate(server)
    server.save()


def _why_no_sign_in(server: McpServer) -> str:
    config = server.config
    if server.sign_in == SignIn.NONE:
        return "Choose who signs in, or remove “oauth”." if "oauth" in config else ""
    if "url" not in config:
        return "Only a remote server has a sign-in."
    if "authorization" in map(str.lower, config.get("headers", {})) or URL_LOGIN.match(
        config["url"]
    ):
        return "Signing in takes the place of an Authorization header or a login. Remove that."
    return "A server with a sign-in takes no personal secret." if personal_names(config) else ""


def _switch(actor: Actor, server: McpServer, *, enabled: bool) -> None:
    if server.enabled != enabled:
        server.enabled = enabled
        server.save()
        audit.record(actor, ServerAction.ENABLED if enabled else ServerAction.DISABLED, server.name)
