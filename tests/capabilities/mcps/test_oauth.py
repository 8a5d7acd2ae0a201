"""Signing in to a server: what is asked of its provider, and what is refused."""

from dataclasses import replace
from urllib.parse import parse_qsl, urlsplit

import pytest
from django.core.exceptions import ValidationError
from mcp.shared.auth import OAuthClientInformationFull
from starlette.responses import JSONResponse, RedirectResponse, Response

from agentsettings.workspaces.services.members import member_remove
from capabilities.mcps.client import addresses
from capabilities.mcps.client.http import challenge_in
from capabilities.mcps.client.targets import NeedsCredential
from capabilities.mcps.oauth import web
from capabilities.mcps.oauth.web import SignInError, Site
from capabilities.mcps.resolving import target_of
from capabilities.mcps.selectors import server_named
from capabilities.mcps.services import server_delete, server_save, server_update
from capabilities.models import McpServer, OAuthGrant
from capabilities.secrets.services import secret_put
from profiles.formats.exporting import export
from tests.profiles.formats.test_native import bring
from tests.support.pages import Pages, text
from tests.support.provider import METADATA, RESOURCE, Provider, come_back, leave_for, sign_in
from tests.support.server import eventually


@pytest.fixture(scope="module")
def running():
    with Provider() as running:
        yield running


@pytest.fixture
def provider(running, api, settings):
    settings.PUBLIC_URL = "http://127.0.0.1:8000"
    for record in ("replies", "held", "requests", "forms", "clients", "access", "refresh"):
        getattr(running, record).clear()
    saved = api.post(
        "/mcps", {"name": "notes", "config": {"url": running.url}, "sign_in": "person"}
    )
    assert saved.json()["sign_in"] == "person"
    return running


def refusal(pages):
    assert leave_for(pages) is None
    return text(pages.get("connections"))


def test_sign_in_and_out(provider, member, owner):
    pages = Pages(member)
    asked = dict(parse_qsl(urlsplit(url := leave_for(pages)).query))
    assert (asked["resource"], asked["scope"]) == (provider.url, "notes")
    assert asked["code_challenge_method"] == "S256"
    page = come_back(pages, provider.allow(url, "member"))
    assert "Signed in to “notes”" in text(page)
    assert provider.forms[0]["resource"] == provider.url
    shown = text(page) + str(list(OAuthGrant.objects.values())) + str(dict(pages.client.session))
    assert not any(token in shown for token in provider.issued)
    assert "Not signed in" in text(Pages(owner).get("connections"))

    sign_in(pages, provider, "member")
    assert OAuthGrant.objects.count() == 1
    pages.post("mcp_sign_out", "notes")
    assert "has revoked" in text(pages.get("connections"))
    assert not OAuthGrant.objects.exists()
    assert provider.issued[-1] not in provider.refresh


def test_an_answer_counts_once_and_only_where_it_was_asked_for(provider, pages, owner, member):
    server_save(owner, name="other", config={"url": provider.url}, enabled=True, sign_in="person")
    back = provider.allow(leave_for(pages), "owner")
    for browser, url in [
        (Pages(member), back),
        (Pages(owner), back),
        (pages, back.replace("state=", "state=x")),
        (pages, back.replace("/notes/", "/other/")),
    ]:
        assert "Start again" in text(come_back(browser, url))
    assert provider.forms == []
    assert "Signed in to" in text(come_back(pages, back))
    assert "Start again" in text(come_back(pages, back))
    assert len(provider.forms) == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("iss=http", "iss=https", "did not come from the provider"),
        ("iss=", "was=", "did not come from the provider"),
        ("code=", "error=access_denied&was=", "did not sign you in: access_denied"),
    ],
)
def test_a_wrong_answer_is_not_redeemed(provider, pages, old, new, message):
    provider.change(METADATA, authorization_response_iss_parameter_supported=True)
    back = provider.allow(leave_for(pages), "owner")
    assert message in text(come_back(pages, back.replace(old, new)))
    assert provider.forms == []


