import json
import socket
import subprocess

import pytest
from django.core import serializers
from django.core.files.uploadedfile import SimpleUploadedFile

from agentsettings.common import vault
from agentsettings.workspaces.models import AuditEvent
from capabilities.mcps.client.offering import Offering
from capabilities.mcps.pinning import record_discovery
from capabilities.models import McpServer, Secret
from capabilities.secrets.references import referenced_names
from capabilities.secrets.services import secret_put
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
    "copilot": (
        "mcp-config.json",
        listing(hub=STDIO | {"type": "local", "env": {"KEY": "$KEY"}, "tools": ["*"]}),
        STDIO,
    ),
    "opencode": (
        "opencode.json",
        json.dumps({"mcp": {"hub": bearer("{env:HUB_TOKEN}") | {"type": "remote", "timeout": 9}}}),
        REMOTE,
    ),
    "desktop template": (
        "claude_desktop_config.json",
        listing(hub={"command": "npx hub", "args": [80], "env": {"KEY": "<your key>"}}),
        STDIO | {"env": {"KEY": "${{ secrets.HUB_KEY }}"}},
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
    assert bring(owner, listing(hub={"command": "third"}))[0].status == "failed"
    assert hub().config == {"command": "second"}


def test_built_in_names_are_left_alone(owner):
    preset = McpServer.objects.get(name="github").config
    items = bring(owner, listing(github={"url": URL}, memory={"url": URL}))
    assert [item.name for item in items] == ["github-imported", "memory-imported"]
    assert McpServer.objects.get(name="github").config == preset


def test_tool_lists_are_never_widened(owner, api):
    narrow = {"url": URL, "excludeTools": ["drop"], "trust": True}
    [kept] = bring(owner, listing(hub=narrow))
    assert "Not carried over: trust." in kept.notes
    record_discovery(hub(), Offering([{"name": "drop"}, {"name": "get"}]))
    assert dict(hub().tools.values_list("name", "enabled")) == {"drop": False, "get": True}
    assert api.get("/mcps/hub/tools").json()["count"] == 2


@pytest.mark.parametrize("key", ["includeTools", "enabled_tools", "tools"])
def test_a_server_offers_only_the_tools_that_its_file_lists(owner, key):
    content = listing(hub={"url": URL, key: ["get"]})
    bring(owner, content)
    record_discovery(hub(), Offering([{"name": "drop"}, {"name": "get"}]))
    record_discovery(hub(), Offering([{"name": "drop"}, {"name": "get"}, {"name": "later"}]))
    assert list(hub().tools.filter(enabled=True).values_list("name", "tier")) == [("get", "ops")]
    assert bring(owner, content)[0].status == "unchanged"
    assert bring(owner, listing(hub={"url": URL, key: []}))[0].status == "failed"


def test_a_tool_that_codex_asks_about_still_asks(owner):
    modes = 'tools = {drop.approval_mode = "prompt", get.approval_mode = "approve"}'
    server, _ = bring(owner, f'[mcp_servers.hub]\nurl = "{URL}"\n{modes}', "config.toml")
    rule = owner.workspace.rules.get(name="hub-asks")
    assert (rule.effect, rule.tools, len(server.losses)) == ("ask", ["hub.drop"], 1)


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


def test_each_servers_placeholder_is_a_secret_of_its_own_still_to_be_set(owner):
    secret_put(owner, "API_KEY", MARKER)
    secret_put(owner, "HUB_API_KEY", MARKER)
    entry = {"command": "run", "env": {"API_KEY": "<your key>"}}
    content = listing(hub=entry, maps=entry)
    first, second = bring(owner, content)
    assert "Needs secrets before it can be enabled: HUB_API_KEY_2." in first.notes
    assert "Needs secrets before it can be enabled: MAPS_API_KEY." in second.notes
    secret_put(owner, "MAPS_API_KEY", MARKER)
    assert [item.status for item in bring(owner, content)] == ["unchanged"] * 2


def test_a_server_in_use_keeps_the_secret_that_its_placeholder_became(owner):
    bring(owner, listing(hub=STDIO))
    McpServer.objects.filter(name="hub").update(enabled=True)
    [item] = bring(owner, listing(hub=STDIO | {"env": {"KEY": "<your key>"}}))
    assert item.status == "unchanged"


@pytest.mark.parametrize(
    ("entry", "secret"),
    [
        ({"command": "run", "args": ["--api-key", "YOUR_KEY"]}, "HUB_API_KEY"),
        ({"command": "run", "args": ["--project=<id>"]}, "HUB_PROJECT"),
        ({"command": "run", "env": {"HUB_TOKEN": "sk-your-key-here"}}, "HUB_TOKEN"),
        ({"command": "run", "env": {"TOKEN": "ghp_xxxxxxxxxxxx"}}, "HUB_TOKEN"),
        ({"url": f"{URL}?v=2&key=<your key>"}, "HUB_KEY"),
        (bearer("REPLACE_ME"), "HUB_AUTHORIZATION"),
    ],
)
def test_a_placeholder_is_never_stored_as_a_value(owner, entry, secret):
    [item] = bring(owner, listing(hub=entry))
    assert f"Needs secrets before it can be enabled: {secret}." in item.notes
    assert not Secret.objects.exists()


@pytest.mark.parametrize(
    ("entry", "note", "beside_agent"),
    [
        ({"args": ["./tools/server.py"]}, "“./tools/server.py” will not be found", True),
        ({"args": ["dist/index.js"]}, "“dist/index.js” will not be found", True),
        ({"command": ".venv/bin/hub"}, "“.venv/bin/hub” will not be found", True),
        ({"args": ["--data", "./notes"]}, "so it runs beside the agent", True),
        ({"args": ["${{ github.workspace }}:/src"]}, "so it runs beside the agent", True),
        ({"args": ["."], "env": {"KEY": "${KEY}"}}, "Make them absolute", False),
        ({"args": ["${userHome}/notes"]}, "write their values out: ${userHome}.", False),
        ({"args": ["${workspaceFolderBasename}"]}, "out: ${workspaceFolderBasename}.", False),
        ({"args": ["${CLAUDE_PLUGIN_ROOT}/a.js"]}, "out: ${CLAUDE_PLUGIN_ROOT}.", False),
        ({"args": ["~/notes"]}, "write their values out: ~.", False),
        ({"args": ["/path/to/notes"]}, "write the real paths: /path/to/notes.", False),
        ({"command": "docker", "args": ["run", "-e", "KEY", "hub"]}, "your shell: KEY.", False),
    ],
)
def test_what_would_not_work_as_it_did_in_the_client_is_said(owner, entry, note, beside_agent):
    [item] = bring(owner, listing(hub={"command": "run"} | entry))
    assert note in " ".join(item.notes)
    assert hub().beside_agent is beside_agent
    assert set(referenced_names(hub().config)) <= {"KEY"}


@pytest.mark.parametrize(
    "entry",
    [
        {"command": "python", "args": ["server.py"], "cwd": "/srv/hub"},
        {"command": "uv", "args": ["--directory", "/srv/hub", "run", "server.py"]},
        {"command": "npx", "args": ["-y", "hub.js", "@acme/hub"]},
        {"command": "/srv/hub", "env": {"HOME": "${env:HOME}"}},
    ],
)
def test_paths_that_work_here_raise_no_doubt(owner, entry):
    [item] = bring(owner, listing(hub=entry))
    assert (item.notes, hub().beside_agent) == (["It is disabled until you enable it."], False)


@pytest.mark.parametrize(
    ("written", "seconds", "note"),
    [
        (60, 60, "read as seconds"),
        (3600, 3600, "read as seconds"),
        (30_000, 30, ""),
        (10**400, 3600, "cut to 3,600 seconds"),
    ],
    ids=range(4),
)
def test_a_timeout_is_read_in_the_unit_that_was_meant(owner, written, seconds, note):
    [item] = bring(owner, listing(hub={"url": URL, "timeout": written}))
    assert hub().config["timeout"] == seconds
    assert [note in each for each in item.notes if "timeout" in each] == ([True] if note else [])


def test_a_change_that_a_connected_server_does_not_get_is_a_failure(owner):
    bring(owner, listing(hub={"url": URL}))
    record_discovery(hub(), Offering([{"name": "drop"}]))
    [item] = bring(owner, listing(hub={"url": URL, "disabledTools": ["drop"]}))
    assert (item.status, "in the tool drop." in item.notes[0]) == ("failed", True)


def test_the_rest_of_a_settings_file_is_named(owner):
    settings = {"hooks": {"Stop": []}, "mcpServers": {"hub": {"url": URL}}}
    [item] = bring(owner, json.dumps(settings), "settings.json")
    assert "The file's other settings are not imported: hooks." in item.notes


@pytest.mark.parametrize("comment", ["", "// Ours\n"])
def test_a_name_that_one_file_has_twice_is_refused(owner, comment):
    twice = '{"servers": {"hub": {"command": "a"}, "hub": {"command": "b"}}}'
    [item] = bring(owner, comment + twice)
    assert (item.status, item.notes) == ("failed", ["The file has “hub” twice. Keep one."])
