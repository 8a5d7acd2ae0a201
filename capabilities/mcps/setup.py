"""Getting servers ready: giving one its secrets, or switching a whole group."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from django.core.exceptions import ValidationError
from django.db import transaction

from agentsettings.common.errors import Forbidden
from agentsettings.workspaces.access import Actor, Right, writing
from capabilities.mcps import services, trust
from capabilities.mcps.selectors import missing_secrets, secret_names, server_named, servers_of
from capabilities.models import McpServer
from capabilities.secrets.references import filled_in, reference_to, referenced_names
from capabilities.secrets.services import secret_put


@dataclass
class LeftDisabled:
    needing_setup: list[McpServer] = field(default_factory=list)
    needing_trust: list[McpServer] = field(default_factory=list)


def server_configure(
    actor: Actor, name: str, *, picked: Mapping[str, str], pasted: Mapping[str, str]
) -> McpServer:
    """Points each reference at a picked secret or gives it a pasted value, then enables."""
    with transaction.atomic():  # A page asks about enabling it before any secret is replaced.
        with writing(actor, Right.MANAGE):
            servers_of(actor.workspace).filter(name=name).update(enabled=True)
        transaction.set_rollback(True)
    with writing(actor, Right.MANAGE):
        server = server_named(actor, name)
        trust.require_trust_to_change(actor, server)
        for reference, value in pasted.items():
            try:
                secret_put(actor, reference, value)
            except ValidationError as error:
                raise ValidationError({f"paste_{reference}": error.messages}) from None
    renamed = {old: reference_to(picked.get(old, old)) for old in referenced_names(server.config)}
    config = filled_in(server.config, renamed)
    return services.server_update(actor, name, config=config, enabled=True)


def group_enable(actor: Actor, group: str) -> LeftDisabled:
    """Enables the members that can be, and returns the others."""
    actor.require(Right.MANAGE)
    left, existing = LeftDisabled(), secret_names(actor.workspace)
    for server in servers_of(actor.workspace).filter(group=group):
        if missing_secrets(server, existing):
            left.needing_setup.append(server)
        elif not server.enabled:
            try:
                services.server_enable(actor, server.name)
            except Forbidden:
                left.needing_trust.append(server)
            except ValidationError:
                left.needing_setup.append(server)
    return left


def group_disable(actor: Actor, group: str) -> None:
    with writing(actor, Right.MANAGE):
        for server in servers_of(actor.workspace).filter(group=group, enabled=True):
            services.server_disable(actor, server.name)