def test_metadata_that_cannot_be_trusted_is_refused(provider, pages):
    for path, change, message in [
        (RESOURCE, {"resource": "https://bank.example/mcp"}, "a token for another one"),
        (RESOURCE, {"resource": f"{provider.issuer}/mc"}, "a token for another one"),
        (RESOURCE, {"authorization_servers": []}, "names no provider"),
        (RESOURCE, {"authorization_servers": 7}, "cannot be read"),
        (RESOURCE, {"padding": "x" * 70_000}, "over 64 KB"),
        (METADATA, {"issuer": "https://bank.example"}, "claims to be another provider"),
        (METADATA, {"code_challenge_methods_supported": ["plain"]}, "PKCE"),
        (METADATA, {"authorization_endpoint": "javascript:alert(1)"}, "not a web address"),
        (METADATA, {"token_endpoint": "http://id.example/token"}, "needs HTTPS"),
        (METADATA, {"registration_endpoint": None}, "does not let clients register"),
    ]:
        provider.change(path, **change)
        assert message in refusal(pages), change
        provider.replies.clear()
    assert provider.clients == {}


def test_no_redirect_is_followed_and_no_wait_is_endless(provider, pages, monkeypatch):
    provider.replies[RESOURCE] = RedirectResponse("/moved")
    assert "cannot be read" in refusal(pages)
    assert "/moved" not in provider.requests
    monkeypatch.setattr(web, "TIMEOUT_SECONDS", 0.05)
    provider.held.add("/mcp")
    assert "did not answer within" in refusal(pages)


def test_without_a_challenge_the_well_known_addresses_are_tried_in_order(provider, pages):
    provider.change(METADATA, issuer=f"{provider.issuer}/team")
    provider.replies = {
        "/mcp": Response(status_code=401),
        RESOURCE: Response(status_code=404),
        RESOURCE.removesuffix("/mcp"): JSONResponse(
            {"resource": provider.issuer, "authorization_servers": [f"{provider.issuer}/team"]}
        ),
        "/team/.well-known/openid-configuration": provider.replies[METADATA],
    }
    provider.requests.clear()
    assert leave_for(pages)
    assert provider.requests[1:-1] == [
        RESOURCE,
        "/.well-known/oauth-protected-resource",
        "/.well-known/oauth-authorization-server/team",
        "/.well-known/openid-configuration/team",
        "/team/.well-known/openid-configuration",
    ]


def test_a_named_address_is_checked_at_each_request(monkeypatch):
    site, found = Site("https://mcp.example/mcp", is_trusted=False), ["93.184.216.34"]
    monkeypatch.setattr(addresses, "resolve", lambda host: found)
    monkeypatch.setattr(web, "pinned_request", lambda *_: pytest.fail("It would connect."))
    assert site.checked("https://id.example/token")[1] == found[0]
    with pytest.raises(SignInError, match="needs HTTPS"):
        site.request("POST", "http://mcp.example/token")
    found.append("10.0.0.7")
    with pytest.raises(SignInError, match="private address"):
        site.request("POST", "https://id.example/token")
    assert replace(site, is_trusted=True).checked("https://id.example/token")[1] is None


@pytest.mark.parametrize("method", ["client_secret_basic", "client_secret_post"])
def test_a_given_client(provider, pages, owner, method):
    secret = "made-up: with+signs"
    provider.change(METADATA, token_endpoint_auth_methods_supported=[method])
    provider.clients["ours"] = OAuthClientInformationFull(
        client_id="ours",
        client_secret=secret,
        token_endpoint_auth_method=method,
        scope="notes more",
        redirect_uris=[text(pages.get("mcp", "notes"), "#sign-in code")],
    )
    client = {"client_id": "ours", "client_secret": secret, "scopes": "notes more"}
    config = {"url": provider.url, "oauth": client | {"issuer": f"{provider.issuer}/other"}}
    server_update(owner, "notes", config=config)
    assert "not its configured “issuer”" in refusal(pages)

    config["oauth"]["issuer"] = provider.issuer
    assert secret not in str(server_update(owner, "notes", config=config).config)
    assert "Signed in to" in text(sign_in(pages, provider, "owner"))
    assert [each.scopes for each in provider.access.values()] == [["notes", "more"]]
    assert "/register" not in provider.requests


def test_a_provider_that_registers_nobody_is_given_our_document(provider, pages, settings, client):
    settings.PUBLIC_URL = "https://agents.example"
    provider.change(
        METADATA, registration_endpoint=None, client_id_metadata_document_supported=True
    )
    asked = dict(parse_qsl(urlsplit(leave_for(pages)).query))
    document = client.get(asked["client_id"].removeprefix(settings.PUBLIC_URL)).json()
    assert document["client_id"] == asked["client_id"]
    assert document["redirect_uris"] == [asked["redirect_uri"]]


