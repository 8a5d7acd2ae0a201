import json
import socket
import subprocess

import pytest
from django.core import serializers
from django.core.files.uploadedfile import SimpleUploadedFile

from agentsettings.workspaces.models import AuditEvent
from capabilities import vault
from capabilities.mcps.pinning import record_discovery
from capabilities.models import McpServer, Secret
from profiles.formats.importing import import_files
from profiles.formats.sources import SourceFile
from tests.support.pages import text

URL = "https://hub.example/mcp"
MARKER = "marker-51c0de"
REMOTE = {"url": URL, "headers": {"Authorization": "Bearer ${{ secrets.HUB_TOKEN }}"}}
STDIO = {"command": "npx", "args": ["hub", "80"], "env": {"KEY": "${{ secrets.KEY }}"}}
VS_CODE = """{
  // The team's servers
  "inputs": [{"type": "promptString", "id": "hub-token"}],
  "servers": {
    "Hub": {
      "url": "https://hub.example/mcp", /* staging */
      "headers": {"Authorization": "Bearer ${input:hub-token}",},
    },
  },
}
"""


@pytest.fixture(autouse=True)
def nothing_is_run_or_looked_up(owner, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("Looked a name up"))
    monkeypatch.setattr(subprocess.Popen, "__init__", lambda *_, **__: pytest.fail("Ran a command"))


def listing(**servers):
    return json.dumps({"mcpServers": servers})


def bearer(token):
    return {"url": URL, "headers": {"Authorization": f"Bearer {token}"}}


def bring(actor, content, path=".mcp.json", dry_run=False):
    content = content.encode() if isinstance(content, str) else content
    return import_files(actor, [SourceFile(path, content)], dry_run=dry_run)


def hub():
    return McpServer.objects.get(name="hub")


FILES = {
    "claude code": (".mcp.json", listing(hub=bearer("${HUB_TOKEN:-}") | {"type": "http"}), REMOTE),
    "plugin": (".mcp.json", json.dumps({"hub": bearer("${HUB_TOKEN}")}), REMOTE),
    "vs code": ("mcp.json", VS_CODE, REMOTE),
    "bom and crlf": ("copy.json", VS_CODE.replace("\n", "\r\n").encode("utf-8-sig"), REMOTE),
    "cursor": ("mcp.json", listing(hub=bearer("${env:HUB_TOKEN}")), REMOTE),
    "gemini": (
        "settings.json",
        listing(hub={"httpUrl": URL, "headers": bearer("$HUB_TOKEN")["headers"], "timeout": 5000}),
        REMOTE | {"timeout": 5},
    ),
    "untyped sse": (
        "settings.json",
        listing(hub={"url": f"{URL}/sse"}),
        {"url": f"{URL}/sse", "type": "sse"},
    ),
    "codex remote": (
        "config.toml",
        f'[mcp_servers.hub]\nurl = "{URL}"\nbearer_token_env_var = "HUB_TOKEN"',
        REMOTE,
    ),
    "codex stdio": (
        "config.toml",
        '[mcp_servers.hub]\ncommand = "npx"\nargs = ["hub", "80"]\nenv_vars = ["KEY"]',
        STDIO,
    ),
    "desktop template": (
        "claude_desktop_config.json",
        listing(hub={"command": "npx hub", "args": [80], "env": {"KEY": "<your key>"}}),
        STDIO,
    ),
}


@pytest.mark.parametrize("client", FILES)
def test_each_clients_file_becomes_a_disabled_server_once(admin, client):
    path, content, config = FILES[client]
    [item] = bring(admin, content, path)
    assert (item.kind, item.name, item.status) == ("mcp", "hub", "created")
    assert (hub().config, hub().enabled, hub().host_trusted) == (config, False, False)
    assert not Secret.objects.exists()
    assert [item.status for item in bring(admin, content, path)] == ["unchanged"]


def test_an_inline_credential_becomes_a_secret_and_is_shown_nowhere(owner, pages):
    content = listing(hub=bearer(MARKER))
    preview = pages.post("import", files=SimpleUploadedFile("mcp.json", content.encode()))
    assert "became secrets: HUB_AUTHORIZATION" in text(preview)
    assert not Secret.objects.exists()
    items = bring(owner, content) + bring(owner, content)
    assert [item.status for item in items] == ["created", "unchanged"]
    assert vault.decrypt(Secret.objects.get().ciphertext) == MARKER
    rows = serializers.serialize("json", [hub(), *AuditEvent.objects.all()])
    assert MARKER not in f"{preview.text}{items}{rows}"


def test_only_a_server_that_was_never_in_use_is_replaced(owner):
    bring(owner, listing(hub={"command": "first"}))
    assert bring(owner, listing(hub={"command": "second"}))[0].status == "updated"
    McpServer.objects.filter(name="hub").update(enabled=True)
    assert bring(owner, listing(hub={"command": "third"}))[0].status == "skipped"
    assert hub().config == {"command": "second"}


def test_built_in_names_are_left_alone(owner):
    preset = McpServer.objects.get(name="github").config
    items = bring(owner, listing(github={"url": URL}, memory={"url": URL}))
    assert [item.name for item in items] == ["github-imported", "memory-imported"]
    assert McpServer.objects.get(name="github").config == preset


def test_tool_lists_are_never_widened(owner, api):
    narrow = {"url": URL, "excludeTools": ["drop"], "trust": True}
    kept, skipped = bring(owner, listing(hub=narrow, other={"url": URL, "includeTools": ["get"]}))
    assert "Not carried over: trust." in kept.notes
    assert (skipped.status, "includeTools" in skipped.notes[0]) == ("skipped", True)
    record_discovery(hub(), [{"name": "drop"}, {"name": "get"}])
    assert dict(hub().tools.values_list("name", "enabled")) == {"drop": False, "get": True}
    assert api.get("/mcps/hub/tools").json()["count"] == 2


def test_a_filter_on_the_files_servers_is_named(owner):
    settings = {"mcp": {"excluded": ["hub"]}, "mcpServers": {"hub": {"url": URL}}}
    [item] = bring(owner, json.dumps(settings), "settings.json")
    assert "mcp.excluded" in item.notes[0]


def test_a_server_that_needs_the_project_runs_beside_the_agent(owner):
    bring(owner, listing(hub={"command": "node", "args": ["${workspaceFolder}/hub.js"]}))
    assert (hub().config["args"], hub().beside_agent) == (["./hub.js"], True)


@pytest.mark.parametrize(
    "entry",
    [[], {}, {"url": "unix:///hub"}, {"url": URL, "type": "ws"}, {"command": "a", "env": []}],
)
def test_a_bad_server_fails_alone(owner, entry):
    items = bring(owner, listing(bad=entry, hub={"url": URL}))
    assert [item.status for item in items] == ["failed", "created"]


@pytest.mark.parametrize(
    ("path", "content", "status", "cause"),
    [
        ("mcp.json", '{\n"servers": {,', "failed", "Invalid JSON: line 2"),
        ("config.toml", "[mcp_servers", "failed", "Invalid TOML"),
        ("mcp.json", "[" * 5000, "failed", "Nested more than"),
        ("mcp.json", VS_CODE.encode("utf-16"), "failed", "not UTF-8"),
        ("settings.json", '{"ui": {"theme": "dark"}}', "skipped", "no MCP servers"),
        ("package.json", '{"repository": {"url": "x"}}', "skipped", "Not a kind of file"),
    ],
    ids=range(6),
)
def test_a_file_without_servers_says_why(owner, path, content, status, cause):
    [item] = bring(owner, content, path)
    assert item.status == status
    assert cause in item.notes[0]
