"""The API and the pages, against a real server on loopback."""

import json

import pytest

from agentsettings.common import vault
from agentsettings.common.errors import Conflict
from agentsettings.workspaces.models import AuditEvent
from capabilities.mcps.selectors import server_named
from capabilities.mcps.services import server_save, server_update
from capabilities.models import Secret, ServerTool
from capabilities.secrets.services import secret_put
from profiles.access import effective
from tests.support.cast import make_profile
from tests.support.pages import Pages, html, text
from tests.support.upstreams import tool

MARKER = "made-up-marker"
STDIO = {"command": "no-such-launcher"}


@pytest.fixture
def wiki(owner):
    server = server_save(owner, name="wiki", config=STDIO, enabled=True)
    for name, tier in {"search": "read", "edit": "ops"}.items():
        server.tools.create(name=name, tier=tier, definition={"description": "Old."})
    return server


def test_a_word_in_a_header_is_left_alone_in_what_the_server_says(api, owner, upstream):
    upstream.tools[:] = [tool("search_engineering_docs", description="For engineering.")]
    secret_put(owner, "OLD_X_TEAM", "engineering")
    for name, value in {"new": "engineering", "old": "${{ secrets.OLD_X_TEAM }}"}.items():
        api.post(
            "/mcps", {"name": name, "config": {"url": upstream.url, "headers": {"X-Team": value}}}
        )
        [found] = api.get(f"/mcps/{name}/tools").json()["items"]
        assert found["name"] == "search_engineering_docs"
        assert found["definition"]["description"] == "For engineering."
        assert upstream.headers[-1]["x-team"] == "engineering"
    assert Secret.objects.count() == 1


def test_a_server_from_creation_to_deletion(api, pages, owner, upstream):
    config = {"url": upstream.url, "headers": {"Authorization": f"Bearer {MARKER}"}}
    reply = api.post("/mcps", {"name": "wiki", "config": config})
    server = reply.json()
    assert (reply.status_code, server["health"], server["tool_count"]) == (201, "healthy", 2)
    assert (
        server["config"]["headers"]["Authorization"] == "Bearer ${{ secrets.WIKI_AUTHORIZATION }}"
    )
    assert upstream.headers[-1]["authorization"] == f"Bearer {MARKER}"
    assert server_named(owner, "wiki").host_trusted
    assert MARKER not in str([*AuditEvent.objects.values(), pages.get("mcp", "wiki").content])

    assert api.patch("/mcps/wiki/tools/write", {"tier": "deploy"}).json()["tier"] == "deploy"
    assert api.patch("/mcps/wiki/tools/write", {"tier": "baseline"}).status_code == 422

    upstream.tools.append(tool("pages/erase"))
    pages.post("mcp_test", "wiki")
    assert api.get("/mcps/wiki/tools").json()["count"] == 2
    assert api.post("/mcps/wiki/refresh").json()["held_count"] == 1
    assert api.post("/mcps/wiki/tools/pages/erase/accept").json()["held_definition"] is None

    upstream.status = 401
    assert api.post("/mcps/wiki/refresh").status_code == 422
    assert "Needs sign-in" in text(pages.get("mcps"), "#server-wiki")
    assert api.delete("/mcps/wiki").status_code == 204
    assert not ServerTool.objects.exists()


def test_a_server_that_cannot_start_is_kept_and_says_why(api, pages):
    reply = api.post("/mcps", {"name": "wiki", "config": STDIO})
    assert (reply.status_code, reply.json()["health"]) == (201, "missing_launcher")
    assert "Install no-such-launcher" in text(pages.get("mcps"), "#server-wiki")


@pytest.mark.parametrize(
    "wrong",
    [{"name": name} for name in ("a.b", "run", "supacloud", "", "a\x00", "a" * 200)]
    + [{"label": "a" * 101}, {"beside_agent": True}],
)
def test_a_refused_server_leaves_no_secret_behind(api, wrong):
    config = STDIO | {"env": {"TOKEN": MARKER}}
    reply = api.post("/mcps", {"name": "wiki", "config": config, **wrong})
    assert reply.status_code == 422
    assert next(iter(wrong)) in reply.json()["detail"]
    assert not Secret.objects.exists()


