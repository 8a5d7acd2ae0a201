"""A person's own secrets. They are write-only, and go only where their person has agreed.

Nobody can read one, so an admin's only way to it would be to point a server at its name. Each
secret therefore lists the servers that may have it, with their settings at the time.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from django.core.exceptions import ValidationError

from agentsettings.common import vault
from agentsettings.common.errors import Conflict, Forbidden
from agentsettings.common.validation import is_storable, validate
from agentsettings.workspaces import audit
from agentsettings.workspaces.above import Change, Holding
from agentsettings.workspaces.access import Actor, Right, writing
from capabilities.connections import selectors
from capabilities.connections.selectors import Connection
from capabilities.mcps.personal import credentials_changed, why_unfit
from capabilities.models import PersonalSecret
from capabilities.secrets.services import clean_value

MAX_SECRETS = 50


class ConnectionAction(audit.Action):
    SET = "personal_secret.set", "set their personal secret"
    ALLOWED = "personal_secret.allowed", "let a server have their personal secret"
    WITHHELD = "personal_secret.withheld", "stopped a server having their personal secret"
    DELETED = "personal_secret.deleted", "deleted the personal secret"


def personal_secret_put(
    actor: Actor, name: str, value: str, servers: Collection[str] | None = None
) -> PersonalSecret:
    """Sets it, and allows those servers: by default, the enabled ones that use it now.

    Replacing one that is in use allows nothing new by default, since a script may be doing it.
    """
    name = name.strip()
    with _changing_own(actor):
        users = {c.server.name: c for c in selectors.connections_of(actor) if name in c.secrets}
        earlier = selectors.secrets_of(actor).exclude(destinations={})
        if servers is None and users and earlier.filter(name=name).exists():
            servers = [server for server, each in users.items() if each.may_have(name)]
        elif servers is None:
            servers = [server for server, each in users.items() if each.server.enabled]
        if set(servers) - users.keys():
            raise ValidationError({"servers": "Name only servers that use this secret."})
        return _put(actor, name, value, [users[server] for server in servers])


def connection_allow(actor: Actor, server: str, seen: str, values: Mapping[str, str]) -> None:
    """Lets one server have the secrets that it needs, and sets those in `values`.

    `seen` is the destination that the person was shown.
    """
    with _changing_own(actor):
        connection = selectors.connection_to(actor, server)
        if seen != connection.destination:
            raise Conflict(f"“{connection.server}” has just changed. Look at its settings again.")
        for name, secret in connection.secrets.items():
            if secret is None or values.get(name):
                try:
                    _put(actor, name, values.get(name, ""), [connection])
                except ValidationError as error:
                    raise ValidationError({f"value_{name}": error.messages}) from None
            elif not connection.may_have(name):
                secret.destinations[server] = connection.destination
                secret.save(update_fields=["destinations"])
                audit.record(actor, ConnectionAction.ALLOWED, name, {"servers": [server]})


def connection_end(actor: Actor, server: str) -> None:
    """Withholds its secrets from the server, and deletes those that no other may have."""
    with _changing_own(actor):
        others = [each for each in selectors.connections_of(actor) if each.server.name != server]
        for name, secret in selectors.connection_to(actor, server).secrets.items():
            if secret is None or secret.destinations.pop(server, None) is None:
                continue
            if any(name in c.secrets and c.server.name in secret.destinations for c in others):
                secret.save(update_fields=["destinations"])
                audit.record(actor, ConnectionAction.WITHHELD, name, {"servers": [server]})
            else:
                _delete(actor, secret)


def personal_secret_delete(actor: Actor, name: str) -> None:
    with _changing_own(actor):
        _delete(actor, selectors.secret_named(actor, name))


def personal_secrets_held(change: Change) -> Iterator[Holding]:
    for secret in change.actor.workspace.personal_secrets.filter(person=change.person):
        fate = f"The personal secret {secret.name} is deleted. It still works where it was issued."
        yield Holding(fate, partial(_delete, change.actor, secret))


@contextmanager
def _changing_own(actor: Actor) -> Iterator[None]:
    if actor.is_lent:
        raise Forbidden("Only a member of the workspace has connections.")
    with writing(actor, Right.RUN, changes_access=False):
        yield
        credentials_changed(actor.user.pk)


def _put(actor: Actor, name: str, value: str, allowed: list[Connection]) -> PersonalSecret:
    value, own = clean_value(value), selectors.secrets_of(actor)
    for each in allowed:
        if problem := why_unfit(each.server.config, name, value):
            raise ValidationError({"value": problem})
    secret = own.filter(name=name).first() if is_storable(name) else None
    if secret is None and own.count() >= MAX_SECRETS:
        raise ValidationError(f"You can have at most {MAX_SECRETS} secrets. Delete one first.")
    secret = secret or PersonalSecret(workspace=actor.workspace, person=actor.user, name=name)
    secret.ciphertext = vault.encrypt(value)
    secret.destinations |= {each.server.name: each.destination for each in allowed}
    validate(secret)
    secret.save()
    audit.record(actor, ConnectionAction.SET, name, {"servers": [c.server.name for c in allowed]})
    return secret


def _delete(actor: Actor, secret: PersonalSecret) -> None:
    audit.record(actor, ConnectionAction.DELETED, secret)
    secret.delete()
    credentials_changed(secret.person_id)
