import pytest

from agentsettings.cli import main
from profiles.policy.machine import Machine
from profiles.policy.rules import Rule
from profiles.policy.starter import STARTER_RULES
from tests.profiles.policy.judging import GET, PUT, call, under

ACCESS = under(*STARTER_RULES)
SCRATCH = "~/.local/state/agentsettings-runs/ab12cd34-7"
CREDENTIALS = {
    "dotenv-files": [
        ".env",
        "api/.env.production",
        ".env.example.d/../.env",
        "../other/.env.local",
    ],
    "private-keys": ["~/.ssh/work", "deploy/id_ed25519", "tls/privkey.pem", "config/master.key"],
    "stored-logins": [
        *("~/.aws/credentials", "~/.kube/config", "ci/kubeconfig", "~/.docker/config.json"),
        *("~/.codex/auth.json", f"{SCRATCH}/claude/.credentials.json"),
    ],
    "agent-settings-data": [
        "~/.local/share/agentsettings/db.sqlite3",
        "~/Library/Application Support/agentsettings/db.sqlite3",
    ],
}
HOOK_SETTINGS = [
    *(".claude/settings.local.json", "api/.claude/settings.json", "/etc/claude-code/a.d/b.json"),
    *("~/.codex/config.toml", ".codex/hooks.json", "/etc/codex/requirements.toml"),
    *("~/.gemini/settings.json", "/Library/Application Support/GeminiCli/settings.json"),
    *(".qwen/settings.json", "C:/ProgramData/qwen-code/settings.json", "~/.cursor/hooks.json"),
    *(".github/hooks/a.json", "~/.copilot/hooks/a.json", "~/.config/Code/User/settings.json"),
    *(f"{SCRATCH}/settings.json", f"{SCRATCH}/codex/config.toml"),
]
ORDINARY = [
    *(".env.example", "api/.env.local.sample", ".env/lib/site.py", "src/env.py", ".envrc"),
    *("~/.ssh/id_ed25519.pub", "tls/ca.pem", "tls/public_key.pem", "pkg/kubeconfig/load.go"),
    *("~/.aws/config", "CLAUDE.md", ".claude/agents/a.md", ".github/workflows/ci.yml"),
    *("agentsettings/cli.py", f"{SCRATCH}/claude/plans/a.md", "."),
]


def deciding_rules(path, tools, machine=None):
    return [call(ACCESS, tool, machine, path=path).rule_name for tool in tools]


def test_they_are_valid_rules():
    assert tuple(Rule.from_json(rule.as_json()) for rule in STARTER_RULES) == STARTER_RULES


@pytest.mark.parametrize(("name", "path"), [(n, p) for n in CREDENTIALS for p in CREDENTIALS[n]])
def test_no_tool_reaches_a_credential(name, path):
    tools = ["native.read", "native.edit", "outside.files.read", GET]
    assert deciding_rules(path, tools) == [name] * 4


@pytest.mark.parametrize("path", HOOK_SETTINGS)
def test_hook_settings_can_be_read_but_not_changed(path):
    assert deciding_rules(path, ["native.read", GET]) == ["", ""]
    assert deciding_rules(path, ["native.edit", PUT]) == ["hook-settings"] * 2


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("agentsettings disconnect", "agent-settings-data"),
        ("uv run agentsettings connect --only-projects", "agent-settings-data"),
        ("claude mcp add --scope user agentsettings ./mine", "hook-settings"),
        ("codex mcp remove agentsettings", "hook-settings"),
        ("agentsettings connect --dry-run", ""),
        ("agentsettings doctor", ""),
        ("claude mcp add notes ./notes", ""),
    ],
)
def test_an_agent_cannot_disconnect_its_machine(command, name):
    assert call(ACCESS, "native.shell", command=command).rule_name == name


def test_an_agent_runs_none_of_our_commands_that_could_loosen_its_rules():
    allowed = {
        name
        for name in main.commands
        if not call(ACCESS, "native.shell", command=f"agentsettings {name} x").rule_name
    }
    reading = {"audit", "doctor", "export", "plan", "rules", "usage"}
    assert allowed == reading | {"pause", "rate", "resume", "run", "runner", "serve"}


@pytest.mark.parametrize("path", ORDINARY)
def test_ordinary_files_are_left_alone(path):
    assert deciding_rules(path, ["native.read", "native.edit", GET, PUT]) == [""] * 4


def test_a_data_directory_that_was_moved_is_still_ours():
    machine = Machine(data_directory="/srv/data")
    paths = ["/srv/data/db.sqlite3", "/srv/data", "/srv/database"]
    found = [deciding_rules(path, ["native.read"], machine)[0] for path in paths]
    assert found == ["agent-settings-data", "agent-settings-data", ""]


def test_dropping_a_table_through_a_tool_asks_but_searching_for_it_does_not():
    assert call(ACCESS, PUT, query="DROP TABLE orders").rule_name == "drop-table"
    assert call(ACCESS, GET, query="DROP TABLE orders").effect == "allow"
    asks = {"truncate orders cascade": True, "truncate orders": True, "use a drop table b": True}
    asks |= {"drag and drop table rows": False, "truncate long strings": False}
    assert {text: call(ACCESS, PUT, query=text).effect == "ask" for text in asks} == asks


def test_a_place_in_a_document_is_no_key_file():
    assert call(ACCESS, GET, path="$.items[0].key", fieldPath="metadata.key").effect == "allow"
    assert call(ACCESS, GET, path="$./../tls.key").rule_name == "private-keys"
