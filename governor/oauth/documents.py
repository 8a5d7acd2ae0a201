"""A client whose id is the address of its metadata document."""

import asyncio
from contextlib import suppress

import aiohttp
from django.core.exceptions import ValidationError
from yarl import URL

from agentsettings.web.connections import stepping_aside
from capabilities.mcps.client import addresses
from capabilities.mcps.client.http import pinned_request
from governor.oauth import clients
from governor.oauth.clients import Client

TIMEOUT_SECONDS = 5


def published(client_id: str) -> Client:
    """Only for someone who is signed in, since it makes this server contact another."""
    url = _address(client_id)
    try:
        with stepping_aside():
            body = asyncio.run(_download(url, addresses.public_address(url.raw_host or "")))
    except (addresses.Private, addresses.Unresolved):
        raise ValidationError(f"{url.raw_host} has no public address.") from None
    except (aiohttp.ClientError, OSError):
        raise ValidationError(f"The client's description at {url} could not be fetched.") from None
    metadata = clients.read_metadata(body)
    if metadata.get("client_id") != client_id:
        raise ValidationError(f"The description at {url} is of another client.")
    if metadata.get("token_endpoint_auth_method", "none") != "none":
        raise ValidationError("This server takes only clients that have no secret or key.")
    return Client(client_id, *clients.described_by(metadata), publisher=url.raw_host or "")


def _address(client_id: str) -> URL:
    with suppress(ValueError, ValidationError):
        is_site, url = clients.Redirect.parse(client_id).is_site, URL(client_id)
        # Parsing changes one that has "." or ".." in its path.
        if is_site and str(url) == client_id and url.path != "/":
            return url
    raise ValidationError("A client's id must be a plain https address with a path.")


async def _download(url: URL, address: str) -> bytes:
    """Stops just past the limit on its size."""
    async with (
        asyncio.timeout(TIMEOUT_SECONDS),
        aiohttp.ClientSession() as web,
        web.get(**pinned_request(url, {"accept": "application/json"}, address)) as reply,
    ):
        if reply.status != 200:
            raise aiohttp.ClientError
        try:
            return await reply.content.readexactly(clients.MAX_METADATA_BYTES + 1)
        except asyncio.IncompleteReadError as whole:
            return whole.partial