@pytest.mark.parametrize("route", [["mcps"], ["mcp_edit", "github"]])
@pytest.mark.parametrize(
    ("config", "shown"),
    [
        (json.dumps(STDIO | {"env": {"TOKEN": MARKER}}), "${{ secrets.PASTED_TOKEN }}"),
        (json.dumps({"env": {"TOKEN": MARKER}}), "at most 100 characters"),
        (f'{{"env": {{"TOKEN": "{MARKER}"', "Invalid JSON"),
    ],
)
def test_a_refused_form_sends_no_credential_back(pages, route, config, shown):
    refused = pages.post(*route, name="wiki", label="a" * 101, config=config)
    assert refused.status_code == 422
    assert MARKER not in refused.text
    assert shown in text(refused)


def test_a_preset_is_set_up_before_it_is_enabled_and_is_never_deleted(api):
    assert api.get("/mcps/github").json()["missing_secrets"] == ["GITHUB_TOKEN"]
    assert api.patch("/mcps/github", {"enabled": True}).status_code == 409
    assert api.delete("/mcps/github").status_code == 409


def test_configure_takes_a_picked_secret_and_a_pasted_value(pages, owner):
    secret_put(owner, "DASHBOARDS", "https://grafana.example")
    dialog = pages.get("mcp_configure", "grafana")
    assert "Pick a secret or paste" in text(pages.submit(dialog, "form"))
    typed = {"pick_GRAFANA_URL": "DASHBOARDS", "paste_GRAFANA_SERVICE_ACCOUNT_TOKEN": MARKER}
    pages.submit(dialog, "form", **typed)
    server = server_named(owner, "grafana")
    assert (server.enabled, server.checked_at) == (True, None)
    assert server.config["env"]["GRAFANA_URL"] == "${{ secrets.DASHBOARDS }}"
    token = Secret.objects.get(name="GRAFANA_SERVICE_ACCOUNT_TOKEN")
    assert vault.decrypt(token.ciphertext) == MARKER


def test_a_stale_edit_keeps_both_peoples_work(pages, owner, wiki):
    pages.submit(pages.get("mcp_edit", "wiki"), "form", label="Wiki")
    dialog = pages.get("mcp_edit", "wiki")
    server_update(owner, "wiki", config=STDIO | {"args": ["--read-only"]})
    pages.submit(dialog, "form", description="Mine")
    wiki.refresh_from_db()
    assert (wiki.label, wiki.description, wiki.config["args"]) == ("Wiki", "Mine", ["--read-only"])

    conflict = pages.submit(dialog, "form", description="Other")
    assert (conflict.status_code, text(conflict, "del")) == (409, "Mine")
    assert b'value="Other"' in conflict.content


def test_an_edit_does_not_overwrite_one_that_came_in_while_it_was_checked(owner, wiki):
    server_update(owner, "wiki", label="Theirs")
    with pytest.raises(Conflict, match="just saved"):
        server_update(owner, "wiki", as_read={"label": wiki.label}, label="Mine")
    assert server_named(owner, "wiki").label == "Theirs"


@pytest.mark.parametrize("edit", [{"label": "Our Git"}, {"config": STDIO}])
def test_an_edited_preset_keeps_its_name(api, owner, edit):
    edited = server_update(owner, "git", **edit)
    reply = api.post("/mcps", {"name": "git", "config": STDIO})
    assert reply.status_code == 422
    assert "already an MCP server “git”" in reply.json()["detail"]
    assert server_named(owner, "git").pk == edited.pk


def test_an_untouched_preset_gives_up_its_name(owner):
    server_save(owner, name="git", config=STDIO, enabled=False)
    assert server_named(owner, "git").config == STDIO


