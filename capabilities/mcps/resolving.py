"""From a stored server to the target that a person's runs reach, with its credentials."""

from contextlib import suppress
from urllib.parse import quote

from agentsettings.common import vault
from agentsettings.common.errors import Conflict
from capabilities.mcps import credentials, personal
from capabilities.mcps.client.targets import Bearer, NeedsCredential, NotSent, Target
from capabilities.mcps.config import missing_key
from capabilities.mcps.oauth.bearer import bearer_of
from capabilities.mcps.oauth.grants import NOBODY_SIGNED_IN, grant_for
from capabilities.mcps.oauth.protocol import Credentials
from capabilities.models import Health, McpServer, PersonalSecret, Sharing, SignIn
from capabilities.models.secret import is_ordinary
from capabilities.secrets import references
from capabilities.secrets.references import secret_values


def target_of(server: McpServer, person_id: int | None = None) -> Target:
    """As that person's runs reach it. Raises `NeedsCredential` if it needs something of them."""
    if key := missing_key(server.config):
        raise NotSent(f"The MCP server “{server.name}” has no {key} yet.", Health.UNKNOWN)
    names = references.referenced_names(server.config)
    try:
        values = secret_values(server.workspace_id, names)
    except Conflict as unreadable:
        raise NotSent(str(unreadable), Health.NEEDS_SIGN_IN) from None
    if missing := [name for name in names if name not in values]:
        problem = f"The MCP server “{server.name}” needs the secret {', '.join(missing)}."
        raise NotSent(problem, Health.NEEDS_SIGN_IN)
    is_personal, own = personal.is_personal(server), _own_values(server, person_id)
    config = references.filled_in(server.config, values, own)
    if own and "url" in config:
        quoted = {name: quote(value, safe="") for name, value in own.items()}
        config["url"] = references.filled_in(server.config["url"], values, quoted)
    sharing = Sharing(server.sharing)
    return Target(
        server.pk,
        server.name,
        server.host_trusted,
        config,
        secrets=credentials.to_mask(server.config, values) + tuple(own.values()),
        beside_agent=server.beside_agent,
        sharing=Sharing.PERSON if is_personal and sharing == Sharing.WORKSPACE else sharing,
        ordinary=frozenset(
            v for name, v in [*values.items(), *own.items()] if is_ordinary(name, v)
        ),
        person_id=person_id if is_personal else None,
        bearer=None if server.sign_in == SignIn.NONE else _bearer(server, person_id, config["url"]),
    )


def _own_values(server: McpServer, person_id: int | None) -> dict[str, str]:
    if not (names := references.personal_names(server.config)):
        return {}
    rows = PersonalSecret.objects.filter(workspace_id=server.workspace_id, name__in=names)
    stored = {row.name: row for row in rows.filter(person_id=person_id or 0)}
    destination, values = personal.destination_of(server), {}
    for name in names:
        needs = f"The MCP server “{server.name}” needs your personal secret {name}"
        if name not in stored:
            raise NeedsCredential(f"{needs}.")
        if stored[name].destinations.get(server.name) != destination:
            raise NeedsCredential(f"{needs}, which you have not allowed for its present settings.")
        try:
            values[name] = vault.decrypt(stored[name].ciphertext)
        except Conflict:
            raise NeedsCredential(f"{needs} again, since no key opens it.") from None
        if problem := personal.why_unfit(server.config, name, values[name]):
            raise NeedsCredential(f"{needs} again. {problem}")
    return values


def _bearer(server: McpServer, person_id: int | None, url: str) -> Bearer:
    if grant := grant_for(server, person_id):
        with suppress(Conflict):  # Its key is lost.
            # A secret in the address may have been replaced since.
            if (opened := Credentials.opened(grant.ciphertext)).url == url:
                return bearer_of(grant, opened)
    needs = f"The MCP server “{server.name}” needs"
    if server.sign_in == SignIn.WORKSPACE:
        raise NeedsCredential(f"{needs} sign-in. {NOBODY_SIGNED_IN}", Health.NEEDS_SIGN_IN)
    raise NeedsCredential(f"{needs} you to sign in.")
