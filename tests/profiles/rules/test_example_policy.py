from capabilities.mcps.services import server_save
from tests.support.cast import make_profile
from tests.support.commands import ROOT, agentsettings

TOOLS = {
    "sql": [{"name": "query", "tier": "ops"}],
    "gh": [
        {"name": "get_file_contents", "tier": "read"},
        {"name": "delete_file", "tier": "ops", "destructive": True},
    ],
}


def test_the_manuals_policy_passes_its_tests_once_it_is_imported(owner, api, server):
    for name, tools in TOOLS.items():
        stored = server_save(owner, name=name, config={"command": "none"}, enabled=True)
        for tool in tools:
            stored.tools.create(**{"definition": {}, "destructive": False} | tool)
    for name, level in {"coder": "supervised", "unattended": "autonomous"}.items():
        make_profile(
            owner,
            name,
            slug=name,
            autonomy_level=level,
            native_tools=["read", "edit", "shell", "web"],
            capability_allowlist=["sql.*", "gh.*"],
        )

    def command(line):
        variables = {"AGENTSETTINGS_URL": server, "AGENTSETTINGS_TOKEN": api.token}
        assert f"\nagentsettings {line}\n" in (ROOT / "docs/rules.md").read_text()
        return agentsettings(*line.split(), cwd=ROOT, **variables)

    assert command("rules test docs/examples/policy.tests.yaml").returncode == 1
    assert command("import docs/examples/policy.rules.yaml").returncode == 0
    tested = command("rules test docs/examples/policy.tests.yaml")
    assert (tested.returncode, tested.stdout.count("\n")) == (0, 1), tested.stdout