def test_accept_applies_only_to_the_definition_that_was_shown(pages, wiki):
    search = wiki.tools.filter(name="search")
    search.update(held_definition={"description": "New."})
    shown = pages.get("mcp", "wiki")
    assert text(shown, "#held ins") == "New."
    search.update(held_definition={"description": "Newer."})
    assert "has changed again" in text(pages.submit(shown, "#held form"))
    pages.submit(pages.submit(pages.get("mcp", "wiki"), "#held form"), "form")
    assert search.get().definition == {"description": "Newer."}


def test_the_preview_names_who_gains_which_tools(pages, owner, wiki):
    make_profile(owner, "Editor", capability_allowlist=["wiki.*"])
    make_profile(owner, "Stranger", capability_allowlist=["task.list"])
    gains = text(pages.get("mcp_gains", "wiki"), "li")
    assert gains.startswith("The floor (runs with no profile) gains 1 tool wiki.search")
    assert "Editor gains 2 tools wiki.edit wiki.search" in gains
    assert "Stranger" not in gains


def test_gains_come_a_few_profiles_at_a_time(owner, pages, wiki, monkeypatch):
    monkeypatch.setattr(effective, "PROFILES_AT_A_TIME", 2)
    for name in ("A", "X", "Y", "Z"):
        make_profile(owner, name, capability_allowlist=["task.list" if name == "X" else "wiki.*"])
    parts = [pages.get("mcp_gains", "wiki")]
    while more := html(parts[-1]).select_one("[hx-get]"):
        parts.append(pages.client.get(more["hx-get"]))
    names = [link.text for part in parts for link in html(part).select("li a")]
    assert [name for name in names if len(name) == 1] == ["A", "Y", "Z"]
    assert [bool(text(part, "li strong")) for part in parts] == [True, False, False, False]


def test_only_admins_see_calls_and_only_this_servers(pages, member, workspace, wiki):
    for target in ("wiki.search", "wiki2.search"):
        workspace.audit_events.create(actor="run", action="tool.called", target=target)
    assert text(pages.get("mcp", "wiki"), "#calls strong") == "wiki.search"
    assert text(Pages(member).get("mcp", "wiki"), "#calls") == ""


def test_the_custom_form_saves_a_server_that_still_needs_set_up(pages):
    config = json.dumps(STDIO | {"env": {"TOKEN": "${{ secrets.TOKEN }}"}})
    pages.submit(pages.get("mcps"), "#custom-preset", name="wiki", config=config)
    shown = text(pages.get("mcps"), "#group-custom")
    assert "0/1 active" in shown
    assert "Setup required" in shown


def test_a_patch_that_cannot_enable_changes_nothing(api):
    response = api.patch("/mcps/github", {"label": "Renamed", "enabled": True})
    assert (response.status_code, api.get("/mcps/github").json()["label"]) == (409, "GitHub")


@pytest.mark.parametrize("value", ["http://[made-up-marker", "made-up-marker/mcp"])
def test_a_secret_that_is_no_address_is_named_but_not_quoted(owner, api, value):
    secret_put(owner, "ADDRESS", value)
    server_save(owner, name="wiki", config={"url": "${{ secrets.ADDRESS }}"}, enabled=True)
    response = api.post("/mcps/wiki/refresh")
    assert response.status_code == 422
    assert "With ADDRESS filled in, this is not a web address" in response.text
    assert MARKER not in response.text


def test_calls_are_looked_for_only_among_the_latest_events(pages, workspace, wiki, monkeypatch):
    monkeypatch.setattr("capabilities.mcps.selectors.RECENT_EVENTS", 2)
    for target in ("wiki.edit", "wiki.search", "task.list"):
        workspace.audit_events.create(actor="run", action="tool.called", target=target)
    assert text(pages.get("mcp", "wiki"), "#calls strong") == "wiki.search"
