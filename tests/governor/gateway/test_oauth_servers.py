"""Calls to a server that people have signed in to, and keeping their tokens fresh."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta
from types import SimpleNamespace

import httpx2
import pytest
from django.utils import timezone
from starlette.responses import JSONResponse, Response

from agentsettings.common import vault
from agentsettings.common.masks import MASK
from agentsettings.workspaces.models import Role
from agentsettings.workspaces.services.members import host_trust_set, member_set_role
from capabilities.mcps.oauth import bearer, protocol
from capabilities.mcps.oauth.services import sign_out
from capabilities.mcps.services import server_connect, server_save
from capabilities.models import Health, McpServer, OAuthGrant
from capabilities.secrets.rotation import reencrypt
from tests.support.cast import PASSWORD, launch, make_profile
from tests.support.deployment import EMAIL, Deployment, deployment
from tests.support.mcp import PLAIN_HTTP, connected, post
from tests.support.pages import Pages, text
from tests.support.provider import Provider, leave_for, sign_in
from tests.support.server import eventually

GRANTS = {"capability_allowlist": ["notes.*"], "autonomy_level": "autonomous"}


@pytest.fixture
def provider():
    with Provider() as running:
        yield running


@pytest.fixture
def agent_of(server, owner, provider, monkeypatch):
    """The owner has signed in to "notes", and connected it."""
    monkeypatch.setattr(bearer, "SECONDS_BETWEEN_TRIES", 0)
    with ExitStack() as clients:

        def agent_of(actor, who="person", signer=owner):
            if not McpServer.objects.filter(name="notes").exists():
                config = {"url": provider.url}
                server_save(owner, name="notes", config=config, enabled=True, sign_in=who)
                McpServer.objects.filter(name="notes").update(host_trusted=True)
                sign_in(Pages(signer), provider, signer.role.value)
                server_connect(owner, "notes")
            profile = make_profile(owner, f"Helper {owner.workspace.profiles.count()}", **GRANTS)
            return clients.enter_context(connected(server, launch(actor, profile).token))

        yield agent_of


@pytest.fixture
def later(monkeypatch):
    def later(seconds):
        clock = SimpleNamespace(time=lambda: time.time() + seconds)
        monkeypatch.setattr(protocol, "time", clock)

    return later


def health():
    return McpServer.objects.get(name="notes").health


def test_each_calls_as_themselves_and_a_revoked_grant_costs_only_its_person(
    server, agent_of, provider, owner, member
):
    theirs, mine = agent_of(owner), agent_of(member)
    link = server + member.workspace.url("connections")
    assert link in mine.refusal("notes.who")
    sign_in(Pages(member), provider, "member")
    assert mine.result("notes.who") == {"account": "member", "token": MASK}
    assert theirs.result("notes.who")["account"] == "owner"

    provider.forget("member")
    assert [link in mine.refusal("notes.write") for _ in range(2)] == [True, True]
    assert (provider.refreshes, provider.written, health()) == (1, [], Health.HEALTHY)
    assert OAuthGrant.objects.get().person == owner.user
    assert owner.workspace.audit_events.filter(action="mcp.sign_in_lapsed").count() == 1
    assert theirs.result("notes.who")["account"] == "owner"
    logged = str(list(owner.workspace.audit_events.values()))
    assert not any(token in logged for token in provider.issued)


def test_a_rejected_token_is_refreshed_once_and_a_write_is_not_sent_again(
    agent_of, provider, owner, monkeypatch
):
    agent = agent_of(owner)
    agent.result("notes.who")
    provider.access.clear()
    assert agent.result("notes.who") == {"account": "owner", "token": MASK}
    assert provider.forms[-1]["resource"] == provider.url

    provider.access.clear()  # At once, so another token would fare no better.
    assert "needs a new sign-in" in agent.refusal("notes.who")
    assert provider.refreshes == 1
    assert "asked for a new sign-in" in text(Pages(owner).get("connections"))

    monkeypatch.setattr(bearer, "SECONDS_BETWEEN_REJECTIONS", 0)
    agent.result("notes.who")
    provider.access.clear()
    assert "renewed. Call again" in agent.refusal("notes.write")
    assert provider.written == []
    agent.result("notes.write")
    assert (provider.written, provider.refreshes) == (["owner"], 3)


def test_a_token_that_cannot_be_refreshed(agent_of, provider, owner, later):
    provider.gives_refresh_tokens = False  # As with an OAuth app at GitHub.
    agent, pages = agent_of(owner), Pages(owner)
    provider.forget("owner")
    assert "needs a new sign-in" in agent.refusal("notes.write")
    assert "Needs a new sign-in" in text(pages.get("connections"))
    assert "Needs a new sign-in" not in text(sign_in(pages, provider, "owner"))
    agent.result("notes.write")
    later(3601)
    assert "has expired" in text(pages.get("connections"))
    assert "needs a new sign-in" in agent.refusal("notes.write")
    assert (provider.written, provider.refreshes, health()) == (["owner"], 0, Health.HEALTHY)


def test_an_ordinary_call_does_not_read_the_grant(agent_of, owner):
    agent = agent_of(owner)
    agent.result("notes.who")
    OAuthGrant.objects.update(ciphertext="unreadable")
    assert agent.result("notes.who")["account"] == "owner"


def test_a_provider_that_fails_does_not_lose_the_grant(agent_of, provider, owner, later):
    agent = agent_of(owner)
    provider.replies["/token"] = JSONResponse({"error": "invalid_grant"}, 503)
    later(3570)
    agent.result("notes.who")
    later(3601)
    assert "could not be renewed" in agent.refusal("notes.write")
    assert "Needs a new sign-in" not in text(Pages(owner).get("connections"))
    for said, status in [("invalid_refresh_token", 200), ("token_inactive", 401), (None, 400)]:
        provider.replies["/token"] = JSONResponse({"error": said}, status)
        assert owner.workspace.url("connections") in agent.refusal("notes.write")
    assert "Needs a new sign-in" in text(Pages(owner).get("connections"))
    assert (provider.written, health()) == ([], Health.HEALTHY)

    del provider.replies["/token"]
    # A worker died with the lease.
    OAuthGrant.objects.update(refreshing_until=timezone.now() + timedelta(seconds=0.3))
    agent.result("notes.write")
    assert provider.rejected == []
    assert OAuthGrant.objects.get().refreshing_until is None


def test_a_slow_refresh_holds_up_nobody_and_survives_a_new_key(
    agent_of, provider, owner, member, settings
):
    theirs, mine = agent_of(owner), agent_of(member)
    provider.access.clear()
    sign_in(Pages(member), provider, "member")
    provider.held.add("/token")
    waiting = theirs.start("notes.who")
    eventually(lambda: provider.refreshes)
    mine.result("notes.write")
    settings.ENCRYPTION_KEY, settings.ENCRYPTION_KEY_FILE = ",".join(["new", *vault.keys()]), None
    reencrypt()
    settings.ENCRYPTION_KEY = "new"
    provider.held.clear()
    assert not waiting.result(60).is_error
    stored = [protocol.Credentials.opened(each.ciphertext) for each in OAuthGrant.objects.all()]
    assert {each.refresh_token for each in stored} == set(provider.refresh)


def test_signing_out_during_a_refresh_leaves_no_token_alive(agent_of, provider, owner):
    agent = agent_of(owner)
    provider.access.clear()
    provider.held.add("/token")
    waiting = agent.start("notes.who")
    eventually(lambda: provider.refreshes)
    provider.replies["/revoke"] = Response(status_code=503)
    assert sign_out(owner, "notes") is False
    provider.replies.clear()
    provider.held.clear()
    assert waiting.result(60).is_error
    assert (provider.access, provider.refresh, OAuthGrant.objects.count()) == ({}, {}, 0)


def test_the_next_sign_in_asks_for_a_scope_that_was_missed(agent_of, provider, owner):
    agent = agent_of(owner)
    challenge = 'Bearer error="insufficient_scope", scope="notes:write"'
    provider.replies["/mcp"] = Response(status_code=403, headers={"www-authenticate": challenge})
    assert "allows more (notes:write)" in agent.refusal("notes.write")
    provider.replies.clear()
    assert "scope=notes+notes%3Awrite&" in leave_for(Pages(owner))
    assert "Needs a new sign-in" in text(Pages(owner).get("connections"))


def test_a_workspace_grant_ends_with_its_admins_role(agent_of, provider, owner, admin, member):
    host_trust_set(owner, admin.user.pk, trusted=True)
    agent = agent_of(member, "workspace", signer=admin)
    assert agent.result("notes.who")["account"] == "admin"
    assert Pages(member).post("mcp_sign_in", "notes").status_code == 403
    assert Pages(member).post("mcp_sign_out", "notes").status_code == 403

    member_set_role(owner, admin.user.pk, Role.MEMBER)
    assert "An admin must sign in" in agent.refusal("notes.who")
    assert health() == Health.NEEDS_SIGN_IN
    eventually(lambda: not (provider.access or provider.refresh))
    sign_in(Pages(owner), provider, "owner")
    assert agent.result("notes.who")["account"] == "owner"


@pytest.mark.processes
def test_two_servers_racing_make_one_refresh(tmp_path, provider):
    def who(node):
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
        reply = post(node.url, token, message | {"params": {"name": "notes.who"}})
        return reply.json()["result"].get("structuredContent") or reply.text

    with deployment(tmp_path) as one, ExitStack() as stack:
        other = stack.enter_context(Deployment(tmp_path, 1, shared(one)))
        one.post("/mcps", name="notes", config={"url": provider.url}, sign_in="person")
        browser = stack.enter_context(httpx2.Client(base_url=one.url, **PLAIN_HTTP))

        def press(path, **form):
            return browser.post(
                path, data=form, headers={"X-CSRFToken": browser.cookies["csrftoken"]}
            )

        browser.get("/accounts/login/")
        press("/accounts/login/", login=EMAIL, password=PASSWORD)
        leaving = press("/w/acme/settings/agents/mcps/notes/sign-in").headers["refresh"]
        browser.get(provider.allow(leaving.partition("url=")[2], "owner"))
        one.post("/mcps/notes/refresh")
        token, expected = one.launch(**GRANTS), {"account": "owner", "token": MASK}
        assert [who(one), who(other)] == [expected] * 2

        provider.access.clear()
        provider.held.add("/token")
        calls = stack.enter_context(ThreadPoolExecutor(12)).map(who, [one, other] * 6)
        eventually(lambda: len(provider.rejected) >= 12)
        provider.held.clear()
        assert list(calls) == [expected] * 12
        assert provider.refreshes == 1
        assert not any(each in one.log() for each in provider.issued)


def shared(node):
    names = ("DATABASE_URL", "AGENTSETTINGS_SECRET_KEY", "AGENTSETTINGS_ENCRYPTION_KEY")
    return {name: node.environment[name] for name in names if name in node.environment}