@pytest.mark.parametrize("change", ["url", "who", "leaving", "deleting"])
def test_what_ends_a_grant(provider, owner, member, change, django_capture_on_commit_callbacks):
    sign_in(Pages(member), provider, "member")
    server_update(owner, "notes", label="Notes", config={"url": provider.url, "timeout": 9})
    assert OAuthGrant.objects.exists()
    with django_capture_on_commit_callbacks(execute=True):
        {
            "url": lambda: server_update(owner, "notes", config={"url": f"{provider.url}2"}),
            "who": lambda: server_update(owner, "notes", sign_in="workspace"),
            "leaving": lambda: member_remove(owner, member.user.pk),
            "deleting": lambda: server_delete(owner, "notes"),
        }[change]()
    assert not OAuthGrant.objects.exists()
    eventually(lambda: not (provider.access or provider.refresh))


def test_an_export_keeps_the_choice_and_no_token(provider, pages, owner, outsider):
    sign_in(pages, provider, "owner")
    files = export(owner, "native").files
    assert not any(token in str(files) for token in provider.issued)
    bring(outsider, files)
    imported = server_named(outsider, "notes")
    assert (imported.sign_in, imported.oauth_grants.count()) == ("person", 0)


def test_a_token_goes_only_to_the_address_that_it_was_given_for(provider, pages, owner):
    secret_put(owner, "ADDRESS", provider.url)
    server_update(owner, "notes", config={"url": "${{ secrets.ADDRESS }}"})
    sign_in(pages, provider, "owner")
    back = provider.allow(leave_for(pages), "owner")
    assert target_of(server_named(owner, "notes"), owner.user.pk).bearer
    secret_put(owner, "ADDRESS", f"{provider.url}2")
    with pytest.raises(NeedsCredential):
        target_of(server_named(owner, "notes"), owner.user.pk)
    assert "address has changed since the sign-in" in text(pages.get("connections"))
    assert "while you were signing in" in text(come_back(pages, back))


@pytest.mark.parametrize(
    ("config", "who", "message"),
    [
        ({"command": "server"}, "person", "Only a remote server"),
        ({"headers": {"authorization": "Bearer ${{ secrets.A }}"}}, "person", "takes the place"),
        ({"headers": {"X-Key": "${{ personal.A }}"}}, "workspace", "no personal secret"),
        ({"oauth": {"scopes": "read"}}, "none", "Choose who signs in"),
        ({"oauth": {"client_id": "ours"}}, "person", "Give the “issuer”"),
        ({"oauth": {"client_secret": "made-up"}}, "person", "needs its “client_id”"),
        ({"oauth": {"scopes": ["read"]}}, "person", "Must be an object with text"),
        ({}, "everyone", "not a valid choice"),
    ],
)
def test_settings_that_cannot_work_are_refused(owner, config, who, message):
    config = config if "command" in config else {"url": "https://notes.example"} | config
    with pytest.raises(ValidationError, match=message):
        server_save(owner, name="notes", config=config, enabled=False, sign_in=who)


@pytest.mark.parametrize(
    ("name", "missing"),
    [("sentry", []), ("context7", []), ("github", ["GITHUB_CLIENT_ID", "GITHUB_CLIENT_SECRET"])],
)
def test_a_preset_can_be_switched_to_signing_in_and_back(pages, api, monkeypatch, name, missing):
    monkeypatch.setattr(addresses, "resolve", lambda host: [])
    shipped = McpServer.objects.get(name=name).config
    assert "Set up sign-in" in text(pages.get("mcp", name))
    pages.post("mcp_who_signs_in", name, sign_in="person")
    saved = api.get(f"/mcps/{name}").json()
    assert (saved["sign_in"], saved["missing_secrets"]) == ("person", missing)
    assert saved["config"] != shipped
    assert api.patch(f"/mcps/{name}", {"sign_in": "none"}).json()["config"] == shipped


@pytest.mark.parametrize(
    ("header", "parameters"),
    [
        (
            'Basic realm="a", Bearer Scope="b c",error=d, DPoP scope="e"',
            {"scope": "b c", "error": "d"},
        ),
        (r'Bearer realm="a \"b\", scope=c"', {"realm": 'a "b", scope=c'}),
        ('Basic scope="a"', {}),
        ("Bearer", {}),
    ],
)
def test_reading_a_challenge(header, parameters):
    assert challenge_in(header) == parameters
