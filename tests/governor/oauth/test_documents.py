"""A client whose id is its metadata document's address. No test here leaves loopback."""

import json

import pytest
from django.test import Client
from starlette.responses import Response
from yarl import URL

from capabilities.mcps.client import addresses
from governor.oauth import documents
from tests.support.oauth import CALLBACK, allow, asking, redeem
from tests.support.pages import Pages, text
from tests.support.server import serving

ADDRESS = "https://editor.example.com/client.json"
DOCUMENT = {"client_id": ADDRESS, "client_name": "Editor", "redirect_uris": [CALLBACK]}
PUBLIC = "93.184.216.34"


@pytest.fixture
def site(settings, monkeypatch):
    """Stands in for DNS and for the client's site. `asked` lists where requests would have gone."""

    class Site:
        resolves_to, reply, asked = [PUBLIC], Response(json.dumps(DOCUMENT)), []

        async def __call__(self, scope, receive, send):
            if scope["type"] == "http":
                await self.reply(scope, receive, send)

    def to_loopback(url, headers, address, pinned=documents.pinned_request):
        site.asked.append(address)
        return pinned(URL(local), headers, None)

    settings.CLIENT_DOCUMENTS, site = True, Site()
    monkeypatch.setattr(addresses, "resolve", lambda host: site.resolves_to)
    monkeypatch.setattr(documents, "pinned_request", to_loopback)
    with serving(site) as local:
        yield site


def test_it_connects_only_where_the_operator_allows_it(site, member, settings):
    def is_offered():
        metadata = Client().get("/.well-known/oauth-authorization-server").json()
        return metadata["client_id_metadata_document_supported"]

    path = asking(client_id=ADDRESS)
    assert (Client().get(path).status_code, site.asked) == (302, [])
    assert is_offered()
    assert "comes from editor.example.com" in text(Pages(member).client.get(path))
    assert "access_token" in redeem(allow(member, path)["code"], client_id=ADDRESS)
    assert set(site.asked) == {PUBLIC}

    settings.CLIENT_DOCUMENTS = False
    assert not is_offered()
    assert "not registered" in text(Pages(member).client.get(path))


def test_what_is_refused(site, pages):
    def refusal(client_id=ADDRESS):
        page = pages.client.get(asking(client_id=client_id))
        assert page.status_code == 422
        return text(page)

    for path in ("", "/", "/a/../client.json", "/client.json#a", "@other.example.com/client.json"):
        assert "plain https address" in refusal(f"https://editor.example.com{path}")
    for site.resolves_to in ([], [PUBLIC, "10.0.0.1"]):
        assert "no public address" in refusal()
    assert site.asked == []

    site.resolves_to = [PUBLIC]
    for changes, reason in [
        ({"client_id": f"{ADDRESS}5"}, "of another client"),
        ({"redirect_uris": ["https://editor.example.com/"]}, "Mismatching redirect"),
        ({"token_endpoint_auth_method": "private_key_jwt"}, "no secret or key"),
        ({"logo_uri": "a" * 20_000}, "limited to"),
    ]:
        site.reply = Response(json.dumps(DOCUMENT | changes))
        assert reason in refusal()
    site.reply = Response(json.dumps(DOCUMENT), 302, {"Location": "/moved"})
    assert "could not be fetched" in refusal()
